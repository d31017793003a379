// The teams across each have dots over their own columns. They publish those, pass a barrier, and
// gather the totals. All go on with the same scores, added up in the order of the teams.
//
// Either each team adds everything, or the sums are SCATTERED: each quad of scores has an owner,
// which adds it up for all. That costs one more barrier, and saves room and traffic.
#ifndef EXCHANGE_GLSL
#define EXCHANGE_GLSL

#include "tile/products.glsl"

const uint SIDE_QUADS = LANE_SCORES / 4;
const uint EXCHANGED_QUADS = DOTS_V ? 2 * SIDE_QUADS : SIDE_QUADS;
const uint PUBLISHERS = SCATTERED ? TEAMS_ACROSS - 1 : TEAMS_ACROSS;

vec4 own_quads[EXCHANGED_QUADS];

uint exchange_at(uint quad, uint publisher) {
    uint team = (quad * PUBLISHERS + publisher) * TEAMS_DOWN + team_down();
    return EXCHANGE_AT + team * TEAM_SIZE + team_lane();
}

vec4 published(uint quad, uint publisher) {
    return uintBitsToFloat(load_quad(exchange_at(quad, publisher)));
}

void publish(uint quad, uint publisher, vec4 values) {
    store_quad(exchange_at(quad, publisher), floatBitsToUint(values));
}

// Leaves the team's own dots in `values`.
void publish_dots(uint side, out Scores values) {
    read_dots(side, values);
    if (TEAMS_ACROSS == 1) return;
    UNROLLED (n, SIDE_QUADS) {
        uint quad = side * SIDE_QUADS + n, team = team_across(), owner = quad % TEAMS_ACROSS;
        UNROLLED (i, 4) own_quads[quad][i] = values[4 * n + i];
        if (!SCATTERED) {
            publish(quad, team, own_quads[quad]);
        } else if (team != owner) {
            publish(quad, team - uint(team > owner), own_quads[quad]);
        }
    }
}

// Comes once between that barrier and the gathering.
void add_published_dots() {
    if (!SCATTERED) return;
    UNROLLED (round, CEIL_DIV(EXCHANGED_QUADS, TEAMS_ACROSS)) {
        uint team = team_across(), quad = round * TEAMS_ACROSS + team;
        vec4 own = vec4(0), total = vec4(-0.0);
        UNROLLED (n, EXCHANGED_QUADS)
            if (n / TEAMS_ACROSS == round) own = n == quad ? own_quads[n] : own;
        if (quad < EXCHANGED_QUADS) {
            for (uint other = 0; other < PUBLISHERS; other++)
                total = (other == team ? total + own : total) + published(quad, other);
            publish(quad, 0, team == PUBLISHERS ? total + own : total);
        }
    }
    barrier();
}

// A SCALED kernel without matrices has no registers to keep its own dots over the barrier.
const bool ADDS_TO_OWN = TEAMS_ACROSS == 2 && (TEAM_SIZE > 1 || !SCALED);

vec4 total_across(uint quad) {
    if (ADDS_TO_OWN) return own_quads[quad] + published(quad, 1 - team_across());
    vec4 total = published(quad, 0);
    if (!SCATTERED)
        for (uint other = 1; other < TEAMS_ACROSS; other++) total += published(quad, other);
    return total;
}

void gather_dots(uint side, inout Scores values) {
    if (TEAMS_ACROSS == 1) return;
    UNROLLED (n, SIDE_QUADS) {
        vec4 total = total_across(side * SIDE_QUADS + n);
        UNROLLED (i, 4) values[4 * n + i] = total[i];
    }
}

#endif
