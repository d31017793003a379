// Quantised rows on their way from memory into shared memory. This takes the place of fetch() and
// commit(): an invocation brings whole blocks, so that four chunks share an address and a scale.
#ifndef DEQUANTISING_GLSL
#define DEQUANTISING_GLSL

#include "tile/staging.glsl"

// Where pieces are not whole blocks, a piece also brings the chunks around it, and drops them.
#define CUT_CHUNKS(chunks) (chunks % BLOCK_CHUNKS != 0 ? BLOCK_CHUNKS - 1 : 0u)
#define BLOCKS_AROUND(chunks)                                                                      \
    CEIL_DIV(chunks + (PIECES > 1 ? CUT_CHUNKS(chunks) : 0u), BLOCK_CHUNKS)
const uint PIECE_BLOCKS_QK = BLOCKS_AROUND(PIECE_CHUNKS_QK);
const uint PIECE_BLOCKS_V = BLOCKS_AROUND(PIECE_CHUNKS_V);

// A side that is staged transposed takes the same block of two rows at once.
const uint BLOCK_ROUNDS_QK = QUANTISED_QK ? CEIL_DIV(STEP / RUN_QK * PIECE_BLOCKS_QK, THREADS) : 0u;
const uint BLOCK_ROUNDS_V = QUANTISED_V ? CEIL_DIV(STEP / RUN_V * PIECE_BLOCKS_V, THREADS) : 0u;
const uint BLOCK_LOADS = LARGER(1u, LARGER(BLOCK_ROUNDS_QK *RUN_QK, BLOCK_ROUNDS_V *RUN_V));

Place block_places[SIDES][BLOCK_LOADS]; // With `chunk` counting blocks.
StoredBlock fetched_blocks[SIDES][BLOCK_LOADS];
uint dropped_chunks[SIDES]; // Of the first block, before the piece starts.

bool takes_block(uint side, uint i) {
    return i < ON(side, BLOCK_ROUNDS) * ON(side, RUN);
}

// As place_of. Neighbours go down a few rows and then along them: their stores then fall in
// different banks, and their loads still in few cache lines.
Place place_of_block(uint side, uint i) {
    uint run = ON(side, RUN), blocks = ON(side, PIECE_BLOCKS), turns = STEP / run * blocks;
    uint down = STEP / run % 8 == 0 ? 8 : 4, band = down * blocks;
    uint first = i / run * THREADS, turn = gl_LocalInvocationIndex;
    bool is_full = first + THREADS <= turns, exists = is_full || first + turn < turns;
    if (!is_full) turn = min(turn, turns - first - 1);
    Spot shift = Spot(i % run * DEALT, 0, 0);
    if (run == 1 && THREADS % band == 0) {
        shift.row = first / blocks;
    } else {
        turn += first;
    }
    uint line = turn / band * down + turn % down; // A row, or a pair of them.
    Spot own = run == 1 ? Spot(line, 0, 0) : spot_of(side, line);
    own.chunk = turn % band / down;
    return Place(own, shift, exists, false);
}

// Comes before the first fetch.
void place_blocks() {
    UNROLLED (side, SIDES)
        UNROLLED (i, BLOCK_LOADS) block_places[side][i] = place_of_block(side, i);
}

void load_blocks(uint side, uint first_block, uint size, Address addresses[BLOCK_LOADS]) {
    uint blocks = ON(side, WIDTH) / BLOCK_COLUMNS;
    UNROLLED (i, BLOCK_LOADS) {
        bool is_padding = first_block + ON(side, PIECE_BLOCKS) > blocks &&
                          first_block + block_places[side][i].own.chunk >= blocks;
        if (takes_block(side, i))
            fetched_blocks[side][i] = load_block(is_padding ? ZEROS : addresses[i], size);
    }
}

// As fetch_aligned, which says where the loads must stand.
void fetch_blocks(uint side, uint piece, uint first, Range valid) {
    Tokens tokens = streams[side];
    uint size = block_size(ON(side, STREAMED_TYPE));
    uint first_block = piece * ON(side, PIECE_CHUNKS) / BLOCK_CHUNKS;
    dropped_chunks[side] = piece * ON(side, PIECE_CHUNKS) % BLOCK_CHUNKS;

    Address origins[STRETCHES], addresses[BLOCK_LOADS];
    bool is_whole = find_origins(tokens, first, valid, origins);
    if (ALIGNED ? is_whole : is_whole && tokens.is_aligned) {
        UNROLLED (i, BLOCK_LOADS) {
            Place place = block_places[side][i];
            uint row = place.own.row + place.shift.row;
            uint offset = row * tokens.stride.x + (first_block + place.own.chunk) * size;
            addresses[i] = advance(origin_of_row(origins, row), offset);
        }
        if (DELAYS_LOADS) load_blocks(side, first_block, size, addresses);
    } else {
        UNROLLED (i, BLOCK_LOADS) {
            Place place = block_places[side][i];
            Address row = locate_row(place, tokens, first, valid);
            addresses[i] =
                row == NOWHERE ? ZEROS : advance(row, (first_block + place.own.chunk) * size);
        }
        if (DELAYS_LOADS) load_blocks(side, first_block, size, addresses);
    }
    if (!DELAYS_LOADS) load_blocks(side, first_block, size, addresses);
}

