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

// Where a round of loads is only partly needed, the spare invocations repeat its last one.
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

// An aligned chunk that is not there is read from here, so that no load is conditional.
#define ZEROS launch.parameters

bool is_padded(uint side, uint piece) {
    return (piece + 1) * ON(side, PIECE_CHUNKS) > ON(side, WIDTH) / CHUNK;
}

// Sums over padding are never stored, so without dot products it may repeat the row's last chunk.
uint chunk_of(uint side, uint piece, Place place) {
    uint chunk = piece * ON(side, PIECE_CHUNKS) + place.shift.chunk + place.own.chunk;
    bool repeats = !ON(side, DOTS) && is_padded(side, piece);
    return repeats ? min(chunk, (ON(side, WIDTH) - 1) / CHUNK) : chunk;
}

// A whole step: addresses that all share, and 32-bit offsets. `origins` are where the step would
// start if all of it were spaced like that stretch.
Address locate_in_whole(uint side, uint piece, Place place, Address origins[STRETCHES],
                        uint stride) {
    Address origin = origins[0];
    UNROLLED (s, STRETCHES - 1) {
        bool is_past = place.shift.row + place.own.row >= (s + 1) * STRETCH_ROWS;
        origin = is_past ? origins[s + 1] : origin;
    }
    uint size = CHUNK * type_size(ON(side, STREAMED_TYPE));
    uint own = place.own.row * stride + place.own.chunk * size;
    uint shift = place.shift.row * stride + (chunk_of(side, piece, place) - place.own.chunk) * size;
    return advance(origin, own + shift, 1);
}

// Rows outside `valid` are NOWHERE: they may hold NaN, which no zero weight could cancel.
Address locate_row(Place place, Tokens tokens, uint first, Range valid) {
    uint token = first + place.shift.row + place.own.row;
    uint nearest = clamp(token, valid.begin, valid.end - 1);
    Address row = token_address(tokens, nearest);
    return place.exists && token == nearest ? row : NOWHERE;
}

// False if the step is not whole.
bool find_origins(Tokens tokens, uint first, Range valid, out Address origins[STRETCHES]) {
    bool whole = covers(valid, first, STEP);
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
    return whole;
}

void load_chunks(uint side, uint piece, Address chunks[LOADS]) {
    UNROLLED (i, LOADS) {
        bool is_padding = ON(side, DOTS) && is_padded(side, piece) &&
                          chunk_of(side, piece, place_of(side, i)) >= ON(side, WIDTH) / CHUNK;
        Address address = is_padding ? ZEROS : chunks[i];
        fetched[side][i] = ZERO_CHUNK;
        if (i < ON(side, LOADS))
            fetched[side][i] = load_aligned_chunk(address, 0, ON(side, STREAMED_TYPE));
    }
}

// Where the ways of a branch meet, RADV moves what was loaded, and so waits for it at once. The
// loads therefore follow the branch, unless the compiler DELAYS_LOADS that stand beside a product.
void fetch_aligned(uint side, uint piece, Tokens tokens, uint first, Range valid) {
    Address origins[STRETCHES], chunks[LOADS];
    if (find_origins(tokens, first, valid, origins)) {
        UNROLLED (i, LOADS)
            chunks[i] = locate_in_whole(side, piece, place_of(side, i), origins, tokens.stride.x);
        if (DELAYS_LOADS) load_chunks(side, piece, chunks);
    } else {
        uint size = CHUNK * type_size(ON(side, STREAMED_TYPE));
        UNROLLED (i, LOADS) {
            Place place = place_of(side, i);
            Address row = locate_row(place, tokens, first, valid);
            chunks[i] = row == NOWHERE ? ZEROS : advance(row, chunk_of(side, piece, place), size);
        }
        if (DELAYS_LOADS) load_chunks(side, piece, chunks);
    }
    if (!DELAYS_LOADS) load_chunks(side, piece, chunks);
}

void fetch_unaligned(uint side, uint piece, Tokens tokens, uint first, Range valid) {
    // All the page lookups are in flight before the first row waits for one.
    Address rows[LOADS];
    UNROLLED (i, LOADS) rows[i] = locate_row(place_of(side, i), tokens, first, valid);
    UNROLLED (i, LOADS) {
        fetched[side][i] = load_chunk(rows[i], chunk_of(side, piece, place_of(side, i)),
                                      ON(side, WIDTH), ON(side, STREAMED_TYPE), false);
    }
}

// `valid` is not empty, but the step from `first` on may lie wholly outside it.
void fetch(uint side, uint piece, Stream stream, uint first, Range valid) {
    if (ALIGNED) {
        fetch_aligned(side, piece, stream.tokens, first, valid);
    } else {
        fetch_unaligned(side, piece, stream.tokens, first, valid);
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

// Writes what was last fetched into buffer `which`, in each form that the side's products read.
void commit(uint side, Stream stream, uint which) {
    uvec4 previous = uvec4(0);
    UNROLLED (i, LOADS) {
        Place place = place_of(side, i);
        Chunk chunk = as_operand(fetched[side][i], ON(side, STREAMED_TYPE), stream.scale);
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
