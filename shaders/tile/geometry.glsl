// How a workgroup's tile is divided among teams, fragments and lanes, on any back end.
//
// A back end supplies three types (HeldFragment, StreamedFragment, SumFragment), their product, the
// way from a chunk to a fragment and back, and access to a sum's ELEMENTS in each lane, which lie
// in OWN_ROWS different rows.
#ifndef GEOMETRY_GLSL
#define GEOMETRY_GLSL

#include "abi/constants.h"
#include "memory/row.glsl"
#include "tile/pool.glsl"

layout(local_size_x_id = 0) in;

// Rows that are summed may be staged in any order, if their weights follow it. Each fragment's rows
// are dealt out into so many piles, one after the other.
const uint DEALT = LOADS_RUNS ? SHARERS : 1;

#if !defined(MATRIX_TYPE)
#include "tile/portable/in_floats.glsl"
#elif defined(IN_PAIRS)
#include "tile/portable/in_pairs.glsl"
#elif defined(THROUGH_SHARED)
#include "tile/matrix/in_shared.glsl"
#else
#include "tile/matrix/in_registers.glsl"
#endif

#ifndef run_offset
#define run_offset(pitch) 0u
#endif

// The two sides; see abi/constants.h.
const uint QK = 0, V = 1, SIDES = 2;
const bool DOTS_QK = !READS_D_S, IS_BACKWARD = SUMS_QK || HOLDS_KEYS;
#define ON(side, name) ((side) == QK ? name##_QK : name##_V)

// Teams down hold different rows. Teams across hold the same rows, and divide their columns.
const uint THREADS = TEAMS_DOWN * TEAMS_ACROSS * TEAM_SIZE;
const uint TILE_ROWS = TEAMS_DOWN * STACK * FRAGMENT_ROWS;
const uint FRAGMENTS = LARGER(FRAGMENTS_QK, FRAGMENTS_V);
const uint PIECE_FRAGMENTS = LARGER(PIECE_FRAGMENTS_QK, PIECE_FRAGMENTS_V);
const uint STRIP_FRAGMENTS = STRIP / FRAGMENT;
const uint FRAGMENT_CHUNKS = FRAGMENT / CHUNK;
const uint CHUNK_CELLS = OPERAND_TYPE == F32 ? 2 : QUAD_CELLS;

// A lane has LANE_SCORES scores of a strip, in LANE_ROWS held rows.
const uint LANE_ROWS = STACK * OWN_ROWS;
const uint LANE_SCORES = STACK * STRIP_FRAGMENTS * ELEMENTS;

uint team_down() {
    return TEAMS_ACROSS == 1 ? team_index() : team_index() % TEAMS_DOWN;
}

uint team_across() {
    return TEAMS_ACROSS == 1 ? 0 : team_index() / TEAMS_DOWN;
}

// Where a team's fragment `f` lies across the head. The teams across take turns, so that a piece is
// one run of columns with some for each of them.
uint head_fragment(uint f) {
    return f * TEAMS_ACROSS + team_across();
}

// Rows count from the tile's first, and columns from the strip's.
uint stack_row(uint layer) {
    return (team_down() * STACK + layer) * FRAGMENT_ROWS;
}

// The row whose chunks this lane moves between memory and a layer of the stack.
uint transfer_row(uint layer) {
    return stack_row(layer) + chunk_row();
}

uint lane_row(uint r) {
    return stack_row(r / OWN_ROWS) + first_lane_row() + own_row_offset(r % OWN_ROWS);
}

#define SCORE_INDEX(layer, n, e) (((layer) * STRIP_FRAGMENTS + (n)) * ELEMENTS + (e))

// Which of the lane's rows score `x` is in.
uint row_of(uint x) {
    return x / (STRIP_FRAGMENTS * ELEMENTS) * OWN_ROWS + element_row(x % ELEMENTS);
}

uint column_of(uint x) {
    uint offset = x / ELEMENTS % STRIP_FRAGMENTS * FRAGMENT + element_column_offset(x % ELEMENTS);
    return first_lane_column() + offset;
}

// The teams across, and lanes that hold copies, compute the same scores. One of them writes.
bool owns_scores() {
    return team_across() == 0 && (ELEMENTS < CHUNK || owns_chunk());
}

bool owns_rows() {
    return owns_scores() && first_lane_column() == 0;
}

// So many lanes share each row of the scores.
const uint ROW_LANES = FRAGMENT * OWN_ROWS / ELEMENTS;

uint lane_in_row() {
    uint column = first_lane_column() & LANE_COLUMN_BITS, index = 0;
    UNROLLED (bit, 4) index |= (column >> bit & 1) << bitCount(LANE_COLUMN_BITS % (1u << bit));
    return index;
}

#define Scores float[LANE_SCORES]
#define PerRow float[LANE_ROWS]
#define PerLayer float[STACK]

#endif