// A row's exponent goes into its blocks' factors, so an ordinary row decodes alike in both runs.
Factors scaled_factors(uint side, Factors factors, Coding coding, uint row) {
    watch(magnitude_of(factors, coding));
    float unit = 1;
    if (is_careful()) unit = power_of_two(-streamed_exponent(side, row));
    return Factors(factors.d * unit, factors.m * unit);
}

// The tests of INPUT_TYPES leave out the formats that are not in use, before anything is compiled.
Chunk decode_chunk(uvec2 levels, Factors factors, Coding coding) {
#if defined(MATRIX_TYPE) && MATRIX_TYPE == VKA_ABI_F16
    // A sum with m may cancel, and a driver may round an fp16 product before it.
    if ((INPUT_TYPES & FORMATS_WITH_M) != 0) {
        if (coding.has_m) return encode(decode_levels(levels, factors, coding), OPERAND_TYPE);
    }
    return Chunk(decode_levels_in_pairs(levels, factors.d, coding), uvec4(0));
#else
    return encode(decode_levels(levels, factors, coding), OPERAND_TYPE);
#endif
}

void decode_block(uint side, StoredBlock stored, uint row, out Chunk chunks[BLOCK_CHUNKS]) {
    uint type = ON(side, STREAMED_TYPE), body[BODY_WORDS], levels[2 * BLOCK_CHUNKS];
    Coding coding = coding_of(type);
    Factors factors = take_apart(stored, coding, body);
    if (SCALED) factors = scaled_factors(side, factors, coding, row);
#define FIND_LEVELS(name, elements, bytes, alignment, tensors)                                     \
    if ((INPUT_TYPES >> name & 1) != 0) {                                                          \
        if (type == name)                                                                          \
            UNROLLED (i, 2 * BLOCK_CHUNKS) levels[i] = levels_##name(body, i);                     \
    }
    VKA_QUANTISED_FORMATS(FIND_LEVELS)
    UNROLLED (c, BLOCK_CHUNKS)
        chunks[c] = decode_chunk(uvec2(levels[2 * c], levels[2 * c + 1]), factors, coding);
}

void commit_blocks(uint side, uint which) {
    Chunk chunks[BLOCK_CHUNKS], previous[BLOCK_CHUNKS];
    bool is_ragged = ON(side, PIECE_CHUNKS) % BLOCK_CHUNKS != 0;
    UNROLLED (i, BLOCK_LOADS) {
        Place place = block_places[side][i];
        if (takes_block(side, i) && place.exists) {
            decode_block(side, fetched_blocks[side][i], place.own.row + place.shift.row, chunks);
            place.own.chunk *= BLOCK_CHUNKS;
            if (PIECES > 1) place.own.chunk -= is_ragged ? dropped_chunks[side] : 0;
            UNROLLED (c, BLOCK_CHUNKS) {
                place.shift.chunk = c;
                if (!is_ragged || place.own.chunk + c < ON(side, PIECE_CHUNKS))
                    commit_chunk(side, which, place, i, chunks[c], previous[c].low);
            }
            previous = chunks;
        }
    }
}

// The bf16 modules never meet a quantised row, so they are built without all of the above.
#if defined(MATRIX_TYPE) && MATRIX_TYPE == VKA_ABI_BF16
#define fetch_any_format fetch
#define commit_any_format commit
#define place_blocks()
#else
void fetch_any_format(uint side, uint piece, uint first, Range valid) {
    if (QUANTISED) {
        if (ON(side, QUANTISED)) fetch_blocks(side, piece, first, valid);
    }
    if (!ALL_QUANTISED) {
        if (!ON(side, QUANTISED)) fetch(side, piece, first, valid);
    }
}

void commit_any_format(uint side, uint which) {
    if (QUANTISED) {
        if (ON(side, QUANTISED)) commit_blocks(side, which);
    }
    if (!ALL_QUANTISED) {
        if (!ON(side, QUANTISED)) commit(side, which);
    }
}
#endif

#endif
