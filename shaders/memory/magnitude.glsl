// Powers of two that bring values into fp16's range.
#ifndef MAGNITUDE_GLSL
#define MAGNITUDE_GLSL

#include "memory/row.glsl"

// A magnitude is the exponent field of the largest finite value, plus one, in the top byte. That
// wraps infinity and NaN around to 0, so the magnitude of many values is a plain maximum.
uint magnitude_of(float value) {
    return floatBitsToUint(value) * 2 + (1u << 24);
}

uint magnitude_of(Chunk chunk, uint type) {
    Octet values = decode(chunk, type);
    uint largest = 0;
    UNROLLED (i, CHUNK) largest = max(largest, magnitude_of(AT(values, i)));
    return largest;
}

int exponent_of_magnitude(uint magnitude) {
    return int(magnitude >> 24) - 128;
}

// Where the `magnitude` kernel leaves its results.
Address magnitude_address(uint subject, uint batch, uint head) {
    Address sequence = advance(call.magnitudes, batch, launch.q_heads * VKA_SUBJECTS * 4);
    return advance(sequence, head * VKA_SUBJECTS + subject, 4);
}

// 2^exponent, for exponents from -126 to 127.
float power_of_two(int exponent) {
    return intBitsToFloat((exponent + 127) << 23);
}

int exponent_of(float value) {
    return (floatBitsToInt(value) >> 23) - 127;
}

// Exact, unlike a division.
float inverse_power(float power) {
    return power_of_two(-exponent_of(power));
}

const int TOP_EXPONENT = 14; // Leaves room to round up.

// Takes values of one exponent to another, or as far as fp32 allows.
float scale_between(int from, int to) {
    return power_of_two(clamp(to - from, -126, 126));
}

#endif
