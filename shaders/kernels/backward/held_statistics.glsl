// Backward with the queries held: their statistics stay in registers, and each has its own gain.
#include "block/holding_queries.glsl"
#include "kernels/backward/steps.glsl"

Statistics held_statistics[LANE_ROWS];

void hold_statistics() {
    bool has_base = false;
    UNROLLED (r, LANE_ROWS) {
        Address row = held_address(call.statistics, lane_row(r), 0);
        Statistics query = INERT;
        if (row != NOWHERE) query = unpack_statistics(Quads(row).at[0]);
        set_gain(r, gain_for(query.sizes.y));
        held_statistics[r] = prepared(query, r);
        has_base = query.base != 0 ? true : has_base;
    }
    any_base = team_any(has_base);
}

Statistics statistics_at(uint x, Strip strip) {
    return held_statistics[row_of(x)];
}

void fetch_statistics(uint first) {}
void commit_statistics() {}
void look_for_bases() {}
