// Streamed rows on their way from memory into registers. The whole workgroup fetches one piece of
// one step, and later commits it to shared memory.
#ifndef FETCH_GLSL
#define FETCH_GLSL

#include "memory/tokens.glsl"
#include "tile/places.glsl"

Tokens streams[SIDES];
Chunk fetched[SIDES][LOADS];

// In bytes from the start of a step, like offset_of.
uint usual_offsets[SIDES];

uint offset_of(uint side, Spot spot) {
    return spot.row * streams[side].stride.x +
           spot.chunk * CHUNK * element_size(ON(side, STREAMED_TYPE));
}

void open_stream(uint side, Tokens tokens) {
    streams[side] = tokens;
    usual_offsets[side] = offset_of(side, usual_spot(side));
}

// A step is one series of evenly spaced rows, or with small pages one for each fragment.
const uint STRETCH_ROWS = PAGE_SIZE % STEP == 0 ? STEP : FRAGMENT, STRETCHES = STEP / STRETCH_ROWS;

uint step_pages[STRETCHES];

// With pages, this comes before a step's first fetch, and serves all its pieces on both sides.
void look_up_pages(uint first, Range valid) {
    if (PAGE_SIZE == 0) return;
    UNROLLED (s, STRETCHES) {
        step_pages[s] =
            page_of(streams[QK], clamp(first + s * STRETCH_ROWS, valid.begin, valid.end - 1));
    }
}

bool is_padded(uint side, uint piece) {
    return (piece + 1) * ON(side, PIECE_CHUNKS) > ON(side, WIDTH) / CHUNK;
}

// Sums over padding are never stored, so without dot products it may repeat the row's last chunk.
uint chunk_of(uint side, uint piece, Place place) {
    uint chunk = piece * ON(side, PIECE_CHUNKS) + place.shift.chunk + place.own.chunk;
    bool repeats = !ON(side, DOTS) && is_padded(side, piece);
    return repeats ? min(chunk, (ON(side, WIDTH) - 1) / CHUNK) : chunk;
}

// `origins` are where the step would start if all of it were spaced like that series.
Address origin_of_row(Address origins[STRETCHES], uint row) {
    Address origin = origins[0];
    UNROLLED (s, STRETCHES - 1) origin = row >= (s + 1) * STRETCH_ROWS ? origins[s + 1] : origin;
    return origin;
}

// A whole step: addresses that all share, and 32-bit offsets.
Address locate_in_whole(uint side, uint piece, Place place, Address origins[STRETCHES],
                        uint stride) {
    Address origin = origin_of_row(origins, place.shift.row + place.own.row);
    uint size = CHUNK * element_size(ON(side, STREAMED_TYPE));
    uint own = place.is_usual ? usual_offsets[side] : offset_of(side, place.own);
    uint shift = place.shift.row * stride + (chunk_of(side, piece, place) - place.own.chunk) * size;
    return advance(origin, own + shift);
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
        uint chunk = chunk_of(side, piece, place_of(side, i)), width = ON(side, WIDTH);
        bool is_padding =
            ON(side, DOTS) && is_padded(side, piece) && chunk >= CEIL_DIV(width, CHUNK);
        Address address = is_padding ? ZEROS : chunks[i];
        fetched[side][i] = ZERO_CHUNK;
        if (i < ON(side, LOADS))
            fetched[side][i] = load_chunk_at(address, chunk, width, ON(side, STREAMED_TYPE));
    }
}

// The usual step. An index into an array costs NVIDIA one instruction, and an address of ours five.
void load_by_index(uint side, uint piece, Address origin, uint stride) {
    UNROLLED (i, LOADS) {
        Place place = place_of(side, i);
        uint quads = element_size(ON(side, STREAMED_TYPE)) / 2;
        uint at = (place.own.row + place.shift.row) * (stride / 16) +
                  chunk_of(side, piece, place) * quads;
        fetched[side][i] = ZERO_CHUNK;
        if (i < ON(side, LOADS))
            fetched[side][i] = Chunk(Quads(origin).at[at], Quads(origin).at[at + quads - 1]);
    }
}
const bool LOADS_BY_INDEX = DELAYS_LOADS && ALIGNED && STRETCHES == 1;

// Where the ways of a branch meet, RADV moves what was loaded, and so waits for it at once. The
// loads therefore follow the branch, unless the compiler DELAYS_LOADS that stand beside a product.
void fetch_aligned(uint side, uint piece, Tokens tokens, uint first, Range valid) {
    Address origins[STRETCHES], chunks[LOADS];
    if (find_origins(tokens, first, valid, origins)) {
        UNROLLED (i, LOADS)
            chunks[i] = locate_in_whole(side, piece, place_of(side, i), origins, tokens.stride.x);
        bool needs_zeros = IS_GRAINED(ON(side, WIDTH)) || ON(side, DOTS) && is_padded(side, piece);
        if (LOADS_BY_INDEX && !needs_zeros) {
            load_by_index(side, piece, origins[0], tokens.stride.x);
        } else if (DELAYS_LOADS) {
            load_chunks(side, piece, chunks);
        }
    } else {
        uint size = CHUNK * element_size(ON(side, STREAMED_TYPE));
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
void fetch(uint side, uint piece, uint first, Range valid) {
    if (ALIGNED) {
        fetch_aligned(side, piece, streams[side], first, valid);
    } else if (ON(side, WIDTH) % 2 == 0 && streams[side].is_aligned) {
        fetch_aligned(side, piece, streams[side], first, valid);
    } else {
        fetch_unaligned(side, piece, streams[side], first, valid);
    }
}

#endif
