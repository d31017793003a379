// Forward, for any number of queries: holds Q, streams K and V. What a call changes comes first.
//
// With key splits it writes each split's O and LSE to the workspace, and `combine` joins them.
#version 460
#include "prelude.glsl"

#include "workgroup/holding_queries.glsl"

#include "kernels/forward/epilogue.glsl"
#include "kernels/forward/pipeline.glsl"

// The online softmax, for one step. A `routine` step hides no key and raises no maximum.
void update(inout Accumulator O, inout Softmax softmax, Scores S, inout Loader k_v, Tile tile,
            inout Care care, const bool routine) {
    if (!routine) {
        unscale_unmodified(S, tile, care);
        if (IS_LOSSY) saturate(S);
        mask(S, tile); // S = -inf where a key is hidden
    }
    Rescale alpha;
    no_rescale(alpha); // alpha = 1
    if (!routine) {
        raise_max(softmax, alpha, S); // m' = max(m, rowmax S);  alpha = e^(m - m');  l = alpha l
        subtract_base(S, softmax);    // Only of an m' too large to fold into the exponent.
    }
    PerScore P;
    exponentiate(P, softmax, S); // P = e^(S - m');  l += rowsum P
    drop_out(P, tile);           // P = 0 where dropped
    if (!routine) fit_weights(P, alpha, care, V, 0);
    add_p_v(O, k_v, alpha, P, tile, care); // O = alpha O + P V
}

// One run: the tile's queries against every step of keys that they see.
void attend(out Accumulator O, out Softmax softmax, inout Loader k_v, inout Bias bias,
            inout Tile tile, Held Q, inout Care care) {
    clear(O);       // O = 0
    clear(softmax); // m = -inf;  l = 0
    reset_levels(care);
    restart_pipeline(k_v, bias, tile, care);
    for (;; start_pipeline(k_v, bias, tile)) {
        for (first_step(tile.walk); has_step(tile.walk); next_step(tile.walk)) {
            PerScore dots;
            Scores S;
            find_shown_strips(tile);
            multiply_q_k(dots, k_v, Q, tile, care); // dots = Q K^T
            make_scores(S, dots, bias, tile, care); // S = score_mod(scale dots) + bias
            fetch_bias(bias, tile, tile.walk.next);
            apply_mask_program(S, tile); // S = -inf where that hides a key

            bool routine = keeps_max(softmax, S) && is_plain(tile, care);
            if (FORKS_STEPS && routine) {
                update(O, softmax, S, k_v, tile, care, true);
            } else {
                update(O, softmax, S, k_v, tile, care, !FORKS_STEPS && routine);
            }
        }
        if (!goes_on_to_faint_steps(tile.walk, softmax)) break;
    }
}

bool has_nothing_to_do() {
    return is_idle(VKA_IDLE_FORWARD);
}

void main() {
    BEFORE_INITIALISERS if (has_nothing_to_do()) return;
    Work work = this_tile();
    Tile tile;
    Loader k_v;
    Bias bias;
    work.tile += launch.first_row / TILE_ROWS;
    if (!open_tile(tile, k_v, work)) return;
    uint splits = live_splits(tile.streamed.count, launch.splits);
    plan_walk(tile, reached_tokens(tile, work.split, splits));
    start_pipeline(k_v, bias, tile);

    Care care;
    Held Q;
    start_without_care(care);
    hold(Q, QK, tile, IS_LOSSY ? call.int8.q : call.q, care);

    Accumulator O;
    Softmax softmax;
    if (FORKS_RUNS) {
        if (enters_run(care, false)) attend(O, softmax, k_v, bias, tile, Q, care);
        if (enters_run(care, true)) attend(O, softmax, k_v, bias, tile, Q, care);
    } else {
        do attend(O, softmax, k_v, bias, tile, Q, care);
        while (retries_carefully(care));
    }
    find_rows_again(tile);
    store_output(O, tile, softmax, care, work.split, splits); // O / l;  LSE = m + log l
}
