// dS on its way from the registers of the kernel for dK into a slab.
#include "kernels/backward/slab.glsl"

void open_slab_to_write(uint query_head) {
    if (STORES_D_S) open_slab(query_head, block.rows.begin - block.rows.begin % call.slabs.keys);
}

#ifdef MATRIX_TYPE
// This lane's part of a key's row, in the fragment from query `first` on.
void store_run(uint first, uint key, uvec4 words) {
    const uint runs = CHUNK / LANE_RUN; // In a quad.
    uint quad = quad_in_slab(first / CHUNK + lane_in_row() / runs, key);
    Address run = advance(slab.address, quad * 16 + lane_in_row() % runs * LANE_RUN * 2);
    if (LANE_RUN == 8) OutQuads(run).at[0] = words;
    if (LANE_RUN == 4) OutDuos(run).at[0] = words.xy;
    if (LANE_RUN == 2) OutWords(run).at[0] = words.x;
    if (LANE_RUN == 1) OutShorts(run).at[0] = uint16_t(words.x);
}

// A careful run writes over what the first one left.
void store_d_s(Strip strip) {
    if (!STORES_D_S) return;
    if (!owns_scores()) return;
    UNROLLED (r, LANE_ROWS)
        UNROLLED (n, STRIP_FRAGMENTS) {
            float run[CHUNK] = {0, 0, 0, 0, 0, 0, 0, 0};
            UNROLLED (e, ELEMENTS) {
                uint x = SCORE_INDEX(r / OWN_ROWS, n, e);
                float d_s = SCALED ? dS[x] * gain_in_slab(x, strip) : dS[x];
                if (row_of(x) == r) run[place_of_column(element_column_offset(e))] = d_s;
            }
            uvec4 words = uvec4(0);
            UNROLLED (i, CEIL_DIV(LANE_RUN, 2))
                words[i] = narrow_weights(vec2(run[2 * i], run[2 * i + 1]));
            store_run(strip.first + n * FRAGMENT, block.rows.begin + lane_row(r), words);
        }
}
#else
#define store_d_s(strip)
#endif
