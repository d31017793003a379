// Backward with the keys held: the queries' statistics are staged with their step. The sums run
// over the queries, so all of those have one gain.
#include "block/holding_keys.glsl"
#include "kernels/backward/steps.glsl"

// Sizes that differ by more than this power of two do not fit fp16 under one gain.
const int WIDEST_SPREAD = 20;

const uint STATISTICS_LOADS = CEIL_DIV(STEP, THREADS);
uvec4 fetched_statistics[STATISTICS_LOADS];

Address streamed_statistics;

Address statistics_of_head(uint head) {
    return row_address(call.statistics, block.streamed.entry, head, block.streamed.first);
}

void open_head(uint head) {
    stream_head(head);
    streamed_statistics = statistics_of_head(head);
}

void fetch_statistics(uint first) {
    UNROLLED (i, STATISTICS_LOADS) {
        uint query = first + i * THREADS + gl_LocalInvocationIndex % STEP;
        fetched_statistics[i] = Quads(streamed_statistics).at[min(query, walk.reached.end - 1)];
    }
}

// A stored dS has its query's own gain, as dQ needs. The factor for that is staged in place of the
// sizes. It spoils a dS that the common gain has left too small.
float gain_over_common(float d_s_size) {
    int excess = d_s_size == 0 ? 0 : gain_for(d_s_size) - gains.exponents[0];
    return excess > WIDEST_SPREAD ? INFINITY : power_of_two(excess);
}

float gain_in_slab(uint x, Strip strip) {
    return uintBitsToFloat(load_quad(STATISTICS_AT + strip.row + column_of(x)).w);
}

void commit_statistics() {
    UNROLLED (i, STATISTICS_LOADS) {
        uint row = i * THREADS + gl_LocalInvocationIndex;
        Statistics query = prepared(unpack_statistics(fetched_statistics[i]), 0);
        if (row < STEP) {
            uvec4 words = pack_statistics(query);
            if (STORES_D_S && SCALED) words.w = floatBitsToUint(gain_over_common(query.sizes.y));
            store_quad(STATISTICS_AT + row, words);
        }
    }
}

void look_for_bases() {
    bool has_base = false;
    UNROLLED (i, CEIL_DIV(STEP, TEAM_SIZE)) {
        uint row = (i * TEAM_SIZE + team_lane()) % STEP;
        has_base = unpack_statistics(load_quad(STATISTICS_AT + row)).base != 0 ? true : has_base;
    }
    any_base = team_any(has_base);
}

Statistics statistics_at(uint x, Strip strip) {
    return unpack_statistics(load_quad(STATISTICS_AT + strip.row + column_of(x)));
}

// ---- The gain ----

// The queries that a workgroup streams: these tokens of every `stride`th of these heads.
struct Queries {
    Range heads;
    uint stride;
    Range tokens;
};

#define FOR_EACH_HEAD(head, queries)                                                               \
    [[dont_unroll]] for (uint head = queries.heads.begin; head < queries.heads.end;                \
                         head += queries.stride)

const uint IN_FLIGHT = 8; // Loads that an invocation issues together.

float largest_d_s = 0;

// Finds the largest and the smallest of the queries' sizes, but for those that are 0.
void measure_gradients(Queries queries) {
    if (!SCALED) return;
    uvec2 largest = uvec2(0), smallest_negated = uvec2(0);
    FOR_EACH_HEAD (head, queries) {
        for (uint first = queries.tokens.begin + gl_LocalInvocationIndex;
             first < queries.tokens.end; first += IN_FLIGHT * THREADS) {
            UNROLLED (i, IN_FLIGHT) {
                uint query = min(first + i * THREADS, queries.tokens.end - 1);
                uvec2 sizes = floatBitsToUint(
                    unpack_statistics(Quads(statistics_of_head(head)).at[query]).sizes);
                largest = max(largest, sizes);
                smallest_negated = max(smallest_negated, -sizes);
            }
        }
    }
    uvec4 extremes = workgroup_max(uvec4(largest, smallest_negated));
    vec2 sizes = uintBitsToFloat(extremes.xy);
    largest_d_s = sizes.y;
    if (is_scaled(STREAMED_TYPE_V))
        stream_exponents[V] = max(exponent_of(sizes.x) - HIGHEST_ORDINARY, LEAST_EXPONENT);
    if (any(greaterThan(extremes.xy + extremes.zw, uvec2(WIDEST_SPREAD << 23)))) {
        care.is_taken = true;
        keeps_top_level = false;
    }
}

void hold_keys_and_values() {
    hold(QK, call.k);
    if (DOTS_V) hold(V, call.v);
    UNROLLED (r, LANE_ROWS) set_gain(r, gain_for(largest_d_s));
}
