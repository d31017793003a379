// dBias = dS, summed in a fixed order over each axis that the bias broadcasts. A workgroup owns a
// tile of keys and one step of queries (work.split), or all the queries if they are summed.
#version 460
#include "prelude.glsl"

#include "kernels/backward/streamed_statistics.glsl"

Scores totals;

// The one index that this workgroup owns, or the whole axis.
Range summed_over(uvec2 stride, uint own, uint count) {
    return BROADCASTS(stride) ? Range(0, count) : Range(own, own + 1);
}

void add_plane(uint batch, uint head, uint tile, Range steps) {
    if (!open_block(batch, head / launch.group, tile)) return;
    Range reached = reached_tokens(0, 1);
    plan_walk(Range(max(reached.begin, steps.begin * STEP), min(reached.end, steps.end * STEP)));
    if (!is_reached(walk.first)) return;

    barrier();
    open_head(head);
    hold_keys_and_values();
    routine = false;
    FOR_EACH_STEP (step) {
        open_step(step);
        Strip strip = strip_at(step, 0);
        compute_scores(strip);        // S = scale Q K^T + bias;  dP = dO V^T
        mask_border(strip);           // S = -inf where a key is hidden
        recover_weights(strip);       // P = e^(S - LSE)
        differentiate_softmax(strip); // dS = P (dP - D)
        UNROLLED (x, LANE_SCORES) totals[x] += lane_row(row_of(x)) < held_rows() ? dS[x] : 0;
    }
}

void store_total(Work work, uint query, uint r, float total) {
    uint key = work.tile * TILE_ROWS + lane_row(r);
    if (query < max(launch.q_len, 1) && key < launch.k_len) {
        Address row = row_address(call.d_bias, work.batch, work.head, query);
        store_element(row, key, RESULT_TYPE_QK, total);
    }
}

void main() {
    Work work = this_work();
    Range batches = summed_over(call.d_bias.batch_stride, work.batch, launch.batch);
    Range heads = summed_over(call.d_bias.head_stride, work.head, launch.q_heads);
    Range steps = summed_over(call.d_bias.token_stride, work.split, CEIL_DIV(launch.q_len, STEP));
    UNROLLED (x, LANE_SCORES) totals[x] = 0;
    for (uint batch = batches.begin; batch < batches.end; batch++) {
        for (uint head = heads.begin; head < heads.end; head++) {
            add_plane(batch, head, work.tile, steps);
        }
    }

    if (BROADCASTS(call.d_bias.token_stride)) {
        PerRow by_key;
        UNROLLED (r, LANE_ROWS) by_key[r] = 0;
        UNROLLED (x, LANE_SCORES) by_key[row_of(x)] += totals[x];
        UNROLLED (r, LANE_ROWS) {
            float total = row_sum(by_key[r]);
            if (owns_rows()) store_total(work, 0, r, total);
        }
    } else if (owns_scores()) {
        UNROLLED (x, LANE_SCORES) {
            store_total(work, work.split * STEP + column_of(x), row_of(x), totals[x]);
        }
    }
}
