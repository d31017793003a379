// P and dS on their way to fp16 matrices. In a careful run these weights take in the exponents of
// the rows that they multiply, and so can have any size. Each held row therefore has a level, the
// exponent of its largest weight so far. Its weights and its accumulator are scaled to put that
// level at the top of fp16.
//
// The first run has every row at TOP_LEVEL. To give the same bits, a retry pins a row there, until
// the row has a weight on a streamed row that is not ordinary.

const bool HAS_LEVELS = OUTPUT_OPERAND_TYPE == F16 && CARE != VKA_CARE_NEVER;
const int TOP_LEVEL = 15, NO_LEVEL = -1000;
const int LOWEST_WEIGHT = -100; // Any lower, and no one factor could raise it to the top.

// Of the weights that are not scaled, only dS can overflow.
bool has_levels(uint side) {
    return HAS_LEVELS && (side == QK || SCALED || FLUSHES);
}

void reset_levels(inout Care care) {
    if (!HAS_LEVELS) return;
    bool is_pinned = CARE == VKA_CARE_ON_RETRY && !care.skips_first_run;
    UNROLLED (side, SIDES)
        UNROLLED (r, LANE_ROWS)
            care.levels[side][r] = Level(NO_LEVEL, is_pinned ? TOP_LEVEL : NO_LEVEL);
}

int exponent_of(Level level) {
    return max(level.highest, level.floor);
}

int exponent_in_f16(float weight) {
    const uint half_place = 1u << 12; // The weight may round up to the next power of two.
    int exponent = exponent_of(uintBitsToFloat(floatBitsToUint(abs(weight)) + half_place));
    return weight == 0 ? NO_LEVEL : max(exponent, LOWEST_WEIGHT);
}

void fit_weights(inout PerScore weights, inout Rescale alpha, inout Care care, uint side,
                 uint strip) {
    if (!has_levels(side)) return;
    if (!is_careful(care)) return;
    int excesses[LANE_SCORES], highest[LANE_ROWS];
    PerRow unusual;
    UNROLLED (r, LANE_ROWS) {
        // Earlier weights count as much less as the accumulator is about to shrink.
        float shrink = alpha.factors[r];
        highest[r] =
            shrink == 0 ? NO_LEVEL : care.levels[SLOT(side)][r].highest + exponent_of(shrink);
        unusual[r] = 0;
    }
    UNROLLED (x, LANE_SCORES) {
        uint r = row_of(x);
        int exponent = streamed_exponent(care, side, strip + column_of(x), true);
        excesses[x] = exponent - ordinary_exponent(care, side);
        highest[r] = max(highest[r], exponent_in_f16(weights[x]) + excesses[x]);
        bool is_ordinary = excesses[x] == 0 || exponent == EXPONENT_OF_ZEROS;
        unusual[r] = max(unusual[r], is_ordinary ? 0 : abs(weights[x]));
    }
    UNROLLED (r, LANE_ROWS) {
        Level before = care.levels[SLOT(side)][r];
        bool meets_unusual = SCALED && row_max(unusual[r]) != 0;
        Level after =
            Level(int(row_max(float(highest[r]))), meets_unusual ? NO_LEVEL : before.floor);
        alpha.factors[r] *= power_of_two(exponent_of(before) - exponent_of(after));
        care.levels[SLOT(side)][r] = after;
    }
    alpha.is_due = true;
    UNROLLED (x, LANE_SCORES) {
        int level = exponent_of(care.levels[SLOT(side)][row_of(x)]);
        weights[x] *= power_of_two(TOP_LEVEL - level + excesses[x]);
    }
}

int output_exponent(Care care, uint side, uint r) {
    int level = has_levels(side) ? exponent_of(care.levels[SLOT(side)][r]) : TOP_LEVEL;
    return level - TOP_LEVEL + ordinary_exponent(care, side);
}

// A weight that is not finite spoils its whole row of the accumulator, so one fragment tells. So
// does a scaled dO, through dP. Where dV is summed without dP, it spoils only its own column.
const uint WATCHED_FRAGMENTS = SCALED ? (DOTS_V ? 1u : FRAGMENTS_V) : 1u;

void watch_accumulator(inout Care care, Accumulator sums, uint side, uint rows) {
    if (CARE != VKA_CARE_ON_RETRY) return;
    UNROLLED (layer, STACK)
        UNROLLED (f, WATCHED_FRAGMENTS) {
            Octet values = elements_of(sums.at[side][f][layer]);
            UNROLLED (e, ELEMENTS) {
                bool counts = lane_row(layer * OWN_ROWS + element_row(e)) < rows;
                need_care_if(care, counts && exponent_of(AT(values, e)) > MOST_EXPONENT);
            }
        }
}
