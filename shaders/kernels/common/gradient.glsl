// The gradient of a strip's scores, whichever of queries and keys are held:
//
//   P = e^(Q K^T - LSE)      dP = dO V^T      dS = P (dP - delta)
#ifndef GRADIENT_GLSL
#define GRADIENT_GLSL

#include "attention/denominator.glsl"
#include "kernels/common/scales.glsl"
#include "kernels/common/walk.glsl"
#include "tile/exchange.glsl"

const uint HELD_SUBJECT_QK = HOLDS_KEYS ? VKA_SUBJECT_K : VKA_SUBJECT_Q;
const uint HELD_SUBJECT_V = HOLDS_KEYS ? VKA_SUBJECT_V : VKA_SUBJECT_O;
const uint STREAMED_SUBJECT_QK = HOLDS_KEYS ? VKA_SUBJECT_Q : VKA_SUBJECT_K;
const uint STREAMED_SUBJECT_V = HOLDS_KEYS ? VKA_SUBJECT_O : VKA_SUBJECT_V;

Stream streams[SIDES];

// Turn the dots into scale * Q K^T, and into dP as `delta` is scaled.
float units[SIDES][LANE_ROWS];

// Powers of two that dS is multiplied by. Held keys all have the same gain.
float damping = 1;
float gains[LANE_ROWS];

// Held queries keep their statistics in registers. Streamed ones are staged with their step.
const uint STATISTICS_LOADS = CEIL_DIV(STEP, THREADS);
Statistics held_statistics[LANE_ROWS];
Tokens streamed_statistics;
uvec4 fetched_statistics[STATISTICS_LOADS];
bool subtracts; // Some query of the team has a base.

// Only weights that go into a product are narrowed.
float lead() {
    return SUMS_QK || SUMS_V ? weight_lead() : 0;
}

Statistics prepared(uvec4 stored, uint r) {
    Statistics statistics = unpack_statistics(stored);
    statistics.delta *= damping * gains[r];
    statistics.shift += lead();
    return statistics;
}

uint query_head(uint row) {
    return HOLDS_KEYS ? streamed_head : held_head(row);
}

void find_units() {
    UNROLLED (side, SIDES)
        streams[side].scale = operand_scale(ON(side, STREAMED_SUBJECT), streamed_head);
    UNROLLED (r, LANE_ROWS) {
        uint head = query_head(lane_row(r));
        gains[r] = gradient_scale(head);
        units[QK][r] = launch.scale;
        units[V][r] = dropout_scale() * call.weight_unit * gains[r];
        UNROLLED (side, SIDES) {
            units[side][r] *= inverse_power(operand_scale(ON(side, HELD_SUBJECT), head)) *
                              inverse_power(streams[side].scale);
        }
    }
}

void hold(uint side, vka__view view) {
    float scales[STACK];
    UNROLLED (layer, STACK)
        scales[layer] = operand_scale(ON(side, HELD_SUBJECT), query_head(transfer_row(layer)));
    fetch_rows(side, view);
    commit_held(side, scales, 1);
}

void hold_both_sides() {
    find_units();
    hold(QK, HOLDS_KEYS ? call.k : call.q);
    if (DOTS_V) hold(V, HOLDS_KEYS ? call.v : call.d_o);
    if (HOLDS_KEYS) return;
    bool has_base = false;
    UNROLLED (r, LANE_ROWS) {
        Address row = held_address(call.statistics, lane_row(r), 0);
        held_statistics[r] = NO_WEIGHTS;
        if (row != NOWHERE) held_statistics[r] = prepared(Quads(row).at[0], r);
        has_base = held_statistics[r].base != 0 ? true : has_base;
    }
    subtracts = team_any(has_base);
}

void damp_gradients(float factor) {
    damping *= factor;
    UNROLLED (r, LANE_ROWS) {
        units[V][r] *= factor;
        if (!HOLDS_KEYS) held_statistics[r].delta *= factor;
    }
}

void open_streams(uint head) {
    streamed_head = head;
    streams[QK].tokens = streamed_tokens(HOLDS_KEYS ? call.q : call.k);
    streams[V].tokens = streamed_tokens(HOLDS_KEYS ? call.d_o : call.v);
    streamed_statistics = tokens_of(call.statistics, sequence.batch, sequence.queries, head, 0);
}

