// The powers of two that take backward's operands and dS into fp16, from the magnitudes that a
// pre-pass has found. All are 1 unless the kernel is SCALED.
#ifndef SCALES_GLSL
#define SCALES_GLSL

#include "kernels/common/block.glsl"
#include "memory/magnitude.glsl"

// Where the product of the largest dO and V is put. dS is seldom larger, and then damped.
const int GRADIENT_EXPONENT = 12;
const int LEAST_PRODUCT_EXPONENT = -98; // Keeps the scale finite when dropout's joins it.

// Sums over the heads of a group need one scale for all of them.
int largest_exponent(uint subject, uint head) {
    bool of_queries = subject != VKA_SUBJECT_K && subject != VKA_SUBJECT_V;
    uint heads = HOLDS_KEYS && (SUMS_QK || SUMS_V) && of_queries ? launch.group : 1;
    uint first = head / heads * heads, largest = 0;
    for (uint i = first; i < first + heads; i++)
        largest = max(largest, Words(magnitude_address(subject, sequence.batch, i)).at[0]);
    return exponent_of_magnitude(largest);
}

float operand_scale(uint subject, uint head) {
    return SCALED ? scale_between(largest_exponent(subject, head), TOP_EXPONENT) : 1;
}

// For the lane's row `r`. Ranging finds a scale of its own.
float gradient_scale(uint r) {
    if (!SCALED || RANGED || !SUMS_QK) return 1;
    uint head = HOLDS_KEYS ? kv_head * launch.group : held_head(lane_row(r));
    int product = largest_exponent(VKA_SUBJECT_O, head) + largest_exponent(VKA_SUBJECT_V, kv_head);
    int largest = max(product, largest_exponent(VKA_SUBJECT_LSE, head));
    return scale_between(max(largest, LEAST_PRODUCT_EXPONENT), GRADIENT_EXPONENT);
}

#endif
