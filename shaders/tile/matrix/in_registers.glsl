// The `matrix` path: scores stay in the accumulators' own registers, in the layout that the probe
// found. The layout's tables hold one entry in each 4 bits.
#include "tile/matrix/fragment.glsl"

#define ENTRY(table, i) (((table) >> (4 * (i))) & 15)

// The sum of the entries for the bits that are set in this lane's index.
uint lane_part(uint table) {
    uint sum = 0;
    UNROLLED (bit, LANE_BITS) sum |= (team_lane() >> bit & 1) * ENTRY(table, bit);
    return sum;
}

#define element_row(e) ENTRY(ELEMENT_ROWS, e)
#define own_row_offset(r) ENTRY(OWN_ROW_OFFSETS, r)
#define element_column_offset(e) ENTRY(ELEMENT_COLUMNS, e)
#define first_lane_row() lane_origin.x
#define first_lane_column() lane_origin.y
uvec2 lane_origin = uvec2(lane_part(LANE_BIT_ROWS), lane_part(LANE_BIT_COLUMNS));

// The bits of a column that tell the lanes of a row apart.
const uint FOLDED_COLUMNS = LANE_BIT_COLUMNS | LANE_BIT_COLUMNS >> 8u | LANE_BIT_COLUMNS >> 16u;
const uint LANE_COLUMN_BITS = (FOLDED_COLUMNS | FOLDED_COLUMNS >> 4u) & 15;

float row_max(float value) {
    UNROLLED (bit, LANE_BITS) {
        if (ENTRY(LANE_BIT_COLUMNS, bit) != 0) value = max(value, shuffle_xor(value, 1u << bit));
    }
    return value;
}

float row_sum(float value) {
    UNROLLED (bit, LANE_BITS) {
        if (ENTRY(LANE_BIT_COLUMNS, bit) != 0) value += shuffle_xor(value, 1u << bit);
    }
    return value;
}

// With LOADS_RUNS a lane's elements of a streamed operand are a run of one staged row. This is
// where the run starts, in cells from the fragment's start.
#define run_offset(pitch) (LOADS_RUNS ? first_lane_row() * (pitch) + run_start() : 0)
#define run_start() (SHARERS == 1 ? first_lane_column() / (2 * CELL_WORDS) : 0)

#ifdef HELD_AS_COLUMNS
#define RETURN_RUN(Fragment, at)                                                                   \
    if (LOADS_RUNS) {                                                                              \
        Fragment run;                                                                              \
        UNROLLED (i, ELEMENTS * SHARERS / 2) {                                                     \
            OperandPair pair = pair_of_bits(WORD_IN_CELLS(at, i));                                 \
            run[2 * i] = pair.x;                                                                   \
            run[2 * i + 1] = pair.y;                                                               \
        }                                                                                          \
        return run;                                                                                \
    }
#else
#define RETURN_RUN(Fragment, at)
#endif

// For both, `at` includes the run_offset.
StreamedFragment load_streamed(uint at, uint pitch, bool along, uint line) {
    RETURN_RUN(StreamedFragment, at)
    return load_whole(at, pitch, along);
}

HeldFragment load_held(uint at, uint pitch, bool along) {
    RETURN_RUN(HeldFragment, at)
    return load_whole_held(at, pitch, along);
}

Octet elements_of(SumFragment sum) {
    Octet values = Octet(0);
    UNROLLED (e, ELEMENTS) AT(values, e) = sum[e];
    return values;
}

SumFragment sum_from_elements(Octet values) {
    SumFragment sum = zero_sum();
    UNROLLED (e, ELEMENTS) sum[e] = AT(values, e);
    return sum;
}

// This lane's word and that of the lane `mask` away, the lower lane's first.
uvec2 with_partner(uint word, uint mask) {
    uint theirs = subgroup_shuffle_xor(word, mask);
    return (team_lane() & mask) == 0 ? uvec2(word, theirs) : uvec2(theirs, word);
}

// Most layouts give an operand the accumulator's own places. RDNA3 deals a row's results out among
// SHARERS lanes in turn, and wants the whole row in each of them. Where the streamed rows were
// DEALT likewise, each lane's words are passed on whole.
HeldFragment held_from_elements(Octet values) {
    HeldFragment held;
    UNROLLED (pair, ELEMENTS / 2) {
        vec2 two = vec2(AT(values, 2 * pair), AT(values, 2 * pair + 1));
        uvec4 words = uvec4(narrow_weights(two));
        if (SHARERS >= 2) words.xy = with_partner(words.x, FRAGMENT_ROWS);
        if (SHARERS == 4) {
            words.xz = with_partner(words.x, 2 * FRAGMENT_ROWS);
            words.yw = with_partner(words.y, 2 * FRAGMENT_ROWS);
        }
        UNROLLED (sharer, SHARERS) {
            OperandPair narrow = pair_of_bits(words[sharer]);
            uint first = DEALT > 1 ? sharer * ELEMENTS + 2 * pair : 2 * pair * SHARERS + sharer;
            held[first] = narrow.x;
            held[first + SHARERS / DEALT] = narrow.y;
        }
    }
    return held;
}
