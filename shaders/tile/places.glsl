// Which chunks of a step's piece each invocation brings from memory into shared memory.
#ifndef PLACES_GLSL
#define PLACES_GLSL

#include "tile/geometry.glsl"

// AMD's matrices load quickly only along the product, so rows that are summed get staged
// transposed. An invocation then fetches the same chunk of two rows, and stores whole words.
const bool WEIGHS_V = SUMS_V || READS_D_S;
const bool TRANSPOSES_QK = TRANSPOSED && SUMS_QK, TRANSPOSES_V = TRANSPOSED && WEIGHS_V;
const uint RUN_QK = TRANSPOSES_QK ? 2u : 1u, RUN_V = TRANSPOSES_V ? 2u : 1u;

const uint PIECE_CHUNKS_QK = PIECE_FRAGMENTS_QK * TEAMS_ACROSS * FRAGMENT_CHUNKS;
const uint PIECE_CHUNKS_V = PIECE_FRAGMENTS_V * TEAMS_ACROSS * FRAGMENT_CHUNKS;
const uint LOADS_QK = CEIL_DIV(STEP / RUN_QK * PIECE_CHUNKS_QK, THREADS) * RUN_QK;
const uint LOADS_V = CEIL_DIV(STEP / RUN_V * PIECE_CHUNKS_V, THREADS) * RUN_V;
const uint LOADS = LARGER(LOADS_QK, LOADS_V);

// Where a load lies in the piece. Rows that are staged transposed go in pairs.
struct Spot {
    uint row, chunk, pair;
};

// Invocations take turns along a row, or down the rows if they transpose pairs of them. They also
// go down the rows of dS, which lie so in memory.
const uint PERIOD_QK = TRANSPOSES_QK ? STEP / 2 : PIECE_CHUNKS_QK;
const uint PERIOD_V = TRANSPOSES_V ? STEP / 2 : READS_D_S ? STEP : PIECE_CHUNKS_V;

Spot spot_of(uint side, uint turn) {
    if (!ON(side, TRANSPOSES)) {
        uint slow = turn / ON(side, PERIOD), fast = turn % ON(side, PERIOD);
        return READS_D_S && side == V ? Spot(fast, slow, 0) : Spot(slow, fast, 0);
    }
    uint pair = turn % (STEP / 2), place = 2 * pair % FRAGMENT, pile = FRAGMENT / DEALT;
    return Spot(2 * pair - place + place % pile * DEALT + place / pile, turn / (STEP / 2), pair);
}

uint turns_of(uint side) {
    return STEP / ON(side, RUN) * ON(side, PIECE_CHUNKS);
}

// For the usual sizes, an invocation's loads lie at the same `own` spot plus a constant `shift`.
// With HOISTS, what follows from `own` is computed once: RADV moves nothing out of a loop by
// itself.
struct Place {
    Spot own, shift;
    bool exists;
    bool is_usual; // `own` is usual_spot.
};

// Where a round of loads is only partly needed, the spare invocations repeat its last one.
Spot usual_spot(uint side) {
    bool is_full = THREADS <= turns_of(side);
    uint thread = gl_LocalInvocationIndex;
    return spot_of(side, is_full ? thread : min(thread, turns_of(side) - 1));
}

Place place_of(uint side, uint i) {
    uint thread = gl_LocalInvocationIndex, first = i / ON(side, RUN) * THREADS;
    uint turns = turns_of(side);
    bool is_full = first + THREADS <= turns;
    bool exists = is_full || (first < turns && first + thread < turns);
    if (!is_full) thread = min(thread, turns - first - 1);
    bool is_regular = THREADS % ON(side, PERIOD) == 0;
    Spot shift = spot_of(side, is_regular ? first : 0);
    shift.row += i % ON(side, RUN) * DEALT;
    return Place(spot_of(side, is_regular ? thread : first + thread), shift, exists,
                 HOISTS && (first == 0 || (is_regular && is_full)));
}

#endif
