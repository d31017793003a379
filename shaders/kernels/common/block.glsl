// The block of the score matrix that a workgroup computes: which query and key each score joins.
//
// Held keys are one head's. Held queries are those of a whole GQA group, with row r being query
// r / group in head r % group, so that K and V are read once for all of them.
#ifndef BLOCK_GLSL
#define BLOCK_GLSL

#include "attention/score.glsl"
#include "tile/transfer.glsl"

Sequence sequence;
Band band;
uint kv_head;
uint streamed_head;
Range held_rows;
Query held_queries[LANE_ROWS];

// A tile's rows past the sequence's end stand in for its last.
uint nearest_row(uint row) {
    return min(held_rows.begin + row, held_rows.end - 1);
}

bool is_held(uint row) {
    return held_rows.begin + row < held_rows.end;
}

uint held_token(uint row) {
    return HOLDS_KEYS ? nearest_row(row) : nearest_row(row) / launch.group;
}

uint held_head(uint row) {
    return HOLDS_KEYS ? kv_head : kv_head * launch.group + nearest_row(row) % launch.group;
}

Range held_tokens() {
    return Range(held_token(0), held_token(TILE_ROWS - 1) + 1);
}

// False if the sequence ends before the tile.
bool open_block(uint batch, uint head, uint tile) {
    sequence = sequence_at(batch);
    band = band_of(sequence, HOLDS_KEYS);
    kv_head = head;
    streamed_head = head;
    uint rows = HOLDS_KEYS ? sequence.keys.count : sequence.queries.count * launch.group;
    held_rows = Range(tile * TILE_ROWS, min((tile + 1) * TILE_ROWS, rows));
    if (held_rows.begin >= rows) return false;
    if (!HOLDS_KEYS) {
        UNROLLED (r, LANE_ROWS) {
            held_queries[r] = query_at(sequence, held_head(lane_row(r)), held_token(lane_row(r)));
        }
    }
    return true;
}

// A held row in a tensor, `heads_on` heads further; NOWHERE past the sequence's end.
Address held_address(vka__view view, uint row, uint heads_on) {
    Span span = HOLDS_KEYS ? sequence.keys : sequence.queries;
    Address address =
        row_address(view, span.entry, held_head(row) + heads_on, span.first + held_token(row));
    return is_held(row) ? address : NOWHERE;
}

void fetch_rows(uint side, vka__view view) {
    Address rows[STACK];
    UNROLLED (layer, STACK) rows[layer] = held_address(view, transfer_row(layer), 0);
    fetch_held(side, rows);
}

void store(uint side, vka__view view, uint heads_on, uint type, bool padded) {
    Address rows[STACK];
    UNROLLED (layer, STACK) rows[layer] = held_address(view, transfer_row(layer), heads_on);
    store_sums(side, rows, type, padded);
}

Tokens streamed_tokens(vka__view view) {
    Span span = HOLDS_KEYS ? sequence.queries : sequence.keys;
    return tokens_of(view, sequence.batch, span, streamed_head, PAGE_SIZE);
}

// The query and key of score `x`, in the strip that starts at streamed token `first`.
Query query_of(uint x, uint first) {
    if (HOLDS_KEYS) return query_at(sequence, streamed_head, first + column_of(x));
    return held_queries[row_of(x)];
}

uint key_of(uint x, uint first) {
    return HOLDS_KEYS ? held_rows.begin + lane_row(row_of(x)) : first + column_of(x);
}

void drop_scores(uint side, uint first) {
    UNROLLED (x, LANE_SCORES) {
        scores[side][x] = dropout_keeps(query_of(x, first), key_of(x, first)) ? scores[side][x] : 0;
    }
}

#endif
