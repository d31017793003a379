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

// The `magnitude` kernel leaves a record for each query head of a sequence, and then one for each
// KV head, which takes in the query heads of its group.
uint group_record(uint kv_head) {
    return launch.q_heads + kv_head;
}

Address magnitude_address(uint subject, uint batch, uint record) {
    Address sequence = advance(call.magnitudes, batch, 2 * launch.q_heads * VKA_SUBJECTS * 4);
    return advance(sequence, record * VKA_SUBJECTS + subject, 4);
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
