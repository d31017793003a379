// Both halves of backward, which share no output and so need no atomics.
//
//   holding Q and dO, streaming K and V:    dQ = scale dS K
//   holding K and V, streaming Q and dO:    dK = scale dS^T Q      dV = P^T dO
//
// Where the second has too few tiles, it splits the queries, and `add_parts` joins the shares.
#version 460
#include "prelude.glsl"

#include "abi/constants.h"
#include "kernels/common/gradient.glsl"
#include "tile/ranging.glsl"
#include "tile/survey.glsl"

void accumulate(Walk walk, uint first, uint strip) {
    bool rescales[SIDES];
    float shrinks[SIDES][LANE_ROWS];
    UNROLLED (side, SIDES) {
        if (ON(side, SUMS)) {
            rescales[side] = fit_into_range(side, shrinks[side]);
            scores_to_weights(side);
        }
    }
    // The dot products left the last piece staged.
    UNROLLED (i, PIECES) {
        uint piece = PIECES - 1 - i;
        if (PIECES > 1) {
            if (i > 0 || !DOTS_V) stage_piece(piece, bvec2(SUMS_QK, SUMS_V), walk, first);
        }
        UNROLLED (side, SIDES) {
            if (ON(side, SUMS)) {
                add_rescaled_sums(side, piece, side, strip, rescales[side], shrinks[side]);
            }
        }
    }
}

void stream_head(uint head, uint tile, uint share, uint shares) {
    open_streams(head);
    Walk walk = summarised_walk(tile);
    take_share(walk, share, shares);
    uint first = first_step(walk);
    if (!is_walking(walk, first)) return;
    if (PREFETCH != 0) fetch_piece(0, bvec2(true), walk, first);
    do {
        uint next = step_after(walk, first);
        open_step(walk, first);
        if (PREFETCH != 0) fetch_piece(0, bvec2(true), walk, next);
        ROLLED (i, STEP / STRIP) {
            differentiate(walk, first, i * STRIP, true);
            accumulate(walk, first, i * STRIP);
        }
        first = next;
    } while (is_walking(walk, first));
}

void stream_group(Work work) {
    UNROLLED (side, SIDES) {
        clear_sums(side);
        start_ranges(side);
    }
    if (HOLDS_KEYS) {
        // They meet each head of their group in turn. Splits deal out the heads, and then the
        // steps.
        uint ways = min(launch.splits, launch.group);
        [[dont_unroll]] for (uint i = work.split % ways; i < launch.group; i += ways) {
            stream_head(work.head * launch.group + i, work.tile, work.split / ways,
                        launch.splits / ways);
        }
    } else {
        stream_head(work.head, work.tile, 0, 1);
    }
    barrier();
}

// From fp16 operands dS can reach 2^43, although it hardly ever leaves fp16's range. Ranging it
// would slow every step, so a workgroup whose sums overflowed starts again with dS damped instead.
const float DAMPING_STEP = 1.0 / (1 << 14), MOST_DAMPING = DAMPING_STEP * DAMPING_STEP;

bool must_start_again() {
    if (OPERAND_TYPE != F16 || RANGED || !SUMS_QK) return false;
    // Such a weight spoils its whole row, so one fragment tells.
    return damping > MOST_DAMPING &&
           workgroup_any(sums_overflowed(QK, held_rows.end - held_rows.begin, 1));
}

void finish(uint side, float factor, vka__view view, uint split) {
    float factors[LANE_ROWS];
    factor *= inverse_power(streams[side].scale);
    UNROLLED (r, LANE_ROWS) factors[r] = side == QK ? factor * inverse_power(gains[r]) : factor;
    finish_ranges(side, factors);
    bool is_part = HOLDS_KEYS && launch.splits > 1;
    store(side, is_part ? call.parts[side].o : view, split * launch.heads,
          is_part ? F32 : ON(side, RESULT_TYPE), is_part);
}

void main() {
    Work work = this_work();
    if (!open_block(work.batch, work.head, work.tile)) return;
    hold_both_sides();
    for (;; damp_gradients(DAMPING_STEP)) {
        stream_group(work);
        if (!must_start_again()) break;
    }
    if (SUMS_QK) {
        finish(QK, launch.scale * inverse_power(damping), HOLDS_KEYS ? call.d_k : call.d_q,
               work.split);
    }
    if (SUMS_V) finish(V, dropout_scale() * call.weight_unit, call.d_v, work.split);
}
