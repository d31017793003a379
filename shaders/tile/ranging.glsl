// Weights of unknown size, kept clear of fp16's denormals where a device may flush those. Each held
// row has a power of two that only ever falls, and its sums fall with it.
#ifndef RANGING_GLSL
#define RANGING_GLSL

#include "memory/magnitude.glsl"
#include "tile/products.glsl"

const int FIRST_RANGE = 110;  // Exponents: the factor to start with,
const int RANGE_TARGET = 10;  // where a row's largest weight is put,
const int RANGE_CEILING = 15; // and how far weights may then grow.

float ranges[SIDES][LANE_ROWS];

void start_ranges(uint side) {
    UNROLLED (r, LANE_ROWS) ranges[side][r] = RANGED ? power_of_two(FIRST_RANGE) : 1;
}

bool is_out_of_range(float weight, float range) {
    return weight * range >= power_of_two(RANGE_CEILING);
}

// Multiplies the scores by their row's range. True if the team's sums must now be multiplied by
// `shrinks`.
bool fit_into_range(uint side, out float shrinks[LANE_ROWS]) {
    UNROLLED (r, LANE_ROWS) shrinks[r] = 1;
    if (!RANGED) return false;
    float peaks[LANE_ROWS];
    UNROLLED (r, LANE_ROWS) peaks[r] = 0;
    UNROLLED (x, LANE_SCORES) peaks[row_of(x)] = max(peaks[row_of(x)], abs(scores[side][x]));
    bool overflows = false;
    UNROLLED (r, LANE_ROWS) overflows = is_out_of_range(peaks[r], ranges[side][r]) || overflows;
    bool rescales = team_any(overflows);
    if (rescales) {
        UNROLLED (r, LANE_ROWS) {
            float peak = row_max(peaks[r]), range = ranges[side][r];
            if (is_out_of_range(peak, range))
                range = power_of_two(RANGE_TARGET - exponent_of(peak));
            shrinks[r] = range * inverse_power(ranges[side][r]);
            ranges[side][r] = range;
        }
    }
    UNROLLED (x, LANE_SCORES) scores[side][x] *= ranges[side][row_of(x)];
    return rescales;
}

// Undoes the ranging of the sums, and multiplies each row by its factor.
void finish_ranges(uint side, float factors[LANE_ROWS]) {
    UNROLLED (r, LANE_ROWS) factors[r] *= inverse_power(ranges[side][r]);
    scale_sums(side, factors);
}

#endif
