// The `matrix-shared` path: scores pass through each team's scratch, one chunk to a lane, so the
// matrices may have any layout.
#include "tile/matrix/fragment.glsl"

#define element_row(e) 0
#define own_row_offset(r) 0
#define element_column_offset(e) (e)
#define first_lane_row() chunk_row()
#define first_lane_column() (chunk_index() * CHUNK)
const uint LANE_COLUMN_BITS = FRAGMENT - CHUNK;

float row_max(float value) {
    return FRAGMENT == CHUNK ? value : max(value, shuffle_xor(value, FRAGMENT_ROWS));
}

float row_sum(float value) {
    return FRAGMENT == CHUNK ? value : value + shuffle_xor(value, FRAGMENT_ROWS);
}

#define load_streamed(at, pitch, along, line) load_whole(at, pitch, along)
#define load_held load_whole_held
#define elements_of(sum) chunk_from_sum(sum)

HeldFragment held_from_elements(Octet values) {
    uvec4 words = uvec4(narrow_weights(values[0].xy), narrow_weights(values[0].zw),
                        narrow_weights(values[1].xy), narrow_weights(values[1].zw));
    return held_from_chunk(Chunk(words, uvec4(0)));
}

SumFragment sum_from_elements(Octet values) {
    subgroup_barrier();
    if (owns_chunk()) {
        UNROLLED (i, 2)
            store_quad(scratch_row() + 2 * chunk_index() + i, floatBitsToUint(values[i]));
    }
    subgroup_barrier();
    SumFragment sum;
    matrix_load_c(sum, scratch_at(), SCRATCH_PITCH, AS_COLUMNS);
    return sum;
}
