// Forward, for any number of queries: holds Q, streams K and V.
//
// With key splits it writes each split's O and LSE to the workspace, and `combine` joins them.
#version 460
#include "prelude.glsl"

#include "kernels/forward/steps.glsl"

void attend_to_steps() {
    FOR_EACH_STEP (step) {
        compute_scores(step); // S = scale Q K^T + bias
        ROUTINE_IF(is_routine(step), {
            mask_border(step);       // S = -inf where a key is hidden
            follow_row_max();        // m' = max(m, rowmax S);  l *= e^(m - m')
            exponentiate(step);      // P = e^(S - m');  l += rowsum P
            accumulate_output(step); // O = e^(m - m') O + P V
        })
    }
}

void attend() {
    start_rows(); // m = -inf;  l = 0;  O = 0
    for (;; fetch_first_turns()) {
        attend_to_steps();
        if (!turns_to_faint_steps()) break;
    }
}

void main() {
    Work work = this_tile();
    if (!open_block(work.batch, work.head, work.tile + launch.first_row / TILE_ROWS)) return;
    plan_walk(reached_tokens(work.split, launch.splits));
    fetch_first_turns();
    hold(QK, call.q);
    WITH_CARE_IF_NEEDED(attend());
    store_output(work.split); // O / l;  LSE = m + log l
}
