// dQ: holds Q and dO, streams K and V. It shares no output with dK and dV, so neither needs
// atomics.
#version 460
#include "prelude.glsl"

#include "kernels/backward/held_statistics.glsl"

void accumulate_d_q() {
    start_sums(QK); // dQ = 0
    fetch_first_step();
    FOR_EACH_STEP (step) {
        open_step(step);
        FOR_EACH_STRIP (strip, step) {
            compute_scores(strip); // S = scale Q K^T + bias;  dP = dO V^T
            ROUTINE_IF(is_routine(strip), {
                mask_border(strip);           // S = -inf where a key is hidden
                recover_weights(strip);       // P = e^(S - LSE)
                differentiate_softmax(strip); // dS = P (dP - D)
                accumulate_gradients(strip);  // dQ += dS K
            })
        }
    }
    close_sums();
}

void main() {
    Work work = this_tile();
    if (!open_block(work.batch, work.head, work.tile)) return;
    hold(QK, call.q);
    hold(V, call.d_o);
    hold_statistics();
    plan_walk(reached_tokens(0, 1));
    WITH_CARE_IF_NEEDED(accumulate_d_q());
    finish_score_sums(); // dQ *= scale
    store(QK, call.d_q, false, 0);
}
