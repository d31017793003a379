// What a workgroup can learn of the size of its operands, for kernels that scale them into fp16.
// The functions that answer for all of it pass barriers, and need shared memory to be free.
#ifndef SURVEY_GLSL
#define SURVEY_GLSL

#include "memory/magnitude.glsl"
#include "tile/transfer.glsl"

uvec3 max_over_teams(uvec3 values) {
    barrier();
    if (team_lane() == 0) pool[team_index()].xyz = values;
    barrier();
    uvec3 largest = uvec3(0); // Not `values`: compilers can then see that all lanes agree.
    ROLLED (team, GROUPS * SLICES) largest = max(largest, pool[team].xyz);
    barrier();
    return largest;
}

uvec3 workgroup_max(uvec3 values) {
    return max_over_teams(uvec3(team_max(values.x), team_max(values.y), team_max(values.z)));
}

bool workgroup_any(bool condition) {
    return max_over_teams(uvec3(team_any(condition))).x != 0;
}

// Of this invocation's part of what fetch_held brought.
uint held_magnitude(uint side) {
    uint largest = 0;
    UNROLLED (layer, STACK)
        UNROLLED (f, FRAGMENTS) {
            if (f < ON(side, FRAGMENTS))
                largest = max(largest, magnitude_of(fetched_held[f][layer], ON(side, HELD_TYPE)));
        }
    return largest;
}

// Of one chunk of a token on each side. Successive turns take all the chunks.
uvec2 streamed_magnitudes(Stream streams[SIDES], uint token, uint turn) {
    Chunk chunks[SIDES];
    UNROLLED (side, SIDES) {
        chunks[side] = load_chunk(token_address(streams[side].tokens, token),
                                  turn % CEIL_DIV(ON(side, WIDTH), CHUNK), ON(side, WIDTH),
                                  ON(side, STREAMED_TYPE), ALIGNED);
    }
    return uvec2(magnitude_of(chunks[QK], STREAMED_TYPE_QK),
                 magnitude_of(chunks[V], STREAMED_TYPE_V));
}

// One chunk for each invocation, spread over the tokens and the columns.
uvec2 sample_streams(Stream streams[SIDES], Range tokens) {
    if (tokens.begin >= tokens.end) return uvec2(0);
    uint count = tokens.end - tokens.begin, turn = gl_LocalInvocationIndex;
    uint offset = count < THREADS ? turn * count / THREADS : turn * (count / THREADS);
    return streamed_magnitudes(streams, tokens.begin + offset, turn);
}

// The invocations share all the chunks among them.
uvec2 scan_streams(Stream streams[SIDES], Range tokens) {
    uvec2 largest = uvec2(0);
    for (uint token = tokens.begin + gl_LocalInvocationIndex; token < tokens.end;
         token += THREADS) {
        ROLLED (turn, CEIL_DIV(LARGER(WIDTH_QK, WIDTH_V), CHUNK))
            largest = max(largest, streamed_magnitudes(streams, token, turn));
    }
    return largest;
}

// Whether this lane has a sum that is not finite, in the tile's first `rows` and the team's first
// `fragments`.
bool sums_overflowed(uint side, uint rows, uint fragments) {
    float totals[LANE_ROWS];
    UNROLLED (r, LANE_ROWS) totals[r] = -0.0;
    UNROLLED (layer, STACK)
        UNROLLED (f, FRAGMENTS) {
            if (f < fragments) {
                Octet values = elements_of(sums[side][f][layer]);
                UNROLLED (e, ELEMENTS) totals[layer * SLOTS + element_slot(e)] += AT(values, e);
            }
        }
    bool spoiled = false;
    UNROLLED (r, LANE_ROWS)
        spoiled = lane_row(r) < rows && exponent_of(abs(totals[r])) > 127 ? true : spoiled;
    return spoiled;
}

#endif
