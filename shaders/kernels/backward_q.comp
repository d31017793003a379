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

// After backward_ds.comp, only tiles in which it left a row that is not finite are computed again.
bool is_done() {
    if (!STORES_D_S) return false;
    if (!has(VKA_FLAG_STORED_D_S)) return false;
    bool is_spoilt = false;
    for (uint row = gl_LocalInvocationIndex; row < held_rows(); row += THREADS) {
        float first = load_element(held_address(call.d_q, row, 0), 0, RESULT_TYPE_QK);
        is_spoilt = exponent_of(first) > MOST_EXPONENT ? true : is_spoilt;
    }
    return !workgroup_any(is_spoilt);
}

void main() {
    Work work = this_tile();
    if (!open_block(work.batch, work.head, work.tile)) return;
    if (is_done()) return;
    hold(QK, call.q);
    hold(V, call.d_o);
    hold_statistics();
    plan_walk(reached_tokens(0, 1));
    WITH_CARE_IF_NEEDED(accumulate_d_q());
    finish_score_sums(); // dQ *= scale
    store(QK, call.d_q, false, 0);
}
