// Weights on their way to fp16 matrices. In a careful run they take in the exponents of the rows
// that they weigh, and so can have any size. Each held row therefore has a level, the exponent of
// its largest weight so far. Its weights and sums are scaled to put that level at the top of fp16.
#ifndef RANGING_GLSL
#define RANGING_GLSL

#include "tile/products.glsl"

const bool RANGES = OPERAND_TYPE == F16 && CARE != VKA_CARE_NEVER;
const int TOP_LEVEL = 15, NO_LEVEL = -1000;

int levels[SIDES][LANE_ROWS];

// The first run has every row at TOP_LEVEL. To give the same bits, a careful run counts the weight
// of an ordinary row as at least that. This is off where weights may be far too small for it.
bool keeps_top_level = !FLUSHES;

// Of the weights that are not scaled, only dS can overflow.
bool ranges(uint side) {
    return RANGES && (side == QK || SCALED || FLUSHES);
}

void start_sums(uint side) {
    clear_sums(side);
    UNROLLED (r, LANE_ROWS) levels[side][r] = ranges(side) && is_careful() ? NO_LEVEL : TOP_LEVEL;
}

int level_of(float weight, int excess) {
    const uint half_place = 1u << 12; // Of fp16: the weight may round up to the next power of two.
    int level = exponent_of(uintBitsToFloat(floatBitsToUint(abs(weight)) + half_place));
    if (excess == 0 && keeps_top_level) level = max(level, TOP_LEVEL);
    return weight == 0 ? NO_LEVEL : level + excess;
}

void fit_weights(uint side, inout Scores values, uint strip) {
    int excesses[LANE_SCORES], highest[LANE_ROWS];
    UNROLLED (r, LANE_ROWS) {
        // Earlier weights count as much less as their sums are about to shrink.
        float shrink = rescales[side].factors[r];
        highest[r] = shrink == 0 ? NO_LEVEL : levels[side][r] + exponent_of(shrink);
    }
    UNROLLED (x, LANE_SCORES) {
        excesses[x] = streamed_exponent(side, strip + column_of(x)) - stream_exponents[side];
        highest[row_of(x)] = max(highest[row_of(x)], level_of(values[x], excesses[x]));
    }
    UNROLLED (r, LANE_ROWS) {
        int level = int(row_max(float(highest[r])));
        rescales[side].factors[r] *= power_of_two(levels[side][r] - level);
        levels[side][r] = level;
    }
    rescales[side].is_due = true;
    UNROLLED (x, LANE_SCORES)
        values[x] *= power_of_two(TOP_LEVEL - levels[side][row_of(x)] + excesses[x]);
}

// Makes `values` the weights that add_sums gives the rows of the strip at the step's row `strip`.
void set_weights(uint side, Scores values, uint strip) {
    if (RANGES) {
        if (ranges(side) && !routine && is_careful()) fit_weights(side, values, strip);
    }
    narrow_to_weights(side, values);
}

// Undoes the scaling of the sums, and multiplies each row by factor 2^exponent.
void finish_sums(uint side, PerRow factors, const int exponents[LANE_ROWS]) {
    PerRow rest;
    UNROLLED (r, LANE_ROWS) {
        int exponent = exponents[r] + levels[side][r] - TOP_LEVEL + stream_exponents[side];
        // One factor could leave fp32's range, where its product with a sum would not.
        int first = SCALED || FLUSHES ? exponent / 2 : exponent;
        factors[r] *= power_of_two(first);
        rest[r] = power_of_two(exponent - first);
    }
    scale_sums(side, factors);
    if (SCALED || FLUSHES) scale_sums(side, rest);
}

// A weight that is not finite spoils its whole row of the sums, so one fragment tells. Only the
// tile's first `rows` count.
void watch_sums(uint side, uint rows) {
    if (CARE != VKA_CARE_ON_RETRY) return;
    UNROLLED (layer, STACK) {
        Octet values = elements_of(sums[side][0][layer]);
        UNROLLED (e, ELEMENTS) {
            bool counts = lane_row(layer * OWN_ROWS + element_row(e)) < rows;
            need_care_if(counts && exponent_of(AT(values, e)) > MOST_EXPONENT);
        }
    }
}

#endif
