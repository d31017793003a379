// A strip's scores and weights, and what both passes do to them.
#ifndef SCORES_GLSL
#define SCORES_GLSL

#include "block/masks.glsl"
#include "tile/exchange.glsl"

Scores S;              // scale Q K^T + bias, in units of score_unit
Scores P;              // e^S, over a constant of the query
Scores softcap_slopes; // The derivative of S by scale Q K^T.

// Most steps of a mask that comes as a bias are zero. This gives them a way with no copies on it.
const bool FORKS_BIAS = JOINS_COPY && BIASED && !SOFTCAP && !IS_BACKWARD;

void modify_dots(uint first) {
    UNROLLED (x, LANE_SCORES)
        S[x] = score_of(query_of(x, first), key_of(x, first), S[x], softcap_slopes[x]);
}

// Turns the dots Q K^T in S into scores. Unless they are MODIFIED that is nothing but unscaling,
// which only unusual values need, and which mask_border then does off the routine way.
void finish_scores(Strip strip) {
    if (!MODIFIED) return;
    if (FORKS_BIAS && !needs_bias(strip) && !has_scaled_dots()) {
        modify_dots(strip.first);
        return;
    }
    unscale_dots(S, strip.row);
    modify_dots(strip.first);
    add_bias(S, strip);
}

// Whether mask_border has nothing to do, and the strip's weights need no care.
bool is_plain(Strip strip) {
    return covers(walk.interior, strip.first, STRIP) && !needs_masks(strip) && !is_careful() &&
           !has_scaled_dots();
}

// Only strips on the border of the band or of a mask pay for checks.
void mask_border(Strip strip) {
    if (routine) return;
    if (!MODIFIED) unscale_dots(S, strip.row);
    uint first = strip.first;
    if (!covers(walk.interior, first, STRIP)) {
        UNROLLED (x, LANE_SCORES) {
            bool shown = band_shows(block.band, held_token_of(x), first + column_of(x));
            S[x] = shown ? S[x] : -INFINITY;
        }
    }
    if (!needs_masks(strip)) return;
    if (MASKED) apply_mask(S, strip);
    if (BLOCKED) apply_block_mask(S, strip);
}

void mask_border(Step step) {
    mask_border(strip_at(step, 0));
}

bool is_kept(uint x, Strip strip) {
    if (!DROPOUT) return true;
    return dropout_keeps(query_of(x, strip.first), key_of(x, strip.first));
}

#endif
