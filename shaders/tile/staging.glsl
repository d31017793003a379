// Streamed rows on their way from memory, through registers, into a buffer in shared memory. The
// whole workgroup fetches one piece of one step, and later commits it.
#ifndef STAGING_GLSL
#define STAGING_GLSL

#include "memory/tokens.glsl"
#include "tile/geometry.glsl"

// AMD's matrices load quickly only along the product, so rows that are summed get staged
// transposed. An invocation then fetches the same chunk of two rows, and stores whole words.
const bool TRANSPOSES_QK = TRANSPOSED && SUMS_QK, TRANSPOSES_V = TRANSPOSED && SUMS_V;
const uint RUN_QK = TRANSPOSES_QK ? 2u : 1u, RUN_V = TRANSPOSES_V ? 2u : 1u;

const uint PIECE_CHUNKS_QK = PIECE_FRAGMENTS_QK * SLICES * FRAGMENT_CHUNKS;
const uint PIECE_CHUNKS_V = PIECE_FRAGMENTS_V * SLICES * FRAGMENT_CHUNKS;
const uint LOADS_QK = CEIL_DIV(STEP / RUN_QK * PIECE_CHUNKS_QK, THREADS) * RUN_QK;
const uint LOADS_V = CEIL_DIV(STEP / RUN_V * PIECE_CHUNKS_V, THREADS) * RUN_V;
const uint LOADS = LARGER(LOADS_QK, LOADS_V);

Chunk fetched[SIDES][LOADS];

// Of the scaled operands that this invocation has committed on the QK side.
uint committed_witness = 0;

struct Stream {
    Tokens tokens;
    float scale;
};

// Where an invocation's load `i` lies in the piece: at `own` + `shift`. For the usual sizes only
// the constant `shift` differs between loads. Addresses are built from the two parts, since RADV
// neither finds that sum nor moves its arithmetic out of the loop.
struct Spot {
    uint row, chunk;
};

struct Place {
    Spot own, shift;
    bool exists;
};

// Invocations take turns along a row, or down the pairs of rows if they transpose.
Spot spot_of(uint side, uint turn) {
    if (ON(side, TRANSPOSES)) return Spot(turn % (STEP / 2) * 2, turn / (STEP / 2));
    return Spot(turn / ON(side, PIECE_CHUNKS), turn % ON(side, PIECE_CHUNKS));
}

// Where a round of loads is only partly needed, the spare invocations repeat its last one: a load
// under a branch would have to be waited for at once.
Place place_of(uint side, uint i) {
    uint thread = gl_LocalInvocationIndex, first = i / ON(side, RUN) * THREADS;
    uint turns = STEP / ON(side, RUN) * ON(side, PIECE_CHUNKS);
    bool is_full = first + THREADS <= turns;
    bool exists = is_full || (first < turns && first + thread < turns);
    if (!is_full) thread = min(thread, turns - first - 1);
    bool is_regular = THREADS % (ON(side, TRANSPOSES) ? STEP / 2 : ON(side, PIECE_CHUNKS)) == 0;
    Spot shift = spot_of(side, is_regular ? first : 0);
    shift.row += i % ON(side, RUN);
    return Place(spot_of(side, is_regular ? thread : first + thread), shift, exists);
}

// A step is one stretch of evenly spaced rows, or with small pages one for each fragment.
const uint STRETCH_ROWS = PAGE_SIZE % STEP == 0 ? STEP : FRAGMENT, STRETCHES = STEP / STRETCH_ROWS;

uint step_pages[STRETCHES];

// With pages, this comes before a step's first fetch, and serves all its pieces on both sides.
void look_up_pages(Tokens tokens, uint first, Range valid) {
    if (PAGE_SIZE == 0) return;
    UNROLLED (s, STRETCHES) {
        step_pages[s] =
            page_of(tokens, clamp(first + s * STRETCH_ROWS, valid.begin, valid.end - 1));
    }
}

// Whether a piece has columns past the head's last whole chunk.
bool is_padded(uint side, uint piece) {
    return (piece + 1) * ON(side, PIECE_CHUNKS) > ON(side, WIDTH) / CHUNK;
}

