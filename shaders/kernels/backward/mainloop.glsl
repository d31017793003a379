// Backward's loop over one head's streamed tokens. What a call changes comes first.
//
//   held    streamed   gradients on the QK side   and on the V side
//   Q, dO   K, V       dQ += dS K
//   K, V    Q, dO      dK += dS^T Q               dV += P^T dO
#include "kernels/backward/steps.glsl"

void update(inout Accumulator gradients, inout Loader loader, Scores S, PerScore dP,
            Queries queries, Tile tile, inout Care care, const bool routine) {
    if (!routine) {
        unscale_unmodified(S, tile, care);
        mask(S, tile); // S = -inf where a key is hidden
    }
    PerScore P, dS;
    recover_weights(P, S, queries, tile, routine); // P = e^(S - LSE)
    if (SUMS_QK && sums_side() == QK) {
        drop_out(dP, tile);                                    // dP = 0 where dropped
        differentiate_softmax(dS, P, dP, queries, tile, care); // dS = P (dP - D)
        differentiate_score_mod(dS, S);                        // dS *= score_mod'
        store_d_s(dS, queries, tile);                          // See slab.glsl.
    } else if (BY_SIDE) {
        drop_out(P, tile);
        UNROLLED (x, LANE_SCORES) dS[x] = P[x]; // The grid for dV has only the QK side's product.
    }
    if (OWN_SUMS_V) drop_out(P, tile);                        // P = 0 where dropped
    add_gradients(gradients, loader, dS, P, tile.walk, care); // As in the table above.
}

void accumulate(inout Accumulator gradients, inout Loader loader, inout Queries queries,
                inout Tile tile, Held held, inout Care care) {
    start_pipeline(loader, queries, tile.walk);
    for (first_step(tile.walk); has_step(tile.walk); next_step(tile.walk)) {
        stage_step(loader, queries, tile.walk, care);
        find_shown_strips(tile);
        [[dont_unroll]] for (first_strip(tile.walk); has_strip(tile.walk); next_strip(tile.walk)) {
            Scores S;
            PerScore dP;
            // S = score_mod(scale Q K^T) + bias;  dP = dO V^T
            compute_scores(S, dP, loader, held, tile, care);
            apply_mask_program(S, tile); // S = -inf where that hides a key

            if (STAGGERED) look_for_bases(queries); // They are staged only now.
            bool routine = is_routine(queries, tile, care);
            if (FORKS_STEPS && routine) {
                update(gradients, loader, S, dP, queries, tile, care, true);
            } else {
                update(gradients, loader, S, dP, queries, tile, care, !FORKS_STEPS && routine);
            }
        }
    }
}

// Ends a run. From fp16 operands dS can reach 2^43, although it hardly ever leaves fp16's range.
void watch_gradients(inout Care care, Accumulator gradients, Tile tile) {
    barrier();
    watch_accumulator(care, gradients, SUMS_QK ? QK : V, held_rows(tile));
}
