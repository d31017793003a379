// A block that holds queries and streams keys. The queries are those of a whole GQA group, with row
// r being query r / group in head r % group, so that K and V are read once for all of them.
#include "block/block.glsl"

Query held_queries[LANE_ROWS];

uint held_token(uint row) {
    return nearest_row(row) / launch.group;
}

uint held_head(uint row) {
    return block.kv_head * launch.group + nearest_row(row) % launch.group;
}

Query query_of(uint x, uint first) {
    return held_queries[row_of(x)];
}

uint key_of(uint x, uint first) {
    return first + column_of(x);
}

uint held_token_of(uint x) {
    return held_queries[row_of(x)].index;
}

// False if the sequence ends before the tile.
bool open_block(uint batch, uint kv_head, uint tile) {
    block.sequence = sequence_at(batch);
    block.held = block.sequence.queries;
    block.streamed = block.sequence.keys;
    block.band = band_from_queries(block.sequence);
    bool exists = place_tile(kv_head, tile, block.held.count * launch.group);
    // A head that has tiles of its own counts as a group of one.
    if (BLOCKED || READS_D_S) block.streamed_head = kv_head * launch.group / call.group;
    // Before any branch, so that these parameters are loaded together with the sequence's.
    open_stream(QK, streamed_tokens(call.k));
    open_stream(V, streamed_tokens(call.v));
    if (!exists) return false;
    UNROLLED (r, LANE_ROWS)
        held_queries[r] = query_at(block.sequence, held_head(lane_row(r)), held_token(lane_row(r)));
    return true;
}
