// A SCALED kernel takes bf16, fp32 or quantised rows to fp16 matrices. Each row has an exponent of
// its own:
//
//   value = operand 2^exponent
//
// An ordinary row, whose largest element is well within fp16's range, has the exponent 0. The first
// run assumes that of every row, and only watches for one that is not. A careful run measures each.
// No row's exponent depends on another row, which may be hidden.
//
// If only Q is scaled, forward needs no careful run, since it measures Q before the first step.
//
// Gradients are seldom in range. Held dO is always measured, and the rows of streamed dO are
// ordinary if they are in range after the stream's exponent.
#ifndef SCALING_GLSL
#define SCALING_GLSL

#extension GL_KHR_memory_scope_semantics : require

#include "memory/exponents.glsl"
#include "memory/quantised.glsl"
#include "tile/care.glsl"
#include "tile/fetch.glsl"

const uint INPUT_TYPES =
    1u << HELD_TYPE_QK | 1u << HELD_TYPE_V | 1u << STREAMED_TYPE_QK | 1u << STREAMED_TYPE_V;
const bool READS_F32 = (INPUT_TYPES >> F32 & 1) != 0;
const bool QUANTISED_QK = IS_QUANTISED(STREAMED_TYPE_QK),
           QUANTISED_V = IS_QUANTISED(STREAMED_TYPE_V);
const bool QUANTISED = QUANTISED_QK || QUANTISED_V, ALL_QUANTISED = QUANTISED_QK && QUANTISED_V;

// The exponents of an ordinary row's largest element. Other rows are taken to the highest, which
// leaves room to round up. Without denormals, the small elements of a row need all the room below.
const int HIGHEST_ORDINARY = 14, LOWEST_ORDINARY = FLUSHES ? HIGHEST_ORDINARY : -13;

int stream_exponents[SIDES] = {0, 0};
bool has_held_exponents = false; // A row of the team's may not be ordinary. Only without CARE.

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

// A quantised value is a multiple of fp16's least denormal, so it can only be too large.
float magnitude_of(Factors factors, Coding coding) {
    float bound = value_bound(factors, coding);
    return FLUSHES ? bound : max(bound, 1);
}

// ---- The table of exponents, in shared memory: the tile's rows, and then the step's ----

#if defined(HELD_AS_COLUMNS) || defined(IN_PAIRS)
// With a cell for each row, a lane's entries differ by constant offsets and share one register.
#define TABLE(side, row) pool[EXPONENTS_AT * QUAD_CELLS + (row)][side]
#else
const uint TABLE_ROWS = TILE_ROWS + STEP;
#define TABLE(side, row) WORD_IN_CELLS(EXPONENTS_AT, (side) * TABLE_ROWS + (row))
#endif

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
    if (CARE == VKA_CARE_NEVER) {
        has_held_exponents =
            TEAMS_ACROSS == 1 ? team_any(care.is_needed) : workgroup_any(care.is_needed);
    }
}

// Of a chunk of a streamed row, or of a block if it is quantised.
float load_magnitude(uint side, Address row, uint index) {
    uint type = ON(side, STREAMED_TYPE);
    if (QUANTISED) {
        if (ON(side, QUANTISED))
            return magnitude_of(load_factors(row, index, type), coding_of(type));
    }
    if (ALL_QUANTISED) return 0;
    return magnitude_of(decode(load_chunk(row, index, ON(side, WIDTH), type, ALIGNED), type));
}

// Reads the rows on its own, since a step may be staged in pieces.
void enter_streamed_exponents(uint side, uint first, Range valid) {
    if (!is_scaled(ON(side, STREAMED_TYPE))) return;
    uint parts = CEIL_DIV(ON(side, WIDTH), ON(side, QUANTISED) ? BLOCK_COLUMNS : CHUNK);
    [[dont_unroll]] for (uint i = gl_LocalInvocationIndex; i < STEP * parts; i += THREADS) {
        uint row = i / parts;
        if (!covers(valid, first + row, 1)) continue;
        float magnitude =
            load_magnitude(side, token_address(streams[side], first + row), i % parts);
        enter_exponent(side, TILE_ROWS + row, magnitude, stream_exponents[side], true);
    }
}

// Comes before the first commit of the step from token `first` on.
void find_streamed_exponents(uint first, Range valid) {
    if (!SCALED || CARE == VKA_CARE_NEVER) return;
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
const uint CONVERTED_TYPES = ~(1u | 1u << OPERAND_TYPE | QUANTISED_FORMATS);
const bool CONVERTS_HELD = ((1u << HELD_TYPE_QK | 1u << HELD_TYPE_V) & CONVERTED_TYPES) != 0;
const bool CONVERTS_STREAMED =
    ((1u << STREAMED_TYPE_QK | 1u << STREAMED_TYPE_V) & CONVERTED_TYPES) != 0;

Chunk operands_of(Octet values) {
    if (OPERAND_TYPE == BF16 && READS_F32) values = within_bf16(values);
    return encode(values, OPERAND_TYPE);
}

Chunk held_operand(uint side, Chunk chunk, uint row) {
    if (QUANTISED_QK) chunk = in_decoded_order(chunk, HELD_TYPE_QK);
    if (!CONVERTS_HELD) return chunk;
    if (ON(side, HELD_TYPE) == OPERAND_TYPE) return chunk;
    Octet values = decode(chunk, ON(side, HELD_TYPE));
    if (SCALED) values *= power_of_two(-held_exponent(side, row));
    return operands_of(values);
}

Chunk streamed_operand(uint side, Chunk chunk, uint row, bool carefully) {
    if (!CONVERTS_STREAMED) return chunk;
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
    return operands_of(values);
}

// Whether the team's dots on the QK side may need unscale_dots.
bool has_scaled_dots() {
    return SCALED && (CARE == VKA_CARE_NEVER ? has_held_exponents : is_careful());
}

// Makes the dots of a strip on the QK side those of the values, rather than of the operands.
void unscale_dots(inout Scores dots, uint strip) {
    if (!SCALED) return;
    if (!has_scaled_dots()) return;
    UNROLLED (x, LANE_SCORES) {
        dots[x] *= power_of_two(held_exponent(QK, lane_row(row_of(x))) +
                                streamed_exponent(QK, strip + column_of(x)));
    }
}

#endif