// A whole step of aligned rows: addresses that all share, and 32-bit offsets. `origins` are where
// the step would start if all of it were spaced like that stretch. Padding repeats the row's last
// chunk, again to keep loads out of branches, and `commit` clears it.
void fetch_whole(uint side, uint piece, Address origins[STRETCHES], uint stride) {
    uint type = ON(side, STREAMED_TYPE);
    UNROLLED (i, LOADS) {
        Place place = place_of(side, i);
        uint chunk = piece * ON(side, PIECE_CHUNKS) + place.shift.chunk, own = place.own.chunk;
        if (is_padded(side, piece)) {
            own = min(chunk + own, ON(side, WIDTH) / CHUNK - 1);
            chunk = 0;
        }
        fetched[side][i] = ZERO_CHUNK;
        if (i < ON(side, LOADS)) {
            Address origin = origins[0];
            UNROLLED (s, STRETCHES - 1) {
                bool is_past = place.shift.row + place.own.row >= (s + 1) * STRETCH_ROWS;
                origin = is_past ? origins[s + 1] : origin;
            }
            uint shift = place.shift.row * stride + chunk * CHUNK * type_size(type);
            fetched[side][i] = load_aligned_chunk(advance(origin, shift, 1),
                                                  place.own.row * (stride / 16), own, type);
        }
    }
}

// Rows outside `valid` read as zero: they may hold NaN, which no zero weight could cancel.
void fetch_by_row(uint side, uint piece, Tokens tokens, uint first, Range valid) {
    // All the page lookups are in flight before the first row waits for one.
    Address rows[LOADS];
    UNROLLED (i, LOADS) {
        Place place = place_of(side, i);
        uint token = first + place.shift.row + place.own.row;
        uint nearest = clamp(token, valid.begin, valid.end - 1);
        Address row = token_address(tokens, nearest);
        rows[i] = place.exists && token == nearest ? row : NOWHERE;
    }
    UNROLLED (i, LOADS) {
        Place place = place_of(side, i);
        uint chunk = piece * ON(side, PIECE_CHUNKS) + place.shift.chunk + place.own.chunk;
        fetched[side][i] =
            load_chunk(rows[i], chunk, ON(side, WIDTH), ON(side, STREAMED_TYPE), ALIGNED);
    }
}

// `valid` is not empty, but the step from `first` on may lie wholly outside it.
void fetch(uint side, uint piece, Stream stream, uint first, Range valid) {
    Tokens tokens = stream.tokens;
    bool whole = ALIGNED && covers(valid, first, STEP);
    Address origins[STRETCHES];
    if (PAGE_SIZE == 0) {
        origins[0] = token_address(tokens, first);
    } else if (whole) {
        whole = tokens.first_slot % STRETCH_ROWS == 0;
        UNROLLED (s, STRETCHES) {
            Address start = address_in_page(tokens, step_pages[s], first + s * STRETCH_ROWS);
            whole = start == NOWHERE ? false : whole;
            origins[s] = retreat(start, s * STRETCH_ROWS * tokens.stride.x);
        }
    }
    if (whole) {
        fetch_whole(side, piece, origins, tokens.stride.x);
    } else {
        fetch_by_row(side, piece, tokens, first, valid);
    }
}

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

// Sums over padding are never stored, so only dot products need it to be zero.
Chunk without_padding(uint side, uint piece, Place place, Chunk chunk) {
    if (!ALIGNED || !ON(side, DOTS) || !is_padded(side, piece)) return chunk;
    uint index = piece * ON(side, PIECE_CHUNKS) + place.shift.chunk + place.own.chunk;
    uint keep = index < ON(side, WIDTH) / CHUNK ? ~0u : 0;
    return Chunk(chunk.low & keep, chunk.high & keep);
}

// Writes the piece that was last fetched into buffer `which`, in each form that the side's products
// read.
void commit(uint side, uint piece, Stream stream, uint which) {
    uvec4 previous = uvec4(0);
    UNROLLED (i, LOADS) {
        Place place = place_of(side, i);
        Chunk chunk = without_padding(side, piece, place, fetched[side][i]);
        chunk = as_operand(chunk, ON(side, STREAMED_TYPE), stream.scale);
        if (SCALED) {
            if (side == QK) committed_witness = witness_pairs(committed_witness, chunk.low);
        }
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

#endif
