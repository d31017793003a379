// What both passes do to a strip's scores and weights.
#ifndef SCORES_GLSL
#define SCORES_GLSL

#include "workgroup/mask_program.glsl"

// Most steps of a mask that comes as a bias are zero. This gives them an arm with no copies in it.
const bool FORKS_BIAS = JOINS_COPY && BIASED && !SOFTCAP && !SCORE_PROGRAM && !IS_BACKWARD;

void apply_score_mod(inout Scores S, Tile tile) {
    uint first = this_strip(tile).first;
    UNROLLED (x, LANE_SCORES)
        S[x] = score_mod(S[x].value, query_of(tile, x, first), key_of(tile, x, first));
}

void unscale(inout Scores S, Tile tile, Care care) {
    if (!SCALED) return;
    if (!has_scaled_dots(care)) return;
    UNROLLED (x, LANE_SCORES) S[x].value *= dot_unit(care, x, tile.walk.strip);
}

// S = score_mod(scale dots) + bias. Scores that are not MODIFIED stay dots, so that a routine strip
// does nothing to them; the others owe them unscale_unmodified.
void make_scores(out Scores S, PerScore dots, Bias bias, Tile tile, Care care) {
    UNROLLED (x, LANE_SCORES) S[x] = Score(dots[x], 1);
    if (!MODIFIED) return;
    if (FORKS_BIAS && !needs_bias(this_strip(tile)) && !has_scaled_dots(care)) {
        apply_score_mod(S, tile);
        return;
    }
    unscale(S, tile, care);
    apply_score_mod(S, tile);
    add_bias(S, bias, tile);
}

void unscale_unmodified(inout Scores S, Tile tile, Care care) {
    if (!MODIFIED) unscale(S, tile, care);
}

// Keeps a score that has overflowed from giving NaN. Such a strip is never routine.
void saturate(inout Scores S) {
    float limit = LARGEST / 4 / max(score_unit, 1);
    UNROLLED (x, LANE_SCORES) S[x].value = S[x].value > limit ? limit : S[x].value;
}

// Whether the strip needs neither a mask nor care.
bool is_plain(Tile tile, Care care) {
    return !is_on_border(tile) && !needs_masks(tile) && !is_careful(care) && !has_scaled_dots(care);
}

// values = 0 where dropout drops a weight. What scales the others is applied with other factors.
void drop_out(inout PerScore values, Tile tile) {
    if (!DROPOUT) return;
    uint first = this_strip(tile).first;
    UNROLLED (x, LANE_SCORES)
        values[x] = dropout_keeps(query_of(tile, x, first), key_of(tile, x, first)) ? values[x] : 0;
}

#endif
