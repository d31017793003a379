// One workgroup computes, on each side where its constants give it that role:
//
//   dots = held . streamed^T        sums = weights . streamed
#version 460
#include "prelude.glsl"

#include "tile/geometry.glsl"

#include "tile/exchange.glsl"
#include "tile/ranging.glsl"
#include "tile/transfer.glsl"

#include "jobs.h"
#include "matrices.glsl"

layout(buffer_reference, std430, buffer_reference_align = 16) readonly buffer Job {
    products_job fields;
};
#define job (Job(launch.parameters).fields)

// A test of the constant itself lets compilers drop the statement before they inline it.
#define ON_SIDE_WITH(role, name, statement)                                                        \
    if (role##_##name) {                                                                           \
        const uint side = name;                                                                    \
        statement;                                                                                 \
    }
#define ON_SIDES_WITH(role, statement)                                                             \
    ON_SIDE_WITH(role, QK, statement) ON_SIDE_WITH(role, V, statement)

void find_rows(vka__view matrix, out Address rows[STACK]) {
    UNROLLED (layer, STACK) {
        uint row = transfer_row(layer);
        rows[layer] = row < job.rows ? row_in(matrix, row) : NOWHERE;
    }
}

// Rows past the last repeat it.
float at_lane_row(vka__view matrix, uint r, uint column) {
    return element_of(matrix, min(lane_row(r), job.rows - 1), column);
}

void read_weights(uint side, uint first, uint strip) {
    forget_rescale(side);
    if (first == STEP && strip == 0) {
        rescales[side].is_due = true;
        ROLLED (r, LANE_ROWS)
            rescales[side].factors[r] = at_lane_row(job.adjustments, r, ADJUST_RESCALE);
    }
    Scores values;
    ROLLED (x, LANE_SCORES)
        values[x] = at_lane_row(job.weights[side], row_of(x), first + strip + column_of(x));
    set_weights(side, values, strip);
}

// The dots of the V side stay those of the operands, until their user scales them.
float unit_on_v(uint x, uint strip) {
    int streamed = is_careful() ? streamed_exponent(V, strip + column_of(x)) : 0;
    return power_of_two(held_exponent(V, lane_row(row_of(x))) + streamed);
}

void store_dots(uint side, Scores values, uint first, uint strip) {
    gather_dots(side, values);
    if (side == QK) unscale_dots(values, strip);
    ROLLED (x, LANE_SCORES) {
        uint row = lane_row(row_of(x));
        float value = side == QK ? values[x] : values[x] * unit_on_v(x, strip);
        if (owns_scores() && row < job.rows)
            store_float(row_in(job.dots[side], row), first + strip + column_of(x), value);
    }
}

void multiply_strip(uint first, uint strip, Range valid) {
    ON_SIDES_WITH(DOTS, clear_dots(side))
    ON_SIDES_WITH(SUMS, read_weights(side, first, strip))
    UNROLLED (piece, PIECES) {
        barrier();
        UNROLLED (side, SIDES) {
            fetch(side, piece, first, valid);
            commit(side, side);
        }
        barrier();
        ON_SIDES_WITH(DOTS, add_dots(side, piece, side, strip))
        ON_SIDES_WITH(SUMS, add_sums(side, piece, side, strip))
    }
    Scores values[SIDES];
    ON_SIDES_WITH(DOTS, publish_dots(side, values[side]))
    barrier();
    add_published_dots();
    ON_SIDES_WITH(DOTS, store_dots(side, values[side], first, strip))
}

uint runs = 0;

void multiply() {
    runs++;
    Range valid = Range(job.begin, job.end);
    UNROLLED (side, SIDES) start_sums(side);
    [[dont_unroll]] for (uint first = 0; first < valid.end; first += STEP) {
        look_up_pages(first, valid);
        find_streamed_exponents(first, valid);
        ROLLED (strip, STEP / STRIP) multiply_strip(first, strip * STRIP, valid);
    }
    barrier();
    watch_sums(SUMS_QK ? QK : V, job.rows);
}

void store(uint side) {
    int exponents[LANE_ROWS];
    PerRow factors;
    ROLLED (r, LANE_ROWS) {
        exponents[r] = int(at_lane_row(job.adjustments, r, ADJUST_EXPONENT));
        factors[r] = at_lane_row(job.adjustments, r, ADJUST_FACTOR);
    }
    finish_sums(side, factors, exponents);
    Address rows[STACK];
    find_rows(job.sums[side], rows);
    store_sums(side, rows, false, ALIGNED);
}

void hold(uint side) {
    Address rows[STACK];
    find_rows(job.held[side], rows);
    hold_rows(side, rows, ALIGNED, job.sign);
}

void main() {
    UNROLLED (side, SIDES)
        open_stream(side, tokens_of(job.streamed[side], 0, Span(0, 0, job.end), 0, PAGE_SIZE));
    ON_SIDES_WITH(DOTS, hold(side))
    if (job.starts_carefully != 0) {
        care.is_taken = true;
        keeps_top_level = false;
    }
    routine = false;
    WITH_CARE_IF_NEEDED(multiply());
    ON_SIDES_WITH(SUMS, store(side))
    if (gl_LocalInvocationIndex == 0) store_float(job.runs, 0, runs);
}
