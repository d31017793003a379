// Which chunks of a step's piece each invocation brings from memory into shared memory.
#ifndef PLACES_GLSL
#define PLACES_GLSL

#include "tile/geometry.glsl"

// AMD's matrices load quickly only along the product, so rows that are summed get staged
// transposed. An invocation then fetches the same chunk of two rows, and stores whole words.
const bool TRANSPOSES_QK = TRANSPOSED && SUMS_QK, TRANSPOSES_V = TRANSPOSED && SUMS_V;
const uint RUN_QK = TRANSPOSES_QK ? 2u : 1u, RUN_V = TRANSPOSES_V ? 2u : 1u;

const uint PIECE_CHUNKS_QK = PIECE_FRAGMENTS_QK * TEAMS_ACROSS * FRAGMENT_CHUNKS;
const uint PIECE_CHUNKS_V = PIECE_FRAGMENTS_V * TEAMS_ACROSS * FRAGMENT_CHUNKS;
const uint LOADS_QK = CEIL_DIV(STEP / RUN_QK * PIECE_CHUNKS_QK, THREADS) * RUN_QK;
const uint LOADS_V = CEIL_DIV(STEP / RUN_V * PIECE_CHUNKS_V, THREADS) * RUN_V;
const uint LOADS = LARGER(LOADS_QK, LOADS_V);

// Where an invocation's load `i` lies in the piece: at `own` + `shift`. For the usual sizes only
// the constant `shift` differs between loads. Addresses are built from the two parts, since RADV
// neither finds that sum nor moves its arithmetic out of the loop.
struct Spot {
    uint row, chunk;
};

struct Place {
    Spot own, shift;
    bool exists;
};

// Invocations take turns along a row, or down the pairs of rows if they transpose.
Spot spot_of(uint side, uint turn) {
    if (ON(side, TRANSPOSES)) return Spot(turn % (STEP / 2) * 2, turn / (STEP / 2));
    return Spot(turn / ON(side, PIECE_CHUNKS), turn % ON(side, PIECE_CHUNKS));
}

// Where a round of loads is only partly needed, the spare invocations repeat its last one.
Place place_of(uint side, uint i) {
    uint thread = gl_LocalInvocationIndex, first = i / ON(side, RUN) * THREADS;
    uint turns = STEP / ON(side, RUN) * ON(side, PIECE_CHUNKS);
    bool is_full = first + THREADS <= turns;
    bool exists = is_full || (first < turns && first + thread < turns);
    if (!is_full) thread = min(thread, turns - first - 1);
    bool is_regular = THREADS % (ON(side, TRANSPOSES) ? STEP / 2 : ON(side, PIECE_CHUNKS)) == 0;
    Spot shift = spot_of(side, is_regular ? first : 0);
    shift.row += i % ON(side, RUN);
    return Place(spot_of(side, is_regular ? thread : first + thread), shift, exists);
}

#endif
