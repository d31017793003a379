// The teams across each have dots over their own columns. They publish those, pass a barrier, and
// gather the totals. All add in the same order, so all go on with the same scores.
#ifndef EXCHANGE_GLSL
#define EXCHANGE_GLSL

#include "tile/products.glsl"

const uint SIDE_QUADS = LANE_SCORES / 4;
const uint EXCHANGED_QUADS = DOTS_V ? 2 * SIDE_QUADS : SIDE_QUADS;

// With more teams than this, one more barrier is cheaper than each of them doing all the additions.
const bool MANY_ACROSS = TEAMS_ACROSS > 4;

uint exchange_at(uint quad, uint across) {
    uint team = across * TEAMS_DOWN + team_down();
    return EXCHANGE_AT + quad * THREADS + team * TEAM_SIZE + team_lane();
}

uvec4 total_across(uint quad) {
    vec4 total = uintBitsToFloat(load_quad(exchange_at(quad, 0)));
    for (uint across = 1; across < TEAMS_ACROSS; across++) {
        total += uintBitsToFloat(load_quad(exchange_at(quad, across)));
    }
    return floatBitsToUint(total);
}

// Leaves the team's own dots in `values`.
void publish_dots(uint side, out Scores values) {
    read_dots(side, values);
    if (TEAMS_ACROSS == 1) return;
    UNROLLED (quad, SIDE_QUADS) {
        vec4 own;
        UNROLLED (i, 4) own[i] = values[4 * quad + i];
        store_quad(exchange_at(side * SIDE_QUADS + quad, team_across()), floatBitsToUint(own));
    }
}

// Comes once between that barrier and the gathering.
void add_published_dots() {
    if (!MANY_ACROSS) return;
    for (uint quad = team_across(); quad < EXCHANGED_QUADS; quad += TEAMS_ACROSS) {
        store_quad(exchange_at(quad, 0), total_across(quad));
    }
    barrier();
}

void gather_dots(uint side, inout Scores values) {
    if (TEAMS_ACROSS == 1) return;
    UNROLLED (quad, SIDE_QUADS) {
        uint at = side * SIDE_QUADS + quad;
        uvec4 total = MANY_ACROSS ? load_quad(exchange_at(at, 0)) : total_across(at);
        UNROLLED (i, 4) values[4 * quad + i] = uintBitsToFloat(total[i]);
    }
}

#endif
