// Before backward: each query's Statistics, from its LSE and D = dO . O - dLSE. A workgroup
// takes tile_rows rows, with tile_columns invocations on each.
#version 460
#include "prelude.glsl"

#include "attention/statistics.glsl"
#include "kernels/small/small.glsl"

void main() {
    Work work = this_work();
    uint token = work.tile * launch.tile_rows + thread / launch.tile_columns;
    uint lane = thread % launch.tile_columns, width = call.v_head_size;
    bool exists = token < call.queries.tokens, used = exists && is_used(false, work.batch, token);

    vec3 sums = vec3(0); // Of dO O, |dO| and |O|.
    float d_lse = 0;
    vec2 lse = vec2(-INFINITY, 0);
    if (used) {
        Address o_row = row_address(call.result.o, work.batch, work.head, token);
        Address d_o_row = row_address(call.d_o, work.batch, work.head, token);
        lse = load_lse(call.result, work.batch, work.head, token);
        if (lane == 0) d_lse = load_scalar(call.d_lse, work.batch, work.head, token);
        for (uint chunk = lane; chunk * CHUNK < width; chunk += launch.tile_columns) {
            // Decoded last, so that both loads are in flight together.
            Chunk stored_o = load_chunk(o_row, chunk, width, call.result.o.type,
                                        has_whole_chunks(call.result.o));
            Octet d_o = load_octet(call.d_o, d_o_row, chunk, width);
            Octet o = decode(stored_o, call.result.o.type);
            Octet products = matrixCompMult(o, d_o);
            sums += vec4(1) * mat3x4(products[0] + products[1], abs(d_o[0]) + abs(d_o[1]),
                                     abs(o[0]) + abs(o[1]));
        }
    }
    sums = sum_over_neighbours(sums, launch.tile_columns);
    if (exists && lane == 0) {
        Address row = row_address(call.statistics, work.batch, work.head, token);
        bool sink_has_all = has(VKA_FLAG_SINKS) && lse.x == load_float(call.sinks, work.head);
        if (sink_has_all && lse.y == SOLE_TERM) lse.y = 0; // That term is no key.
        Statistics query = statistics_of(lse, d_lse, sums.x, sums.y, sums.z / width);
        // If it sees only its sink, its dO reaches no dV, and must not set the others' scale.
        if (sink_has_all && sums.z == 0) query.sizes.x = 0;
        OutQuads(row).at[0] = pack_statistics(query);
    }
}
