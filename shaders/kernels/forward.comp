// Forward, for any number of queries: holds Q, streams K and V.
//
//   S = Q K^T      P = softmax(S)      O = P V
//
// With key splits it writes each share's O and LSE to the workspace, and `combine` joins them.
#version 460
#include "prelude.glsl"

#include "abi/constants.h"
#include "kernels/common/walk.glsl"
#include "memory/lse.glsl"
#include "tile/exchange.glsl"
#include "tile/survey.glsl"

#include "attention/softmax.glsl"

Stream streams[SIDES];
Softmax rows[LANE_ROWS];
float query_scale = 1;
float dot_unit;           // Turns a dot product of operands into scale * q.k.
float shrinks[LANE_ROWS]; // What this step multiplies the earlier sums by, unless it is routine.
bool subtracts;           // Some row of the team has a base.

// A step is the pieces of K and then those of V. They alternate between the two buffers, so one
// barrier a piece is enough: by then every team has left the piece before last.
const uint STAGES = 2 * PIECES;

// Pages are looked up a stage before they are needed, so that no fetch waits for them.
void fetch_stage(uint stage, Walk walk, uint first) {
    uint side = stage / PIECES;
    fetch(side, stage % PIECES, streams[side], first, walk.reached);
    if (PAGE_SIZE != 0) {
        if (stage == STAGES - 1)
            look_up_pages(streams[QK].tokens, step_after(walk, first), walk.reached);
    }
}

void enter_stage(uint stage, Walk walk, uint first, uint next) {
    uint ahead = (stage + PREFETCH) % STAGES;
    uint ahead_first = stage + PREFETCH < STAGES ? first : next;
    if (PREFETCH == 0) fetch_stage(stage, walk, first);
    commit(stage / PIECES, streams[stage / PIECES], stage % 2);
    barrier();
    if (PREFETCH != 0) fetch_stage(ahead, walk, ahead_first);
}

void find_peaks(out float peaks[LANE_ROWS]) {
    UNROLLED (r, LANE_ROWS) peaks[r] = -LARGEST;
    UNROLLED (x, LANE_SCORES) peaks[row_of(x)] = max(peaks[row_of(x)], scores[QK][x]);
}

// Whether every row of the team can take these scores as they are. The vote only spares work: each
// row's result depends on that row alone.
bool is_routine(Walk walk, uint first) {
    float peaks[LANE_ROWS];
    find_peaks(peaks);
    bool unusual = subtracts;
    UNROLLED (r, LANE_ROWS) unusual = is_outgrown(rows[r], peaks[r]) ? true : unusual;
    return !team_any(unusual) && !hides_any(walk, first);
}

// Moves the rows' tops up where the scores have outgrown them, and subtracts their bases.
void follow_peaks() {
    float peaks[LANE_ROWS];
    find_peaks(peaks);
    subtracts = false;
    UNROLLED (r, LANE_ROWS) {
        shrinks[r] = softmax_raise(rows[r], row_max(peaks[r]));
        subtracts = softmax_base(rows[r]) != 0 ? true : subtracts;
    }
    UNROLLED (x, LANE_SCORES) {
        scores[QK][x] = exact_difference(scores[QK][x], softmax_base(rows[row_of(x)]));
    }
}

// S = Q K^T
void take_scores(Walk walk, uint first, uint next) {
    clear_dots(QK);
    UNROLLED (piece, PIECES) {
        enter_stage(piece, walk, first, next);
        add_dots(QK, piece, piece % 2, 0);
    }
    dots_to_scores(QK);
    publish_scores();
    enter_stage(PIECES, walk, first, next);
    gather_scores();
    if (!MODIFIED) return;
    UNROLLED (x, LANE_SCORES) {
        float slope;
        scores[QK][x] = score_of(sequence, query_of(x, first), key_of(x, first), scores[QK][x],
                                 dot_unit, slope);
    }
}

// P = e^(S - top), and O += P V for the piece that is staged.
void weigh(uint first) {
    float added[LANE_ROWS];
    UNROLLED (r, LANE_ROWS) added[r] = -0.0;
    UNROLLED (x, LANE_SCORES) {
        float weight = softmax_weight(rows[row_of(x)], scores[QK][x]);
        added[row_of(x)] += weight;
        scores[V][x] = weight;
    }
    if (DROPOUT) drop_scores(V, first);
    UNROLLED (r, LANE_ROWS) rows[r].sum += added[r];
    scores_to_weights(V);
    add_sums(V, 0, PIECES % 2, 0);
}

