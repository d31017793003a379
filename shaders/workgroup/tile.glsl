// A workgroup's tile of the score matrix: its held rows, against the streamed tokens of one head at
// which its walk stands. A kernel includes holding_queries.glsl or holding_keys.glsl, which define
// the functions that are only declared here.
#ifndef TILE_GLSL
#define TILE_GLSL

#include "tile/transfer.glsl"
#include "workgroup/faint.glsl"
#include "workgroup/packing.glsl"
#include "workgroup/walk.glsl"

struct Tile {
    Sequence sequence;
    Span held, streamed;
    Band band;
    uint kv_head, streamed_head;
    uint index;
    Range rows;               // Its held rows, among all those of its sequence and KV head.
    Query queries[LANE_ROWS]; // Of the lane's rows, if those are queries.
    Walk walk;
};

// Of a held row. Rows past the sequence's end stand in for its last.
uint held_token(Tile tile, uint row);
uint held_head(Tile tile, uint row);

// The query and the key that meet in score `x` of the strip from streamed token `first` on.
Query query_of(Tile tile, uint x, uint first);
uint key_of(Tile tile, uint x, uint first);
uint held_token_of(Tile tile, uint x);

// ---- Its rows ----

// With a block mask the tiles start in the order that its summary gives.
Work this_tile() {
    Work work = this_work();
    if (!BLOCKED) return PACKED && has(VKA_FLAG_PACKED_TILES) ? unpack_tile(work) : work;
    uint nth = workgroup_number() / launch.splits;
    uint index = Words(record_address(nth, HOLDS_KEYS ? launch.group : 1)).at[RECORD_ORDER];
    uint plane = index / launch.tiles;
    return Work(plane / launch.heads, plane % launch.heads, index % launch.tiles, work.split);
}

// False if the sequence ends before the tile.
bool place_tile(inout Tile tile, uint kv_head, uint index, uint all_rows) {
    tile.kv_head = tile.streamed_head = kv_head;
    tile.index = index;
    tile.rows = Range(index * TILE_ROWS, min((index + 1) * TILE_ROWS, all_rows));
    return tile.rows.begin < all_rows;
}

uint held_rows(Tile tile) {
    return tile.rows.end - tile.rows.begin;
}

uint nearest_row(Tile tile, uint row) {
    return min(tile.rows.begin + row, tile.rows.end - 1);
}

// A held row in a tensor, `heads_on` heads further; NOWHERE past the sequence's end.
Address held_address(Tile tile, vka__view view, uint row, uint heads_on) {
    Address address = row_address(view, tile.held.entry, held_head(tile, row) + heads_on,
                                  tile.held.first + held_token(tile, row));
    return row < held_rows(tile) ? address : NOWHERE;
}

// ---- Its steps ----

Tokens streamed_tokens(Tile tile, vka__view view) {
#ifdef IN_INT8
    Tokens images = tokens_of(call.int8.images, 0, tile.streamed, 0, 0);
    images.base = images_of(tile.sequence, tile.streamed_head);
    return images;
#else
    return tokens_of(view, tile.sequence.batch, tile.streamed, tile.streamed_head, PAGE_SIZE);
#endif
}

Range held_tokens(Tile tile) {
    return Range(held_token(tile, 0), held_token(tile, TILE_ROWS - 1) + 1);
}

// The streamed tokens that some held row pairs with, in one of so many splits.
Range reached_tokens(Tile tile, uint split, uint splits) {
    return split_of(paired_with_any(tile.band, held_tokens(tile)), split, splits);
}

void find_summaries(inout Tile tile) {
    uint batch = tile.sequence.batch, heads = HOLDS_KEYS ? launch.q_heads : launch.heads;
    uint head = HOLDS_KEYS ? tile.streamed_head : tile.kv_head;
    if (MASKED) {
        tile.walk.summaries[VKA_SOURCE_MASK] =
            summary_address(VKA_SOURCE_MASK, call.mask, batch, head, heads, tile.index);
    }
    if (BIASED) {
        tile.walk.summaries[VKA_SOURCE_BIAS] =
            summary_address(VKA_SOURCE_BIAS, call.bias, batch, head, heads, tile.index);
    }
    if (BLOCKED) {
        uint index = (batch * launch.heads + tile.kv_head) * launch.tiles + tile.index;
        uint group = HOLDS_KEYS ? launch.group : 1;
        tile.walk.summaries[VKA_SOURCE_BLOCKS] = advance(
            record_address(index, group), RECORD_MARKS + head % group * launch.summary_words, 4);
    }
}

void plan_walk(inout Tile tile, Range reached) {
    tile.walk.reached = reached;
    tile.walk.interior = paired_with_all(tile.band, held_tokens(tile));
    if (SUMMARISED) find_summaries(tile);
    uint wanted = STRONG;
    if (BIASED && IS_BACKWARD) {
        if (backward_needs_faint_steps()) wanted |= FAINT;
    }
    want_steps(tile.walk, wanted);
}

// Where the strip starts among the streamed tokens, with its step's marks.
Step this_strip(Tile tile) {
    return Step(tile.walk.step.first + tile.walk.strip, tile.walk.step.marks);
}

// ---- Loading its held rows, and storing its results ----

bool is_aligned(uint side, vka__view view) {
    return ALIGNED || (ON(side, WIDTH) % 2 == 0 && view.alignment != VKA_ALIGNED_TO_ELEMENTS);
}

void hold(inout Held held, uint side, Tile tile, vka__view view, inout Care care) {
    Address rows[STACK];
    UNROLLED (layer, STACK)
        rows[layer] = held_address(tile, view, transfer_row(layer, warp_lane()), 0);
    hold_rows(held, side, rows, is_aligned(side, view), side == QK ? held_sign() : 1, care);
}

// Changes no value, but compilers cannot see that. They then find the rows' tokens and heads again
// after the loop, and do not keep them in registers all through it.
void find_rows_again(inout Tile tile) {
    tile.rows.begin = min(tile.rows.begin, tile.rows.end);
}

// Likewise for the lane's own index.
uint find_lane_again(Tile tile) {
    return HOISTS && IS_BACKWARD ? min(warp_lane(), tile.rows.end + WARP_SIZE) : warp_lane();
}

// Stores one side of an accumulator as a result, or as one split of it, `heads_on` heads further.
void store(Accumulator sums, uint side, Tile tile, vka__view view, bool is_split, uint heads_on) {
    uint lane = find_lane_again(tile);
    Address rows[STACK];
    UNROLLED (layer, STACK)
        rows[layer] = held_address(tile, view, transfer_row(layer, lane), heads_on);
    store_rows(sums, side, rows, lane, is_split, is_aligned(side, view));
}

#endif
