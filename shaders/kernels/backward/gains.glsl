// The powers of two that keep P and dS clear of the ends of fp16's range. Each is folded into a
// constant that the loop needs in any case.
#include "attention/score.glsl"
#include "attention/statistics.glsl"
#include "tile/ranging.glsl"

// Weights never pass 1 in backward, so a fixed shift keeps small ones out of fp16's denormals.
const int WEIGHT_SHIFT = OPERAND_TYPE == F16 ? 14 : 0;

// Where a SCALED kernel puts the size that it expects of dS. A larger one costs it a careful run.
const int D_S_EXPONENT = 12;

struct Gains {
    int exponents[LANE_ROWS]; // Each row's dS is raised by this power of two.
    PerRow d_p_units;         // d_p_unit, for ordinary streamed rows.
} gains;

int gain_for(float d_s_size) {
    if (!SCALED || !SUMS_QK) return 0;
    return D_S_EXPONENT - clamp(exponent_of(d_s_size), -120, 120);
}

// What turns the dots on the V side into dP, scaled as prepared() scales D.
float d_p_unit(uint r, int streamed_exponent) {
    int exponent = gains.exponents[r] - WEIGHT_SHIFT;
    if (SCALED) exponent += held_exponent(V, lane_row(r)) + streamed_exponent;
    return dropout_scale() * power_of_two(exponent);
}

// Comes after the V side is held.
void set_gain(uint r, int exponent) {
    gains.exponents[r] = exponent;
    if (DOTS_V) gains.d_p_units[r] = d_p_unit(r, stream_exponents[V]);
}

// Only weights that go into a product are narrowed.
float lead() {
    return SUMS_QK || SUMS_V ? weight_lead() : 0;
}

// A query's statistics for P 2^WEIGHT_SHIFT, and for the dS of held row `r`.
Statistics prepared(Statistics query, uint r) {
    query.shift += WEIGHT_SHIFT + lead();
    query.D *= power_of_two(gains.exponents[r] - WEIGHT_SHIFT);
    return query;
}

// ---- Taking the gains out of the sums ----

void finish_score_sums() {
    PerRow factors;
    int exponents[LANE_ROWS];
    UNROLLED (r, LANE_ROWS) {
        factors[r] = launch.scale;
        exponents[r] = -gains.exponents[r];
    }
    finish_sums(QK, factors, exponents);
}

void finish_weight_sums() {
    PerRow factors;
    int exponents[LANE_ROWS];
    UNROLLED (r, LANE_ROWS) {
        factors[r] = dropout_scale();
        exponents[r] = -WEIGHT_SHIFT;
    }
    finish_sums(V, factors, exponents);
}
