// How forward streams a step: the pieces of K and then those of V, one in each turn. The turns
// alternate between the two buffers, so one barrier in each is enough: by then every team has left
// the turn before last.
#include "block/masks.glsl"
#include "tile/dequantising.glsl"

const uint TURNS = 2 * PIECES;

uint buffer_of(uint turn) {
    return turn % 2;
}

// Pages are looked up a turn before they are needed, so that no fetch waits for them.
void fetch_turn(uint turn, uint first) {
    fetch_any_format(turn / PIECES, turn % PIECES, first, walk.reached);
    if (PAGE_SIZE != 0) {
        if (turn == TURNS - 1) look_up_pages(step_after(first), walk.reached);
    }
}

void fetch_first_turns() {
    if (QUANTISED) place_blocks();
    if (!is_reached(walk.first)) return;
    look_up_pages(walk.first, walk.reached);
    UNROLLED (turn, PREFETCH) fetch_turn(turn, walk.first);
    fetch_bias(Strip(walk.first, 0, walk.first_marks));
}

// Leaves the turn's piece staged, and the one PREFETCH turns later on its way.
void enter_turn(uint turn, Step step) {
    if (PREFETCH == 0) fetch_turn(turn, step.first);
    commit_any_format(turn / PIECES, buffer_of(turn));
    uint ahead = turn + PREFETCH;
    if (PREFETCH != 0) fetch_turn(ahead % TURNS, ahead < TURNS ? step.first : step.next);
    barrier();
}
