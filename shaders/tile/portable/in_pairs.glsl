// The `portable` path with fp16 operands. One instruction, a Radeon's v_dot2_f32_f16, multiplies a
// pair of them by another and adds both products to an fp32 sum.
//
// A pair lies along the product, so the output product's rows are always staged TRANSPOSED.
#include "tile/portable/fragment.glsl"

// OpFDot2MixAcc32VALVE, and the capability DotProductFloat16AccFloat32VALVE.
// clang-format off
spirv_instruction(extensions = ["SPV_VALVE_mixed_float_dot_product"], capabilities = [6912], id = 6916)
float dot_of_pairs(HalfPair a, HalfPair b, float sum);
// clang-format on

// Few drivers offer that instruction. But an RDNA's FMA can widen its operands for nothing, so they
// still take half of fp32's registers and loads. AMD's compiler even joins these two into one.
float add_pair_product(const HalfPair a, const HalfPair b, const float sum) {
    if (DOTS_PAIRS) return dot_of_pairs(a, b, sum);
    return fma(float(a.y), float(b.y), fma(float(a.x), float(b.x), sum));
}

// This has no loop, since the library's unroller may not know the instruction.
float add_dot(const uvec4 a, const uvec4 b, const float sum) {
#define ADD_PAIR(i, sum) add_pair_product(pair_of_bits(a.i), pair_of_bits(b.i), sum)
    return ADD_PAIR(w, ADD_PAIR(z, ADD_PAIR(y, ADD_PAIR(x, sum))));
}

#define load_line(at, pitch, line) pool[(at) + (line) * (pitch)]

#define HeldFragment uvec4
#define ScoreOperand uvec4
#define held_from_chunk(chunk) (chunk).low
#define load_score_operand load_line
#define add_score_product(sum, held, row, line) AT(sum, line) = add_dot(held, row, AT(sum, line))

#define WeightFragment uvec4
#define OutputOperand uvec4
#define load_weight_fragment(at, pitch) pool[at]
#define load_output_operand load_line
#define add_output_product add_score_product

// RADV drops a narrowing that an FMA widens again, and a recomputed dS would then miss the bits of
// a stored one. It cannot see through a zero that it has to load.
uvec4 weights_from_elements(Octet values) {
    uvec4 weights = encode(values, F16).low;
    if (SUMS_QK && !DOTS_PAIRS) weights ^= call.zeros[0];
    return weights;
}
