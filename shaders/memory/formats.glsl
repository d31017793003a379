// Eight adjacent elements of a row, as a floating-point tensor stores them and as fp32. See
// abi/formats.h.
#ifndef FORMATS_GLSL
#define FORMATS_GLSL

#define DECLARE_FORMAT(name, elements, bytes, alignment, tensors) const uint name = VKA_ABI_##name;
VKA_FORMATS(DECLARE_FORMAT)

// A macro, so that it gives a specialisation constant if `type` is one.
#define FORMAT_BIT(name, elements, bytes, alignment, tensors) | 1u << name
const uint QUANTISED_FORMATS = 0u VKA_QUANTISED_FORMATS(FORMAT_BIT);
#define IS_QUANTISED(type) ((QUANTISED_FORMATS >> (type) & 1) != 0)

#include "memory/conversions.glsl"

const uint CHUNK = VKA_CHUNK;

// Eight fp32 values.
#define Octet mat2x4
#define AT(octet, i) octet[(i) / 4][(i) % 4]

// Eight stored elements, in up to two quads of 16 bytes.
struct Chunk {
    uvec4 low, high;
};
const Chunk ZERO_CHUNK = Chunk(uvec4(0), uvec4(0));

// In bytes. The table has four bits for each format, so that a constant type folds at once.
uint element_size(uint type) {
#define SIZE_ENTRY(name, elements, bytes, alignment, tensors) | uint(bytes) << 4 * name
    return (0u VKA_FLOAT_FORMATS(SIZE_ENTRY)) >> 4 * type & 15;
}

// Whether an element fills a word, and so a chunk both its quads.
bool fills_words(uint type) {
    return element_size(type) == 4;
}

Octet decode_pairs(uvec4 pairs, uint type) {
    return Octet(widen_pair(pairs.x, type), widen_pair(pairs.y, type), widen_pair(pairs.z, type),
                 widen_pair(pairs.w, type));
}

#define decode_F16(chunk) decode_pairs(chunk.low, F16)
#define decode_BF16(chunk) decode_pairs(chunk.low, BF16)
#define decode_F32(chunk) Octet(uintBitsToFloat(chunk.low), uintBitsToFloat(chunk.high))

Octet decode(Chunk chunk, uint type) {
    Octet values = Octet(0);
#define DECODE(name, elements, bytes, alignment, tensors)                                          \
    if (type == name) values = decode_##name(chunk);
    VKA_FLOAT_FORMATS(DECODE)
    return values;
}

// Keeps the largest numbers of fp32 from rounding up to infinity in bf16.
Octet within_bf16(Octet values) {
    const float largest = 3.38953139e38;
    UNROLLED (i, 2) {
        vec4 limited = clamp(values[i], -largest, largest);
        values[i] = mix(values[i], limited, lessThanEqual(abs(values[i]), vec4(LARGEST)));
    }
    return values;
}

Chunk encode(Octet values, uint type) {
    if (fills_words(type)) return Chunk(floatBitsToUint(values[0]), floatBitsToUint(values[1]));
    vec4 evens = vec4(values[0].xz, values[1].xz), odds = vec4(values[0].yw, values[1].yw);
    return Chunk(narrow_pairs(evens, odds, type), uvec4(0));
}

#endif
