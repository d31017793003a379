// Powers of two, by which values can be scaled with no rounding.
#ifndef EXPONENTS_GLSL
#define EXPONENTS_GLSL

#include "memory/formats.glsl"

const int LEAST_EXPONENT = -126, MOST_EXPONENT = 127;

// 2^exponent, or the nearest that fp32 has.
float power_of_two(int exponent) {
    return intBitsToFloat((clamp(exponent, LEAST_EXPONENT, MOST_EXPONENT) + 127) << 23);
}

// Of a value that is not negative. Zero gives -127, and infinity and NaN 128.
int exponent_of(float magnitude) {
    return int(floatBitsToUint(magnitude) >> 23 & 0xff) - 127;
}

float magnitude_of(Octet values) {
    float largest = abs(values[0][0]);
    UNROLLED (i, CHUNK - 1) largest = max(largest, abs(AT(values, i + 1)));
    return largest;
}

#endif
