// Fetched rows on their way from registers into one of the two buffers in shared memory.
#ifndef STAGING_GLSL
#define STAGING_GLSL

#include "tile/scaling.glsl"

uint buffer_at(uint which) {
    return which * SECOND_BUFFER_AT;
}

void commit_row(uint at, uint pitch, Place place, Chunk chunk) {
    at += place.shift.row * pitch + place.shift.chunk * CHUNK_QUADS;
    at += place.own.row * pitch + place.own.chunk * CHUNK_QUADS;
    if (SWIZZLED) {
        UNROLLED (i, 4) pool[at][swizzle(place.own.row + place.shift.row % 16, i)] = chunk.low[i];
    } else {
        pool[at] = chunk.low;
        if (CHUNK_QUADS == 2) pool[at + 1] = chunk.high;
    }
}

void commit_transposed(uint at, Place place, uvec4 even_row, uvec4 odd_row) {
    uint word = swizzle((place.own.chunk + place.shift.chunk % 2) * CHUNK, place.own.row / 2 % 4);
    uint own = place.own.chunk * CHUNK * TRANSPOSED_PITCH + place.own.row / CHUNK;
    UNROLLED (i, CHUNK) {
        pool[at + (place.shift.chunk * CHUNK + i) * TRANSPOSED_PITCH + own][word] =
            join_halves(even_row[i / 2], odd_row[i / 2], i % 2);
    }
}

void commit_chunks(uint side, uint which, bool carefully) {
    uvec4 previous = uvec4(0);
    UNROLLED (i, LOADS) {
        Place place = place_of(side, i);
        Chunk chunk =
            streamed_operand(side, fetched[side][i], place.own.row + place.shift.row, carefully);
        if (place.exists && (ON(side, DOTS) || !ON(side, TRANSPOSES))) {
            commit_row(buffer_at(which), ON(side, PITCH), place, chunk);
        }
        if (TRANSPOSED) {
            uint at = buffer_at(which) + ON(side, TRANSPOSED_AT);
            bool ends_pair = place.exists && ON(side, TRANSPOSES) && i % 2 == 1;
            if (ends_pair) commit_transposed(at, place, previous, chunk.low);
            previous = chunk.low;
        }
    }
}

// Writes what was last fetched into buffer `which`, in each form that the side's products read.
void commit(uint side, uint which) {
    if (SCALED && CARE == VKA_CARE_ON_RETRY) {
        if (is_scaled(ON(side, STREAMED_TYPE)) && is_careful()) {
            commit_chunks(side, which, true);
            return;
        }
    }
    commit_chunks(side, which, CARE == VKA_CARE_ALWAYS);
}

#endif
