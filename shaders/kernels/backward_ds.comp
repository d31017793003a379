// dQ as one product, from the dS that the kernel for dK stored in a slab. That spares the two
// products with which backward_q.comp finds dS again.
#version 460
#include "prelude.glsl"

#include "kernels/backward/slab_reading.glsl"

void accumulate_d_q() {
    fetch_first_step();
    FOR_EACH_STEP (step) {
        open_step(step);
        FOR_EACH_STRIP (strip, step) {
            load_weights(QK, V, strip.row);  // dS
            add_piece(QK, 0, QK, strip.row); // dQ += dS K
        }
    }
    spoil_sums_that_need_care();
}

// The heads are counted through the KV heads, the slabs that each is cut into, and its group.
void main() {
    Work work = this_work();
    uint cuts = call.slabs.cuts, cut = work.head / call.group % cuts;
    uint head = work.head / (call.group * cuts) * call.group + work.head % call.group;
    if (!open_block(work.batch, head, work.tile)) return;
    Range keys = reached_tokens(0, 1);
    uint first_key = cut * call.slabs.keys;
    plan_walk(Range(max(keys.begin, first_key), min(keys.end, first_key + call.slabs.keys)));
    open_slab_to_read(head, first_key);

    start_sums(QK); // dQ = 0
    if (cut > 0) resume_sums();
    accumulate_d_q();
    if (cut + 1 < cuts) {
        suspend_sums();
    } else {
        store_d_q(); // dQ *= scale
    }
}