void attend(Walk walk, uint first, uint next) {
    take_scores(walk, first, next);
    bool routine = is_routine(walk, first);
    // As in add_rescaled_sums, but with the exponentials beside the products that they feed.
    if (JOINS_COPY && routine) {
        weigh(first);
    } else {
        if (JOINS_COPY || !routine) {
            hide_scores(walk, first);
            follow_peaks();
            scale_piece(V, 0, shrinks);
        }
        weigh(first);
    }
    UNROLLED (i, PIECES - 1) {
        uint piece = i + 1, stage = PIECES + piece;
        enter_stage(stage, walk, first, next);
        add_rescaled_sums(V, piece, stage % 2, 0, !routine, shrinks);
    }
}

void finish(uint split) {
    bool is_part = launch.splits > 1;
    vka__result result = is_part ? call.parts[0] : call.result;
    uint heads_on = split * launch.q_heads;
    sequence.queries.first -= launch.first_row / launch.group; // Where parts start.
    float factors[LANE_ROWS];
    UNROLLED (r, LANE_ROWS) {
        uint row = lane_row(r);
        float factor;
        Denominator total = softmax_total(rows[r], row_sum(rows[r].sum), factor);
        if (has(VKA_FLAG_SINKS) && split == 0) {
            factor *= join(total, Denominator(load_float(call.sinks, held_head(row)), 1)).x;
        }
        factors[r] = factor * reciprocal(total) * dropout_scale() * inverse_power(streams[V].scale);
        if (owns_rows() && is_held(row))
            store_lse(result, sequence.queries.entry, held_head(row) + heads_on,
                      sequence.queries.first + held_token(row), logarithm(total));
    }
    barrier();
    scale_sums(V, factors);
    store(V, result.o, heads_on, is_part ? F32 : RESULT_TYPE_V, is_part);
}

void fetch_first_stages(Walk walk, uint first) {
    look_up_pages(streams[QK].tokens, first, walk.reached);
    UNROLLED (stage, PREFETCH) fetch_stage(stage, walk, first);
}

// Finding the largest key and value would read them twice, and decode is bound by that. So their
// scales come from a sample, with room for values 32 times as large. A workgroup that meets a
// larger one finds the true magnitudes and starts again.
const int SAMPLE_EXPONENT = 10;

void scale_streams(uvec2 magnitudes, int exponent) {
    UNROLLED (side, SIDES)
        streams[side].scale = scale_between(exponent_of_magnitude(magnitudes[side]), exponent);
}

// An infinite value shows in the sums, but an infinite key may only have made its weight zero.
bool operands_overflowed() {
    bool in_sums = sums_overflowed(V, TILE_ROWS, FRAGMENTS_V);
    return workgroup_any(in_sums || !is_finite_pair(committed_witness));
}

void hold_queries(Walk walk) {
    fetch_rows(QK, call.q);
    if (SCALED) {
        uvec2 sampled = sample_streams(streams, walk.reached);
        uvec3 magnitudes = workgroup_max(uvec3(sampled, held_magnitude(QK)));
        scale_streams(magnitudes.xy, SAMPLE_EXPONENT);
        query_scale = scale_between(exponent_of_magnitude(magnitudes.z), TOP_EXPONENT);
    }
    float scales[STACK];
    UNROLLED (layer, STACK) scales[layer] = query_scale;
    // Unmodified scores stay dot products, and the softmax applies the scale. That must be positive
    // for the largest dot to be the largest score, so its sign goes into Q.
    commit_held(QK, scales, MODIFIED ? 1 : sign(launch.scale));
}

void attend_from(Walk walk, uint first) {
    dot_unit = launch.scale * (inverse_power(query_scale) * inverse_power(streams[QK].scale));
    UNROLLED (r, LANE_ROWS) rows[r] = softmax_start(MODIFIED ? 1 : abs(dot_unit));
    subtracts = true;
    clear_sums(V);
    barrier();
    while (is_walking(walk, first)) {
        uint next = step_after(walk, first);
        attend(walk, first, next);
        first = next;
    }
}

void main() {
    Work work = this_work();
    work.tile += launch.first_row / TILE_ROWS;
    if (!open_block(work.batch, work.head, work.tile)) return;
    streams[QK] = Stream(streamed_tokens(call.k), 1);
    streams[V] = Stream(streamed_tokens(call.v), 1);
    Walk walk = summarised_walk(work.tile);
    take_share(walk, work.split, launch.splits);
    uint first = first_step(walk);
    if (is_walking(walk, first)) fetch_first_stages(walk, first);
    hold_queries(walk);

    for (bool is_guess = true;; is_guess = false) {
        attend_from(walk, first);
        if (!SCALED) break;
        if (!is_guess || !operands_overflowed()) break;
        uvec2 scanned = scan_streams(streams, walk.reached);
        scale_streams(workgroup_max(uvec3(scanned, 0)).xy, TOP_EXPONENT);
        fetch_first_stages(walk, first);
    }
    finish(work.split);
}
