// Fetched rows on their way from registers into one of the two buffers in shared memory.
#ifndef STAGING_GLSL
#define STAGING_GLSL

#include "tile/scaling.glsl"

uint buffer_at(uint which) {
    return which * SECOND_BUFFER_AT;
}

// In cells, from the start of the side's rows.
uint cell_of(uint side, Spot spot) {
    return spot.row * ON(side, PITCH) + spot.chunk * CHUNK_CELLS;
}

// In words, from the start of its transposed rows.
uint word_of(Spot spot) {
    return spot.chunk * CHUNK * TRANSPOSED_PITCH * CELL_WORDS + spot.pair;
}

uint usual_cells[SIDES] = {cell_of(QK, usual_spot(QK)), cell_of(V, usual_spot(V))};
uint usual_words[SIDES] = {word_of(usual_spot(QK)), word_of(usual_spot(V))};

void commit_row(uint side, uint which, Place place, Chunk chunk) {
    uint own = place.is_usual ? usual_cells[side] : cell_of(side, place.own);
    uint at = buffer_at(which) + cell_of(side, place.shift) + own;
    store_cells(at, chunk.low);
    if (OPERAND_TYPE == F32) store_cells(at + 1, chunk.high);
}

void commit_transposed(uint side, uint which, Place place, uvec4 first_row, uvec4 second_row) {
    uint own = place.is_usual ? usual_words[side] : word_of(place.own);
    UNROLLED (i, CHUNK) {
        uint column = (place.shift.chunk * CHUNK + i) * TRANSPOSED_PITCH;
        WORD_IN_CELLS(buffer_at(which) + ON(side, TRANSPOSED_AT) + column, own) =
            join_halves(first_row[i / 2], second_row[i / 2], i % 2);
    }
}

// The invocation's load `i`. A transposed row is written together with the `previous` one.
void commit_chunk(uint side, uint which, Place place, uint i, Chunk chunk, uvec4 previous) {
    if (ON(side, DOTS) || !ON(side, TRANSPOSES)) commit_row(side, which, place, chunk);
    if (TRANSPOSED) {
        if (ON(side, TRANSPOSES) && i % 2 == 1)
            commit_transposed(side, which, place, previous, chunk.low);
    }
}

void commit_chunks(uint side, uint which, bool carefully) {
    uvec4 previous = uvec4(0);
    UNROLLED (i, LOADS) {
        Place place = place_of(side, i);
        Chunk chunk =
            streamed_operand(side, fetched[side][i], place.own.row + place.shift.row, carefully);
        if (place.exists) commit_chunk(side, which, place, i, chunk, previous);
        previous = chunk.low;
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