// `sides` says which to stage. The statistics travel with the first piece.
void fetch_piece(uint piece, bvec2 sides, Walk walk, uint first) {
    UNROLLED (side, SIDES)
        if (sides[side]) fetch(side, piece, streams[side], first, walk.reached);
    if (!HOLDS_KEYS || piece != 0) return;
    UNROLLED (i, STATISTICS_LOADS) {
        uint query =
            min(first + i * THREADS + gl_LocalInvocationIndex % STEP, walk.reached.end - 1);
        fetched_statistics[i] = Quads(token_address(streamed_statistics, query)).at[0];
    }
}

void stage_piece(uint piece, bvec2 sides, Walk walk, uint first) {
    if (PREFETCH == 0) fetch_piece(piece, sides, walk, first);
    barrier();
    UNROLLED (side, SIDES)
        if (sides[side]) commit(side, streams[side], side);
    if (HOLDS_KEYS && piece == 0) {
        UNROLLED (i, STATISTICS_LOADS) {
            uint row = i * THREADS + gl_LocalInvocationIndex;
            if (row < STEP)
                pool[STATISTICS_AT + row] = pack_statistics(prepared(fetched_statistics[i], 0));
        }
    }
    barrier();
}

void open_step(Walk walk, uint first) {
    stage_piece(0, bvec2(true), walk, first);
    if (!HOLDS_KEYS || MODIFIED || EXACT) return;
    bool has_base = false;
    UNROLLED (i, CEIL_DIV(STEP, TEAM_SIZE)) {
        uint row = (i * TEAM_SIZE + team_lane()) % STEP;
        has_base = unpack_statistics(pool[STATISTICS_AT + row]).base != 0 ? true : has_base;
    }
    subtracts = team_any(has_base);
}

Statistics statistics_at(uint x, uint strip) {
    if (HOLDS_KEYS) return unpack_statistics(pool[STATISTICS_AT + strip + column_of(x)]);
    return held_statistics[row_of(x)];
}

void take_dots(Walk walk, uint first, uint strip) {
    UNROLLED (side, SIDES) clear_dots(side);
    UNROLLED (piece, PIECES) {
        if (PIECES > 1) {
            if (piece > 0) stage_piece(piece, bvec2(true, DOTS_V), walk, first);
        }
        UNROLLED (side, SIDES)
            if (ON(side, DOTS)) add_dots(side, piece, side, strip);
    }
    UNROLLED (side, SIDES)
        if (ON(side, DOTS)) dots_to_scores(side);
    if (SLICES > 1 && STRIP < STEP) barrier();
    publish_scores();
    if (SLICES > 1) barrier();
    gather_scores();
}

// For the strip at row `strip` of the open step, leaves dS in scores[QK], and in scores[V] the
// weights that dropout kept, raised by call.weight_shift. With `through_softcap`, dS is the
// gradient of scale * Q K^T rather than of the finished score.
void differentiate(Walk walk, uint step_first, uint strip, bool through_softcap) {
    take_dots(walk, step_first, strip);
    uint first = step_first + strip;

    float slopes[LANE_SCORES];
    if (MODIFIED || EXACT || subtracts) {
        UNROLLED (x, LANE_SCORES) {
            float score = score_of(sequence, query_of(x, first), key_of(x, first), scores[QK][x],
                                   units[QK][row_of(x)], slopes[x]);
            scores[QK][x] = weight_exponent(statistics_at(x, strip), score, lead());
        }
    } else {
        UNROLLED (x, LANE_SCORES) {
            float rate = units[QK][row_of(x)] * LOG2_E;
            scores[QK][x] = fma(scores[QK][x], rate, statistics_at(x, strip).shift);
        }
    }
    if (hides_any(walk, first)) hide_scores(walk, first);

    UNROLLED (x, LANE_SCORES) {
        float weight = exp2(scores[QK][x]);
        bool kept = true;
        if (DROPOUT) kept = dropout_keeps(query_of(x, first), key_of(x, first));
        float d_weight = kept && DOTS_V ? scores[V][x] : 0;
        float d_score = weight * fma(d_weight, units[V][row_of(x)], -statistics_at(x, strip).delta);
        scores[QK][x] = SOFTCAP && through_softcap ? d_score * slopes[x] : d_score;
        scores[V][x] = kept ? weight : 0;
    }
}

#endif
