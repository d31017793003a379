// The block of the score matrix that a workgroup computes: one tile of held rows, against the
// streamed tokens of one head. A kernel includes holding_queries.glsl or holding_keys.glsl, which
// define the functions that are only declared here.
#ifndef BLOCK_GLSL
#define BLOCK_GLSL

#include "attention/score.glsl"
#include "tile/transfer.glsl"

struct Block {
    Sequence sequence;
    Span held, streamed;
    Band band;
    uint kv_head, streamed_head;
    uint tile;
    Range rows; // The tile's held rows, among all those of its sequence and KV head.
} block;

// Of a row of the tile. Rows past the sequence's end stand in for its last.
uint held_token(uint row);
uint held_head(uint row);

// The query and the key that meet in score `x` of the strip from streamed token `first` on.
Query query_of(uint x, uint first);
uint key_of(uint x, uint first);
uint held_token_of(uint x);

// False if the sequence ends before the tile.
bool place_tile(uint kv_head, uint tile, uint all_rows) {
    block.kv_head = block.streamed_head = kv_head;
    block.tile = tile;
    block.rows = Range(tile * TILE_ROWS, min((tile + 1) * TILE_ROWS, all_rows));
    return block.rows.begin < all_rows;
}

uint held_rows() {
    return block.rows.end - block.rows.begin;
}

uint nearest_row(uint row) {
    return min(block.rows.begin + row, block.rows.end - 1);
}

// Changes no value, but compilers cannot see that. They then find the rows' tokens and heads again
// after the loop, and do not keep them in registers all through it. By the counts, RADV allocates
// the registers of a forward kernel that may retry better without this, unless it is SCATTERED.
void find_rows_again() {
    if (CARE == VKA_CARE_ON_RETRY && !IS_BACKWARD && !SCATTERED) return;
    if (HOISTS && IS_BACKWARD) find_chunks_again(block.rows.end + TEAM_SIZE);
    block.rows.begin = min(block.rows.begin, block.rows.end);
}

// A held row in a tensor, `heads_on` heads further; NOWHERE past the sequence's end.
Address held_address(vka__view view, uint row, uint heads_on) {
    Address address = row_address(view, block.held.entry, held_head(row) + heads_on,
                                  block.held.first + held_token(row));
    return row < held_rows() ? address : NOWHERE;
}

bool is_aligned(uint side, vka__view view) {
    return ALIGNED || (ON(side, WIDTH) % 2 == 0 && view.alignment != VKA_ALIGNED_TO_ELEMENTS);
}

void hold(uint side, vka__view view) {
    Address rows[STACK];
    UNROLLED (layer, STACK) rows[layer] = held_address(view, transfer_row(layer), 0);
    hold_rows(side, rows, is_aligned(side, view), side == QK ? held_sign() : 1);
}

Tokens streamed_tokens(vka__view view) {
    return tokens_of(view, block.sequence.batch, block.streamed, block.streamed_head, PAGE_SIZE);
}

// Stores a side's sums as a result, or as one split of it, `heads_on` heads further.
void store(uint side, vka__view view, bool is_split, uint heads_on) {
    find_rows_again();
    Address rows[STACK];
    UNROLLED (layer, STACK) rows[layer] = held_address(view, transfer_row(layer), heads_on);
    store_sums(side, rows, is_split, is_aligned(side, view));
}

#endif
