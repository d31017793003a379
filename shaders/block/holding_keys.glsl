// A block that holds the keys of one KV head, and streams the queries of one head of its group.
#include "block/block.glsl"

uint held_token(uint row) {
    return nearest_row(row);
}

uint held_head(uint row) {
    return block.kv_head;
}

Query query_of(uint x, uint first) {
    return query_at(block.sequence, block.streamed_head, first + column_of(x));
}

uint held_token_of(uint x) {
    return block.rows.begin + lane_row(row_of(x));
}

uint key_of(uint x, uint first) {
    return held_token_of(x);
}

// False if the sequence ends before the tile.
bool open_block(uint batch, uint kv_head, uint tile) {
    block.sequence = sequence_at(batch);
    block.held = block.sequence.keys;
    block.streamed = block.sequence.queries;
    block.band = band_from_keys(block.sequence);
    return place_tile(kv_head, tile, block.held.count);
}

void stream_head(uint query_head) {
    block.streamed_head = query_head;
    open_stream(QK, streamed_tokens(call.q));
    open_stream(V, streamed_tokens(call.d_o));
}
