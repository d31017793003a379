// dK and dV, or one of them: holds K and V, and streams Q and dO of each head in their group.
//
// With too few tiles to fill the device it splits the queries, and `add_splits` adds the results.
#version 460
#include "prelude.glsl"

#include "kernels/backward/streamed_statistics.glsl"

#include "kernels/backward/slab_writing.glsl"

void accumulate_head() {
    fetch_first_step();
    FOR_EACH_STEP (step) {
        open_step(step);
        FOR_EACH_STRIP (strip, step) {
            compute_scores(strip); // S = scale Q K^T + bias;  dP = dO V^T
            ROUTINE_IF(is_routine(strip), {
                mask_border(strip);           // S = -inf where a key is hidden
                recover_weights(strip);       // P = e^(S - LSE)
                differentiate_softmax(strip); // dS = P (dP - D)
                store_d_s(strip);             // for backward_ds.comp, if this is its writer
                accumulate_gradients(strip);  // dK += dS^T Q;  dV += P^T dO
            })
        }
    }
}

void accumulate_group(Queries queries) {
    UNROLLED (side, SIDES) start_sums(side); // dK = 0;  dV = 0
    FOR_EACH_HEAD (head, queries) {
        open_head(head);
        open_slab_to_write(head);
        plan_walk(queries.tokens);
        accumulate_head();
    }
    close_sums();
}

// Splits deal out the heads of the group, and then the steps.
Queries queries_of(Work work) {
    uint ways = min(launch.splits, launch.group), first = work.head * launch.group;
    return Queries(Range(first + work.split % ways, first + launch.group), ways,
                   reached_tokens(work.split / ways, launch.splits / ways));
}

void store_gradient(uint side, vka__view result, uint split) {
    bool is_split = launch.splits > 1;
    store(side, is_split ? call.parts[side].o : result, is_split, split * launch.heads);
}

void main() {
    Work work = this_tile();
    if (!open_block(work.batch, work.head, work.tile)) return;
    Queries queries = queries_of(work);
    measure_gradients(queries);
    hold_keys_and_values();
    WITH_CARE_IF_NEEDED(accumulate_group(queries));
    if (SUMS_QK) {
        finish_score_sums(); // dK *= scale
        store_gradient(QK, call.d_k, work.split);
    }
    if (SUMS_V) {
        finish_weight_sums();
        store_gradient(V, call.d_v, work.split);
    }
}
