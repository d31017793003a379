// A slab holds the dS of some keys against all their queries, on its way from the kernel for dK to
// backward_ds.comp. It has the operands' type, in quads, as [head][chunk of queries][key].
#ifndef SLAB_GLSL
#define SLAB_GLSL

#include "block/block.glsl"

// The quads of one query head, from key 0 on, which may lie before the slab.
struct Slab {
    Address address;
    uint origin, pitch, slope;
} slab;

void open_slab(uint query_head, uint first_key) {
    uint head = (block.sequence.batch * launch.q_heads + query_head) % call.slabs.heads;
    slab = Slab(call.slabs.address, head * call.slabs.head_quads - first_key, call.slabs.pitch,
                BANDED ? call.slabs.slope : 0);
}

// Under causality each chunk of queries may have room for CHUNK more keys than the one before.
uint quad_in_slab(uint chunk, uint key) {
    return slab.origin + chunk * (slab.pitch + slab.slope * chunk) + key;
}

// ---- The order of a fragment's queries ----

// A lane's scores in one row are seldom adjacent. So that it can store them as one run, a query's
// place has the bits of its column that differ within a lane first, and then the others.
const uint LANE_RUN = ELEMENTS / OWN_ROWS, COLUMN_BITS = 4;
const uint RUN_COLUMN_BITS = (FRAGMENT - 1) & ~LANE_COLUMN_BITS;

uint place_of_bit(uint bit) {
    uint kind = (LANE_COLUMN_BITS >> bit & 1) != 0 ? LANE_COLUMN_BITS : RUN_COLUMN_BITS;
    return (kind == LANE_COLUMN_BITS ? LANE_RUN : 1) << bitCount(kind & ((1u << bit) - 1));
}

uint place_of_column(uint column) {
    uint place = 0;
    UNROLLED (bit, COLUMN_BITS) place += (column >> bit & 1) * place_of_bit(bit);
    return place;
}

// This one counts through any number of fragments.
uint column_at_place(uint place) {
    uint column = place & ~(FRAGMENT - 1);
    UNROLLED (bit, COLUMN_BITS)
        if (1u << bit < FRAGMENT) column |= uint((place & place_of_bit(bit)) != 0) << bit;
    return column;
}

#endif
