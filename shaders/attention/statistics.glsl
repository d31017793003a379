// What backward needs to know of each query, beside its rows of Q and dO.
#ifndef STATISTICS_GLSL
#define STATISTICS_GLSL

#include "attention/denominator.glsl"
#include "memory/formats.glsl"

// A score's weight is P = e^(score - LSE) = 2^((score - base) log2(e) + shift).
struct Statistics {
    float shift, base;
    float D;    // dO . O - dLSE
    vec2 sizes; // A bound on dO's elements, and about the largest dS. For scaling into fp16.
};

// A query that sees no key, or whose gradients are all zero. Its rows of Q and O then reach no
// result, whatever they hold.
#define INERT Statistics(-INFINITY, 0, 0, vec2(0))

Statistics statistics_of(vec2 lse, float d_lse, float d_o_dot_o, float sum_of_abs_d_o,
                         float mean_of_abs_o) {
    if (lse.x == -INFINITY || (sum_of_abs_d_o == 0 && d_lse == 0)) return INERT;
    // A base of 0 saves the kernels a subtraction, and is accurate enough for a small LSE.
    float base = abs(lse.x) >= call.large_lse ? lse.x : 0;
    float shift = -(exact_difference(lse.x, base) + lse.y) * LOG2_E;
    // Backward may add a dot's terms in another order, and find a huge score some ulps under its
    // LSE. A key that had all the weight keeps it, since exact_exponent cuts off this margin. The
    // other keys stay negligible.
    if (lse.y == SOLE_TERM) shift += min(abs(base) / (1 << 20), 1) * LOG2_E;
    // O stands in for V here, since no hidden value has reached it.
    float d_s_size = max(sum_of_abs_d_o * mean_of_abs_o, abs(d_lse));
    return Statistics(shift, base, d_o_dot_o - d_lse,
                      vec2(sum_of_abs_d_o, d_s_size == 0 ? sum_of_abs_d_o : d_s_size));
}

// The sizes are cut to bf16. The usual strip reads only the first two words.
uvec4 pack_statistics(Statistics row) {
    uvec2 sizes = floatBitsToUint(row.sizes);
    return uvec4(floatBitsToUint(vec3(row.shift, row.D, row.base)),
                 sizes.x >> 16 | sizes.y & 0xffff0000u);
}

Statistics unpack_statistics(uvec4 bits) {
    vec3 values = uintBitsToFloat(bits.xyz);
    return Statistics(values.x, values.z, values.y, widen_pair(bits.w, BF16));
}

// log2 of a score's weight, for any base. A huge score may round differently than it did in
// forward, so the result is kept from passing `most`.
float exact_exponent(Statistics row, float score, float most) {
    return min(fma(exact_difference(score, row.base), LOG2_E, row.shift), most);
}

#endif
