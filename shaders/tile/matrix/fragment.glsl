// Fragments as cooperative matrices, and a team as a subgroup. Nothing here knows a lane layout.
#include <tile/matrix/builtins.glsl>

const uint OPERAND_TYPE = MATRIX_TYPE;
const uint LANE_BITS = 6;

// On AMD a lane's elements run down a column. Computing the transpose there, with the held rows as
// the columns of B, gives each lane one held row and makes a result fit the next product.
#ifdef HELD_AS_COLUMNS
const bool AS_COLUMNS = true;
#define HeldFragment MatrixB
#define StreamedFragment MatrixA
#define matrix_load_held matrix_load_b
#define matrix_load_streamed matrix_load_a
#define matrix_product(held, streamed, sum) matrix_multiply_add(streamed, held, sum)
#else
const bool AS_COLUMNS = false;
#define HeldFragment MatrixA
#define StreamedFragment MatrixB
#define matrix_load_held matrix_load_a
#define matrix_load_streamed matrix_load_b
#define matrix_product(held, streamed, sum) matrix_multiply_add(held, streamed, sum)
#endif
#define SumFragment MatrixC

#define team_index() subgroup_index()
#define team_lane() subgroup_lane()
#define team_any(condition) subgroup_any(condition)
#define zero_sum() matrix_zero()
#define multiply_elements(a, b) matrix_multiply_elements(a, b)

float shuffle_xor(float value, uint mask) {
    return uintBitsToFloat(subgroup_shuffle_xor(floatBitsToUint(value), mask));
}

uint team_max(uint value) {
    UNROLLED (bit, LANE_BITS) {
        if (1u << bit < TEAM_SIZE) value = max(value, subgroup_shuffle_xor(value, 1u << bit));
    }
    return value;
}

// A whole fragment is one line.
const uint LINES = 1;

// `along`: the product runs along the rows in `pool`, rather than across them.
StreamedFragment load_whole(uint at, uint pitch, bool along) {
    StreamedFragment streamed;
    matrix_load_streamed(streamed, at, pitch, along != AS_COLUMNS);
    return streamed;
}

HeldFragment load_whole_held(uint at, uint pitch, bool along) {
    HeldFragment held;
    matrix_load_held(held, at, pitch, along == AS_COLUMNS);
    return held;
}

#define add_along(sum, held, streamed, line) sum = matrix_product(held, streamed, sum)
#define add_across(sum, held, streamed, line) sum = matrix_product(held, streamed, sum)

// To pass between memory and matrices, a fragment is dealt out one chunk to a lane. Where there are
// more lanes than chunks, the others hold copies. Memory is fastest if neighbouring lanes share a
// row. Scratch is if they do not, which counts for more where every step passes through it.
#ifdef THROUGH_SHARED
const uint LANES_TO_NEXT_ROW = 1, LANES_TO_NEXT_CHUNK = FRAGMENT_ROWS;
#else
const uint LANES_TO_NEXT_ROW = FRAGMENT / CHUNK, LANES_TO_NEXT_CHUNK = 1;
#endif

uint chunk_lane = team_lane();

// As find_rows_again, for the lane's chunk. `bound` is above any lane's index.
void find_chunks_again(uint bound) {
    chunk_lane = min(team_lane(), bound);
}

uint chunk_row() {
    return chunk_lane / LANES_TO_NEXT_ROW % FRAGMENT_ROWS;
}

uint chunk_index() {
    return chunk_lane / LANES_TO_NEXT_CHUNK % (FRAGMENT / CHUNK);
}

bool owns_chunk() {
    const uint chunks = FRAGMENT_ROWS * FRAGMENT / CHUNK;
    return chunks == TEAM_SIZE || team_lane() < chunks;
}

uint scratch_at() {
    return SCRATCH_AT + team_index() * FRAGMENT_ROWS * SCRATCH_PITCH;
}

uint scratch_row() {
    return scratch_at() + chunk_row() * SCRATCH_PITCH;
}

HeldFragment held_from_chunk(Chunk chunk) {
    subgroup_barrier();
    if (owns_chunk()) store_quad(scratch_row() + chunk_index(), chunk.low);
    subgroup_barrier();
    return load_whole_held(scratch_at() * QUAD_CELLS, SCRATCH_PITCH * QUAD_CELLS, true);
}

Octet chunk_from_sum(SumFragment sum) {
    subgroup_barrier();
    matrix_store_c(sum, scratch_at() * QUAD_CELLS, SCRATCH_PITCH * QUAD_CELLS, AS_COLUMNS);
    subgroup_barrier();
    uint at = scratch_row() + 2 * chunk_index();
    // At an even pitch, a row's two lanes keep to different banks by reading in opposite order.
    uint swap = SCRATCH_PITCH % 2 == 0 ? chunk_index() : 0;
    uvec4 first = load_quad(at + swap), second = load_quad(at + 1 - swap);
    return decode(Chunk(swap == 0 ? first : second, swap == 0 ? second : first), F32);
}
