// Zeroes the rows of the outputs that lie outside every sequence, which no other kernel writes.
// The subject is O, or the tensor whose gradient is meant. An invocation takes one row.
#version 460
#include "prelude.glsl"

#include "kernels/small/small.glsl"

void clear_row(vka__view view, Work work, uint token, uint width) {
    Address row = row_address(view, work.batch, work.head, token);
    ROLLED (chunk, CEIL_DIV(width, CHUNK)) store_octet(view, row, chunk, width, Octet(0));
}

void main() {
    Work work = this_work();
    bool of_keys = launch.subject == VKA_SUBJECT_K;
    uint token = work.tile * THREADS + thread;
    if (token >= RAGGED(of_keys, tokens) || is_used(of_keys, work.batch, token)) return;
    if (of_keys) {
        clear_row(call.d_k, work, token, call.head_size);
        clear_row(call.d_v, work, token, call.v_head_size);
    } else if (launch.subject == VKA_SUBJECT_Q) {
        clear_row(call.d_q, work, token, call.head_size);
    } else {
        clear_row(call.result.o, work, token, call.v_head_size);
        store_lse(call.result, work.batch, work.head, token, vec2(-INFINITY, 0));
    }
}
