// A team's registers on each side, and the two products that every kernel is made of:
//
//   dots = held . streamed^T        sums += weights . streamed
//
// Between the two, the kernel turns the dots into weights in plain fp32. What a kernel never
// touches costs it nothing.
#ifndef PRODUCTS_GLSL
#define PRODUCTS_GLSL

#include "tile/staging.glsl"

HeldFragment held[SIDES][FRAGMENTS][STACK];
SumFragment dots[SIDES][STRIP_FRAGMENTS][STACK];
HeldFragment weights[SIDES][STRIP_FRAGMENTS][STACK];
SumFragment sums[SIDES][FRAGMENTS][STACK];

// What each of the lane's rows of the sums is to be multiplied by, before more is added to it.
struct Rescale {
    bool is_due; // The same in the whole team. If false, every factor is 1.
    PerRow factors;
} rescales[SIDES];

void forget_rescale(uint side) {
    rescales[side].is_due = false;
    UNROLLED (r, LANE_ROWS) rescales[side].factors[r] = 1;
}

void clear_dots(uint side) {
    UNROLLED (n, STRIP_FRAGMENTS)
        UNROLLED (layer, STACK) dots[side][n][layer] = zero_sum();
}

void clear_sums(uint side) {
    UNROLLED (f, FRAGMENTS)
        UNROLLED (layer, STACK) sums[side][f][layer] = zero_sum();
}

// The last piece may be short.
bool is_in_piece(uint side, uint piece, uint i) {
    return i < ON(side, PIECE_FRAGMENTS) &&
           piece * ON(side, PIECE_FRAGMENTS) + i < ON(side, FRAGMENTS);
}

// What this lane adds to the address of every streamed fragment, found before the loop.
uint lane_offset(uint pitch, bool is_transposed) {
    uint fragment = is_transposed ? FRAGMENT * pitch : FRAGMENT_CHUNKS * CHUNK_CELLS;
    return team_across() * fragment + run_offset(pitch);
}
uint lane_offsets[SIDES] = {lane_offset(PITCH_QK, false), lane_offset(PITCH_V, false)};
uint transposed_lane_offset = lane_offset(TRANSPOSED_PITCH, true);

// Where the team's fragment `i` of a piece starts, for the step's rows from `row` on.
uint staged_at(uint side, uint which, uint row, uint i) {
    uint column = i * TEAMS_ACROSS * FRAGMENT_CHUNKS * CHUNK_CELLS;
    return buffer_at(which) + column + (lane_offsets[side] + row * ON(side, PITCH));
}

uint transposed_at(uint side, uint which, uint row, uint i) {
    uint column = i * TEAMS_ACROSS * FRAGMENT * TRANSPOSED_PITCH;
    uint lane = transposed_lane_offset + row / CHUNK * QUAD_CELLS;
    return buffer_at(which) + ON(side, TRANSPOSED_AT) + column + lane;
}

// Both products take the piece in buffer `which`, and the strip that starts at the step's row
// `strip`.
void add_dots(uint side, uint piece, uint which, uint strip) {
    uint pitch = ON(side, PITCH);
    UNROLLED (i, PIECE_FRAGMENTS) {
        if (is_in_piece(side, piece, i)) {
            uint f = piece * ON(side, PIECE_FRAGMENTS) + i, at = staged_at(side, which, strip, i);
            UNROLLED (n, STRIP_FRAGMENTS)
                UNROLLED (line, LINES) {
                    StreamedFragment rows =
                        load_streamed(at + n * FRAGMENT * pitch, pitch, true, line);
                    UNROLLED (layer, STACK) {
                        add_along(dots[side][n][layer], held[side][f][layer], rows, line);
                    }
                }
        }
    }
}

