// The elements of one row of a tensor, singly or in chunks of eight. Where `type` and `aligned` are
// constants, only one branch is compiled.
#ifndef ROW_GLSL
#define ROW_GLSL

#include "memory/address.glsl"
#include "memory/formats.glsl"
#include "memory/grains.glsl"

// Compilers inline first and simplify later, which takes seconds in unrolled code. A branch on a
// specialisation constant itself, rather than on an argument, is dropped before that.
#ifdef VKA_ABI_CONSTANTS_H
const bool MAY_BE_UNALIGNED = !ALIGNED;
const bool MAY_BE_GRAINED = (IS_GRAINED(WIDTH_QK) ? 1 : 0) + (IS_GRAINED(WIDTH_V) ? 1 : 0) != 0;
#else
const bool MAY_BE_UNALIGNED = true, MAY_BE_GRAINED = false;
#endif

uint load_bits(Address row, uint column, uint type) {
    if (fills_words(type)) return Words(row).at[column];
    return uint(Shorts(row).at[column]);
}

void store_bits(Address row, uint column, uint type, uint bits) {
    if (fills_words(type)) {
        OutWords(row).at[column] = bits;
    } else {
        OutShorts(row).at[column] = uint16_t(bits);
    }
}

float element_value(uint bits, uint type) {
    return fills_words(type) ? uintBitsToFloat(bits) : widen_pair(bits, type).x;
}

uint element_bits(float value, uint type) {
    return fills_words(type) ? floatBitsToUint(value) : narrow(vec4(value), type).x;
}

float load_element(Address row, uint column, uint type) {
    return element_value(load_bits(row, column, type), type);
}

void store_element(Address row, uint column, uint type, float value) {
    store_bits(row, column, type, element_bits(value, type));
}

Chunk load_aligned_chunk(Address row, uint index, uint type) {
    if (!fills_words(type)) return Chunk(Quads(row).at[index], uvec4(0));
    return Chunk(Quads(row).at[2 * index], Quads(row).at[2 * index + 1]);
}

// Chunk `index` of an aligned row, given that chunk's own address.
Chunk load_chunk_at(Address address, uint index, uint width, uint type) {
    if (MAY_BE_GRAINED) {
        if (IS_GRAINED(width)) return load_grains(address, index, width, type);
    }
    return load_aligned_chunk(address, 0, type);
}

void store_aligned_chunk(Address row, uint index, uint width, uint type, Chunk chunk) {
    if (MAY_BE_GRAINED) {
        if (IS_GRAINED(width)) {
            store_grains(advance(row, index, CHUNK * element_size(type)), index, width, type,
                         chunk);
            return;
        }
    }
    OutQuads(row).at[fills_words(type) ? 2 * index : index] = chunk.low;
    if (fills_words(type)) OutQuads(row).at[2 * index + 1] = chunk.high;
}

Chunk load_unaligned_chunk(Address row, uint index, uint width, uint type) {
    uint bits[CHUNK];
    UNROLLED (i, CHUNK) {
        uint column = index * CHUNK + i;
        uint loaded = load_bits(row, min(column, width - 1), type);
        bits[i] = column < width ? loaded : 0;
    }
    uvec4 low = uvec4(bits[0], bits[1], bits[2], bits[3]);
    uvec4 high = uvec4(bits[4], bits[5], bits[6], bits[7]);
    return Chunk(fills_words(type) ? low : uvec4(low.xz, high.xz) | uvec4(low.yw, high.yw) << 16,
                 high);
}

// Mesa unrolls no loop around a rolled one, and the caller's sums would then leave their registers.
void store_unaligned_chunk(Address row, uint index, uint width, uint type, Chunk chunk) {
    UNROLLED (i, CHUNK) {
        uint word = i < 4 ? chunk.low[i % 4] : chunk.high[i % 4];
        uint bits = fills_words(type) ? word : chunk.low[i / 2] >> (i % 2 * 16);
        if (index * CHUNK + i < width) store_bits(row, index * CHUNK + i, type, bits);
    }
}

// Columns from `width` on read as zero, and so does a row that is NOWHERE.
Chunk load_chunk(Address row, uint index, uint width, uint type, bool aligned) {
    Chunk chunk = ZERO_CHUNK;
    if (row != NOWHERE && index * CHUNK < width) {
        if (aligned) {
            if (MAY_BE_GRAINED) {
                Address address = advance(row, index, CHUNK * element_size(type));
                chunk = load_chunk_at(address, index, width, type);
            } else {
                chunk = load_aligned_chunk(row, index, type);
            }
        } else if (MAY_BE_UNALIGNED) {
            chunk = load_unaligned_chunk(row, index, width, type);
        }
    }
    return chunk;
}

// Stores nothing where load_chunk would read nothing.
void store_chunk(Address row, uint index, uint width, uint type, bool aligned, Octet values) {
    if (row != NOWHERE && index * CHUNK < width) {
        Chunk chunk = encode(values, type);
        if (aligned) {
            store_aligned_chunk(row, index, width, type, chunk);
        } else if (MAY_BE_UNALIGNED) {
            store_unaligned_chunk(row, index, width, type, chunk);
        }
    }
}

// For the small kernels, which learn a tensor's type and alignment at run time.
bool has_whole_chunks(vka__view view) {
    return view.alignment == VKA_ALIGNED_TO_CHUNKS;
}

Octet load_octet(vka__view view, Address row, uint index, uint width) {
    return decode(load_chunk(row, index, width, view.type, has_whole_chunks(view)), view.type);
}

void store_octet(vka__view view, Address row, uint index, uint width, Octet values) {
    store_chunk(row, index, width, view.type, has_whole_chunks(view), values);
}

#endif
