// Aligned rows whose width is even but not whole chunks, such as 100. Their chunks are moved in
// grains of four or two columns: that is all the alignment that a dense tensor of them has, and the
// last chunk stops after a whole number of them.
#ifndef GRAINS_GLSL
#define GRAINS_GLSL

#include "memory/address.glsl"
#include "memory/formats.glsl"

// A macro, so that it gives a specialisation constant if `width` is one.
#define IS_GRAINED(width) ((0x54u >> (width) % CHUNK & 1) != 0) // It leaves 2, 4 or 6.

// A chunk that is not there is read from here, so that no load is conditional.
#define ZEROS launch.parameters

const uint MOST_GRAINS = 4;

uint grain_columns(uint width) {
    return width % 4 == 0 ? 4 : 2;
}

bool has_grain(uint index, uint grain, uint width) {
    return grain * grain_columns(width) < width % CHUNK || index < width / CHUNK;
}

// `address` is that of the row's chunk `index`. Columns from `width` on read as zero.
Chunk load_grains(Address address, uint index, uint width, uint type) {
    uint size = grain_columns(width) * element_size(type);
    uvec4 loaded[MOST_GRAINS];
    UNROLLED (i, MOST_GRAINS) {
        loaded[i] = uvec4(0);
        if (i < CHUNK / grain_columns(width)) {
            Address from = has_grain(index, i, width) ? address : ZEROS;
            if (size == 16) loaded[i] = Quads(from).at[i];
            if (size == 8) loaded[i].xy = Duos(from).at[i];
            if (size == 4) loaded[i].x = Words(from).at[i];
        }
    }
    if (size == 16) return Chunk(loaded[0], loaded[1]);
    if (size == 8)
        return Chunk(uvec4(loaded[0].xy, loaded[1].xy), uvec4(loaded[2].xy, loaded[3].xy));
    return Chunk(uvec4(loaded[0].x, loaded[1].x, loaded[2].x, loaded[3].x), uvec4(0));
}

void store_grains(Address address, uint index, uint width, uint type, Chunk chunk) {
    uint size = grain_columns(width) * element_size(type);
    UNROLLED (i, MOST_GRAINS) {
        if (i < CHUNK / grain_columns(width) && has_grain(index, i, width)) {
            uvec4 quad = i < 2 ? chunk.low : chunk.high;
            if (size == 16) OutQuads(address).at[i] = i == 0 ? chunk.low : chunk.high;
            if (size == 8) OutDuos(address).at[i] = i % 2 == 0 ? quad.xy : quad.zw;
            if (size == 4) OutWords(address).at[i] = chunk.low[i];
        }
    }
}

#endif