// One fragment of weights times one of streamed rows, into fragment `f` of the sums.
void add_fragment(uint side, uint n, uint f, uint at, uint pitch) {
#ifndef MATRIX_TYPE
    // Adding a fragment's rows up apart keeps long sums within fp32's bound.
    SumFragment earlier[STACK];
    if (EXACT)
        UNROLLED (layer, STACK) {
            earlier[layer] = sums[side][f][layer];
            sums[side][f][layer] = zero_sum();
        }
#endif
    UNROLLED (line, LINES) {
        StreamedFragment rows = load_streamed(at, pitch, TRANSPOSED, line);
        UNROLLED (layer, STACK)
            add_across(sums[side][f][layer], weights[side][n][layer], rows, line);
    }
#ifndef MATRIX_TYPE
    if (EXACT)
        UNROLLED (layer, STACK) sums[side][f][layer] += earlier[layer];
#endif
}

void add_piece(uint side, uint piece, uint which, uint strip) {
    uint pitch = TRANSPOSED ? TRANSPOSED_PITCH : ON(side, PITCH);
    UNROLLED (n, STRIP_FRAGMENTS)
        UNROLLED (i, PIECE_FRAGMENTS) {
            if (is_in_piece(side, piece, i)) {
                uint row = strip + n * FRAGMENT;
                uint at = TRANSPOSED ? transposed_at(side, which, row, i)
                                     : staged_at(side, which, row, i);
                add_fragment(side, n, piece * ON(side, PIECE_FRAGMENTS) + i, at, pitch);
            }
        }
}

void read_dots(uint side, out Scores values) {
    UNROLLED (layer, STACK)
        UNROLLED (n, STRIP_FRAGMENTS) {
            Octet elements = elements_of(dots[side][n][layer]);
            UNROLLED (e, ELEMENTS) values[SCORE_INDEX(layer, n, e)] = AT(elements, e);
        }
}

void narrow_to_weights(uint side, const Scores values) {
    UNROLLED (layer, STACK)
        UNROLLED (n, STRIP_FRAGMENTS) {
            Octet elements = Octet(0);
            UNROLLED (e, ELEMENTS) AT(elements, e) = values[SCORE_INDEX(layer, n, e)];
            weights[side][n][layer] = held_from_elements(elements);
        }
}

#ifdef MATRIX_TYPE
// Takes a strip's weights from the rows in the V side's buffer `which`, whose columns are the
// tile's rows.
void load_weights(uint side, uint which, uint strip) {
    UNROLLED (n, STRIP_FRAGMENTS)
        UNROLLED (layer, STACK) {
            uint row = strip + n * FRAGMENT, pitch = TRANSPOSED ? TRANSPOSED_PITCH : PITCH_V;
            uint at = TRANSPOSED
                          ? stack_row(layer) * pitch + run_offset(pitch) + row / CHUNK * QUAD_CELLS
                          : stack_row(layer) / CHUNK * QUAD_CELLS + row * pitch;
            weights[side][n][layer] = load_held(buffer_at(which) + at, pitch, TRANSPOSED);
        }
}
#endif

// Multiplies each of the lane's rows by its factor, in the fragments from `first` up to `end`.
void scale_fragments(uint side, uint first, uint end, const PerRow factors) {
    UNROLLED (layer, STACK) {
        Octet values = Octet(0);
        UNROLLED (e, ELEMENTS) AT(values, e) = factors[layer * OWN_ROWS + element_row(e)];
        SumFragment factor = sum_from_elements(values);
        UNROLLED (f, FRAGMENTS) {
            if (first <= f && f < min(end, ON(side, FRAGMENTS))) {
                sums[side][f][layer] = multiply_elements(sums[side][f][layer], factor);
            }
        }
    }
}

void scale_sums(uint side, const PerRow factors) {
    scale_fragments(side, 0, FRAGMENTS, factors);
}

// Adds the weighted rows to one piece of the sums, after any rescale that is due.
void add_sums(uint side, uint piece, uint which, uint strip) {
    uint count = ON(side, PIECE_FRAGMENTS);
    bool is_due = rescales[side].is_due;
    FORK(FORKS_PIECES, is_due, {
        if (is_due)
            scale_fragments(side, piece * count, (piece + 1) * count, rescales[side].factors);
        add_piece(side, piece, which, strip);
    })
}

#endif
