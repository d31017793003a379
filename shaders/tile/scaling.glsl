// A SCALED kernel takes bf16 or fp32 rows to fp16 matrices. Each row has an exponent of its own:
//
//   value = operand 2^exponent
//
// An ordinary row, whose largest element is well within fp16's range, has the exponent 0. The first
// run assumes that of every row, and only watches for one that is not. A careful run measures each.
// No row's exponent depends on another row, which may be hidden.
//
// Gradients are seldom in range. Held dO is always measured, and the rows of streamed dO are
// ordinary if they are in range after the stream's exponent.
#ifndef SCALING_GLSL
#define SCALING_GLSL

#extension GL_KHR_memory_scope_semantics : require

#include "memory/exponents.glsl"
#include "tile/care.glsl"
#include "tile/fetch.glsl"

// The exponents of an ordinary row's largest element. Other rows are taken to the highest, which
// leaves room to round up. Without denormals, the small elements of a row need all the room below.
const int HIGHEST_ORDINARY = 14, LOWEST_ORDINARY = FLUSHES ? HIGHEST_ORDINARY : -13;

int stream_exponents[SIDES] = {0, 0};

bool is_scaled(uint type) {
    return SCALED && type != F16;
}

bool is_gradient(uint side, bool is_held) {
    return side == V && is_held != HOLDS_KEYS;
}

// A row that is not ordinary has a part that is too large, or else all its parts are too small.
// `magnitude` is that of a part's largest element, or up to 8 times as much.
void watch(float magnitude) {
    const uint least = (LOWEST_ORDINARY + 3 + 127) << 23, end = (HIGHEST_ORDINARY + 128) << 23;
    need_care_if(floatBitsToUint(magnitude) - least >= end - least && magnitude != 0);
}

// ---- The table of exponents, in shared memory: the tile's rows, and then the step's ----

const uint TABLE_ROWS = TILE_ROWS + STEP;
#define TABLE(side, row) WORD_IN_CELLS(EXPONENTS_AT *QUAD_CELLS, (side) * TABLE_ROWS + (row))

void clear_exponents(uint side, uint first, uint count) {
    for (uint row = gl_LocalInvocationIndex; row < count; row += THREADS)
        TABLE(side, first + row) = 0;
}

// Enters one part of a row. Larger parts never have smaller exponents, so the maximum is the row's.
void enter_exponent(uint side, uint row, float magnitude, int ordinary, bool may_be_ordinary) {
    int exponent = exponent_of(magnitude) - HIGHEST_ORDINARY;
    bool in_range =
        ordinary + LOWEST_ORDINARY - HIGHEST_ORDINARY <= exponent && exponent <= ordinary;
    if (may_be_ordinary && in_range) exponent = ordinary;
    atomicMax(TABLE(side, row), uint(max(exponent - LEAST_EXPONENT, 0)), gl_ScopeWorkgroup,
              gl_StorageSemanticsNone, gl_SemanticsRelaxed);
}

int held_exponent(uint side, uint row) {
    return is_scaled(ON(side, HELD_TYPE)) ? int(TABLE(side, row)) + LEAST_EXPONENT : 0;
}

// Only in a careful run. Rows count from the step's first.
int streamed_exponent(uint side, uint row) {
    if (!is_scaled(ON(side, STREAMED_TYPE))) return 0;
    return int(TABLE(side, TILE_ROWS + row)) + LEAST_EXPONENT;
}

// From the magnitudes of this lane's parts of the held rows.
void find_held_exponents(uint side, const PerLayer magnitudes) {
    if (!is_scaled(ON(side, HELD_TYPE))) return;
    clear_exponents(side, 0, TILE_ROWS);
    barrier();
    UNROLLED (layer, STACK) {
        enter_exponent(side, transfer_row(layer), magnitudes[layer], 0, !is_gradient(side, true));
        if (!is_gradient(side, true)) watch(magnitudes[layer]);
    }
    barrier();
}

// Reads the rows on its own, since a step may be staged in pieces.
void enter_streamed_exponents(uint side, uint first, Range valid) {
    if (!is_scaled(ON(side, STREAMED_TYPE))) return;
    uint chunks = CEIL_DIV(ON(side, WIDTH), CHUNK), type = ON(side, STREAMED_TYPE);
    [[dont_unroll]] for (uint i = gl_LocalInvocationIndex; i < STEP * chunks; i += THREADS) {
        uint row = i / chunks;
        if (!covers(valid, first + row, 1)) continue;
        Address address = token_address(streams[side], first + row);
        Octet values =
            decode(load_chunk(address, i % chunks, ON(side, WIDTH), type, ALIGNED), type);
        enter_exponent(side, TILE_ROWS + row, magnitude_of(values), stream_exponents[side], true);
    }
}

// Comes before the first commit of the step from token `first` on.
void find_streamed_exponents(uint first, Range valid) {
    if (!SCALED) return;
    if (!is_careful()) return;
    barrier();
    clear_exponents(QK, TILE_ROWS, STEP);
    clear_exponents(V, TILE_ROWS, STEP);
    barrier();
    enter_streamed_exponents(QK, first, valid);
    enter_streamed_exponents(V, first, valid);
    barrier();
}

// ---- Chunks as the products take them ----

// Whether any input differs in type from the operands. An unused side has type 0.
#define DIFFERS(type) (type * (type ^ OPERAND_TYPE))
const uint DIFFERENCES = DIFFERS(HELD_TYPE_QK) + DIFFERS(HELD_TYPE_V) + DIFFERS(STREAMED_TYPE_QK) +
                         DIFFERS(STREAMED_TYPE_V);
const bool CONVERTS = DIFFERENCES != 0;

Chunk held_operand(uint side, Chunk chunk, uint row) {
    if (!CONVERTS) return chunk;
    if (ON(side, HELD_TYPE) == OPERAND_TYPE) return chunk;
    Octet values = decode(chunk, ON(side, HELD_TYPE));
    if (SCALED) values *= power_of_two(-held_exponent(side, row));
    return encode(values, OPERAND_TYPE);
}

Chunk streamed_operand(uint side, Chunk chunk, uint row, bool carefully) {
    if (!CONVERTS) return chunk;
    if (ON(side, STREAMED_TYPE) == OPERAND_TYPE) return chunk;
    Octet values = decode(chunk, ON(side, STREAMED_TYPE));
    if (SCALED) {
        if (carefully) {
            values *= power_of_two(-streamed_exponent(side, row % STEP));
        } else if (is_gradient(side, false)) {
            values *= power_of_two(-stream_exponents[side]);
        } else {
            vec4 sums = abs(values[0]) + abs(values[1]); // Faster on NVIDIA than a maximum.
            watch((sums.x + sums.y) + (sums.z + sums.w));
        }
    }
    return encode(values, OPERAND_TYPE);
}

// Makes the dots of a strip on the QK side those of the values, rather than of the operands.
void unscale_dots(inout Scores dots, uint strip) {
    if (!SCALED) return;
    if (!is_careful()) return;
    UNROLLED (x, LANE_SCORES) {
        dots[x] *= power_of_two(held_exponent(QK, lane_row(row_of(x))) +
                                streamed_exponent(QK, strip + column_of(x)));
    }
}

#endif
