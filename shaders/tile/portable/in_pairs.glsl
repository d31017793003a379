// The `portable` path with fp16 operands. One instruction, a Radeon's v_dot2_f32_f16, multiplies a
// pair of them by another and adds both products to an fp32 sum.
//
// A pair lies along the product, so the rows that are summed are always staged TRANSPOSED.
#include "tile/portable/fragment.glsl"

const uint OPERAND_TYPE = F16;

#define HeldFragment uvec4
#define StreamedFragment uvec4

// OpFDot2MixAcc32VALVE, and the capability DotProductFloat16AccFloat32VALVE.
// clang-format off
spirv_instruction(extensions = ["SPV_VALVE_mixed_float_dot_product"], capabilities = [6912], id = 6916)
float add_pair_product(OperandPair a, OperandPair b, float sum);
// clang-format on

// This has no loop, since the library's unroller may not know the instruction.
float add_dot(const uvec4 a, const uvec4 b, const float sum) {
#define ADD_PAIR(i, sum) add_pair_product(pair_of_bits(a.i), pair_of_bits(b.i), sum)
    return ADD_PAIR(w, ADD_PAIR(z, ADD_PAIR(y, ADD_PAIR(x, sum))));
}

#define load_streamed(at, pitch, along, line) pool[(at) + (line) * (pitch)]
#define load_held(at, pitch, along) pool[at]
#define add_along(sum, held, row, line) AT(sum, line) = add_dot(held, row, AT(sum, line))
#define add_across(sum, held, column, line) add_along(sum, held, column, line)

#define held_from_chunk(chunk) (chunk).low
#define held_from_elements(values) encode(values, F16).low
