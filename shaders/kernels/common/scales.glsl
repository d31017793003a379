// The powers of two that take backward's operands and dS into fp16, from the magnitudes that a
// pre-pass has found. All are 1 unless the kernel is SCALED.
#ifndef SCALES_GLSL
#define SCALES_GLSL

#include "kernels/common/block.glsl"
#include "memory/magnitude.glsl"

// Where the product of the largest dO and V is put. dS is seldom larger, and then damped.
const int GRADIENT_EXPONENT = 12;
const int LEAST_PRODUCT_EXPONENT = -98; // Keeps the scale finite when dropout's joins it.

// `head` is a query head. Sums over the heads of a group need one scale for all of them.
int largest_exponent(uint subject, uint head) {
    bool of_keys = subject == VKA_SUBJECT_K || subject == VKA_SUBJECT_V;
    uint record = of_keys || (HOLDS_KEYS && (SUMS_QK || SUMS_V)) ? group_record(kv_head) : head;
    return exponent_of_magnitude(Words(magnitude_address(subject, sequence.batch, record)).at[0]);
}

float operand_scale(uint subject, uint head) {
    return SCALED ? scale_between(largest_exponent(subject, head), TOP_EXPONENT) : 1;
}

// Ranging finds a scale of its own.
float gradient_scale(uint head) {
    if (!SCALED || RANGED || !SUMS_QK) return 1;
    int product = largest_exponent(VKA_SUBJECT_O, head) + largest_exponent(VKA_SUBJECT_V, head);
    int largest = max(product, largest_exponent(VKA_SUBJECT_LSE, head));
    return scale_between(max(largest, LEAST_PRODUCT_EXPONENT), GRADIENT_EXPONENT);
}

#endif
