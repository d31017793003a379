// The `portable` path with fp32 operands, which every device can multiply.
#include "tile/portable/fragment.glsl"

const uint OPERAND_TYPE = F32;

#define HeldFragment Octet
#define StreamedFragment Octet

StreamedFragment load_streamed(uint at, uint pitch, bool along, uint line) {
    at += line * pitch;
    return Octet(uintBitsToFloat(pool[at]), uintBitsToFloat(pool[at + 1]));
}

float add_dot(const vec4 a, const vec4 b, const float sum) {
    return fma(a.w, b.w, fma(a.z, b.z, fma(a.y, b.y, fma(a.x, b.x, sum))));
}

// Rounding errors grow with the length of a chain of additions, so fp32 starts a new one.
#define add_along(sum, held, row, line)                                                            \
    if (EXACT) {                                                                                   \
        AT(sum, line) += add_dot(held[1], row[1], add_dot(held[0], row[0], 0));                    \
    } else {                                                                                       \
        AT(sum, line) = add_dot(held[1], row[1], add_dot(held[0], row[0], AT(sum, line)));         \
    }

#define add_across(sum, held, row, line) sum += AT(held, line) * row

#define held_from_chunk(chunk) decode(chunk, F32)
#define held_from_elements(values) (values)
