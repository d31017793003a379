// Packed sequences may share one run of tiles, which their total bounds; see select/call/live.h.
// Other problems compile without the search, whose mere presence can cost NVIDIA's dQ registers.
#ifndef PACKING_GLSL
#define PACKING_GLSL

#include "memory/sequence.glsl"
#include "tile/geometry.glsl"

// Each sequence starts a tile of its own, so it is moved on by one for each sequence before it.
uint first_packed_tile(uint batch) {
    uint token = load_clamped(RAGGED(HOLDS_KEYS, offsets), batch, 0, RAGGED(HOLDS_KEYS, tokens));
    return token * (HOLDS_KEYS ? 1 : launch.group) / TILE_ROWS + batch;
}

// From a tile of the run to that of a sequence. One that is left over lies outside its sequence.
Work unpack_tile(Work work) {
    uint first = first_packed_tile(0);
    for (uint end = call.batch; end - work.batch > 1;) {
        uint middle = (work.batch + end) / 2, start = first_packed_tile(middle);
        bool started = start <= work.tile;
        work.batch = started ? middle : work.batch;
        first = started ? start : first;
        end = started ? end : middle;
    }
    work.tile -= first;
    return work;
}

#endif
