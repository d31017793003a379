// The steps of backward's loops, whichever of queries and keys are held. A kernel includes
// held_statistics.glsl or streamed_statistics.glsl, which define what is only declared here.
#include "block/scores.glsl"
#include "kernels/backward/gains.glsl"

Scores dP, dS;

// Of the query in score `x`, as prepared() leaves them.
Statistics statistics_at(uint x, Strip strip);
// Whether any query of the team's strip has a base.
bool any_base;
// These two go with a step's first piece.
void fetch_statistics(uint first);
void commit_statistics();
void look_for_bases();

// ---- Staging ----

// `sides` says which to stage. Each has a buffer of its own.
void fetch_piece(uint piece, bvec2 sides, uint first) {
    if (piece == 0) fetch_statistics(first);
    UNROLLED (side, SIDES)
        if (sides[side]) fetch(side, piece, first, walk.reached);
}

void stage_piece(uint piece, bvec2 sides, uint first) {
    if (PREFETCH == 0) fetch_piece(piece, sides, first);
    barrier();
    UNROLLED (side, SIDES)
        if (sides[side]) commit(side, side);
    if (piece == 0) commit_statistics();
    barrier();
}

void fetch_first_step() {
    if (PREFETCH == 0) return;
    if (is_reached(walk.first)) fetch_piece(0, bvec2(true), walk.first);
}

void open_step(Step step) {
    find_streamed_exponents(step.first, walk.reached);
    stage_piece(0, bvec2(true), step.first);
    if (!MODIFIED && !EXACT) look_for_bases();
    if (PREFETCH != 0) fetch_piece(0, bvec2(true), step.next);
}

// ---- The mathematics ----

void compute_scores(Strip strip) {
    fetch_bias(strip);
    UNROLLED (side, SIDES) clear_dots(side);
    UNROLLED (piece, PIECES) {
        if (PIECES > 1) {
            if (piece > 0) stage_piece(piece, bvec2(true, DOTS_V), strip.first);
        }
        add_dots(QK, piece, QK, strip.row);
        if (DOTS_V) add_dots(V, piece, V, strip.row);
    }
    if (TEAMS_ACROSS > 1 && STRIP < STEP) barrier();
    publish_dots(QK, S);
    if (DOTS_V) publish_dots(V, dP);
    if (TEAMS_ACROSS > 1) barrier();
    add_published_dots();
    gather_dots(QK, S);
    if (DOTS_V) gather_dots(V, dP);
    finish_scores(strip);
}

bool is_routine(Strip strip) {
    return (MODIFIED || EXACT || !any_base) && is_plain(strip);
}

float routine_exponent(Statistics query, float score) {
    return fma(score, score_rate, query.shift);
}

// A query with no base gets the same bits as from routine_exponent, whatever its neighbours have.
float any_exponent(Statistics query, float score) {
    precise float logit = score * score_unit;
    float exponent = exact_exponent(query, logit, WEIGHT_SHIFT + lead());
    if (!MODIFIED && !EXACT) exponent = query.base == 0 ? routine_exponent(query, score) : exponent;
    // An INERT query may have an infinite score.
    return DOTS_MAY_OVERFLOW && query.shift == -INFINITY ? -INFINITY : exponent;
}

void recover_weights(Strip strip) {
    Scores exponents;
    if (MODIFIED || EXACT || !routine) {
        UNROLLED (x, LANE_SCORES) exponents[x] = any_exponent(statistics_at(x, strip), S[x]);
    } else {
        UNROLLED (x, LANE_SCORES) exponents[x] = routine_exponent(statistics_at(x, strip), S[x]);
    }
    UNROLLED (x, LANE_SCORES) P[x] = exp2(exponents[x]);
}

// With sums, dS is the gradient of scale Q K^T. Without, it is the bias's, which is not capped.
float score_gradient(uint x, Strip strip, float d_p_unit) {
    float d_p = is_kept(x, strip) ? dP[x] : 0;
    float d_s = P[x] * fma(d_p, d_p_unit, -statistics_at(x, strip).D);
    return SOFTCAP && SUMS_QK ? d_s * softcap_slopes[x] : d_s;
}

// Leaves in P only the weights that dropout kept.
void differentiate_softmax(Strip strip) {
    if (DOTS_V) {
        if (!routine && is_careful()) {
            // A hidden value may have made dP infinite.
            UNROLLED (x, LANE_SCORES) {
                int exponent = streamed_exponent(V, strip.row + column_of(x));
                dS[x] = P[x] == 0 ? 0 : score_gradient(x, strip, d_p_unit(row_of(x), exponent));
            }
        } else {
            UNROLLED (x, LANE_SCORES) dS[x] = score_gradient(x, strip, gains.d_p_units[row_of(x)]);
        }
    }
    if (DROPOUT)
        UNROLLED (x, LANE_SCORES) P[x] = is_kept(x, strip) ? P[x] : 0;
}

void accumulate_gradients(Strip strip) {
    UNROLLED (side, SIDES) forget_rescale(side);
    if (SUMS_QK) set_weights(QK, dS, strip.row);
    if (SUMS_V) set_weights(V, P, strip.row);
    // The dots left the last piece staged.
    UNROLLED (i, PIECES) {
        uint piece = PIECES - 1 - i;
        if (PIECES > 1) {
            if (i > 0 || !DOTS_V) stage_piece(piece, bvec2(SUMS_QK, SUMS_V), strip.first);
        }
        if (SUMS_QK) add_sums(QK, piece, QK, strip.row);
        if (SUMS_V) add_sums(V, piece, V, strip.row);
    }
}

// ---- After the steps ----

// From fp16 operands dS can reach 2^43, although it hardly ever leaves fp16's range.
void close_sums() {
    barrier();
    watch_sums(SUMS_QK ? QK : V, held_rows());
}
