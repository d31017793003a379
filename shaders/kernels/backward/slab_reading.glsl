// The steps of backward_ds.comp. K is streamed on the QK side. On the V side, a key's row is its dS
// with each of the tile's queries, which the teams load as their weights.
#include "block/holding_queries.glsl"
#include "block/walk.glsl"
#include "kernels/backward/gains.glsl"
#include "kernels/backward/slab.glsl"

// ---- Staging ----

// Stored are the fragments in which some query sees the key. The others may hold anything.
bool is_stored(uint chunk, uint key) {
    uint first = chunk * CHUNK / FRAGMENT * FRAGMENT;
    Range queries = Range(first, min(first + FRAGMENT, block.rows.end));
    return first < block.rows.end && covers(paired_with_any(block.band, queries), key, 1) &&
           key < walk.reached.end;
}

Spot spot_in_slab(uint i) {
    Place place = place_of(V, i);
    return Spot(place.own.row + place.shift.row,
                block.rows.begin / CHUNK + place.own.chunk + place.shift.chunk, 0);
}

uint d_s_offsets[LOADS]; // In bytes, for the step from key 0.

void open_slab_to_read(uint query_head, uint first_key) {
    open_slab(query_head, first_key);
    UNROLLED (i, LOADS) {
        Spot spot = spot_in_slab(i);
        d_s_offsets[i] = quad_in_slab(spot.chunk, spot.row) * 16;
    }
}

void fetch_d_s(uint first) {
    Address chunks[LOADS];
    UNROLLED (i, LOADS) chunks[i] = advance(slab.address, d_s_offsets[i] + first * 16);
    if (held_rows() < PIECE_CHUNKS_V * CHUNK || !covers(walk.interior, first, STEP) ||
        !covers(walk.reached, first, STEP)) {
        UNROLLED (i, LOADS) {
            Spot spot = spot_in_slab(i);
            if (!is_stored(spot.chunk, first + spot.row)) chunks[i] = ZEROS;
        }
    }
    UNROLLED (i, LOADS)
        if (i < LOADS_V) fetched[V][i] = load_aligned_chunk(chunks[i], 0, OPERAND_TYPE);
}

void fetch_step(uint first) {
    fetch_d_s(first);
    fetch(QK, 0, first, walk.reached);
}

void fetch_first_step() {
    if (PREFETCH == 0) return;
    if (is_reached(walk.first)) fetch_step(walk.first);
}

void open_step(Step step) {
    if (PREFETCH == 0) fetch_step(step.first);
    barrier();
    UNROLLED (side, SIDES) commit(side, side);
    barrier();
    if (PREFETCH != 0) fetch_step(step.next);
}

// ---- Between the slabs of one head, its sums wait in fp32, each lane's in its own order ----

uint carried_quad(uint layer, uint f, uint i) {
    uint tile = block.kv_head % call.group * launch.tiles + block.tile;
    uint fragment = (tile * STACK + layer) * FRAGMENTS_QK + f;
    return (fragment * (ELEMENTS / 4) + i) * THREADS + team_index() * TEAM_SIZE + team_lane();
}

void resume_sums() {
    UNROLLED (layer, STACK)
        UNROLLED (f, FRAGMENTS_QK) {
            Octet values = Octet(0);
            UNROLLED (i, ELEMENTS / 4)
                values[i] =
                    uintBitsToFloat(OutQuads(call.slabs.carry).at[carried_quad(layer, f, i)]);
            sums[QK][f][layer] = sum_from_elements(values);
        }
}

void suspend_sums() {
    UNROLLED (layer, STACK)
        UNROLLED (f, FRAGMENTS_QK) {
            Octet values = elements_of(sums[QK][f][layer]);
            UNROLLED (i, ELEMENTS / 4)
                OutQuads(call.slabs.carry).at[carried_quad(layer, f, i)] =
                    floatBitsToUint(values[i]);
        }
}

// ---- After the steps ----

// This kernel has no careful run. It leaves such a tile to backward_q.comp.
void spoil_sums_that_need_care() {
    if (!SCALED) return;
    PerRow factors;
    bool needs_care = workgroup_any(care.is_needed);
    UNROLLED (r, LANE_ROWS) factors[r] = needs_care ? INFINITY : 1;
    scale_sums(QK, factors);
}

Address query_address(vka__view view, uint place) {
    return held_address(view, column_at_place(place), 0);
}

void store_d_q() {
    UNROLLED (r, LANE_ROWS) {
        Address row = SCALED ? query_address(call.statistics, lane_row(r)) : NOWHERE;
        gains.exponents[r] =
            row == NOWHERE ? 0 : gain_for(unpack_statistics(Quads(row).at[0]).sizes.y);
    }
    finish_score_sums();
    Address rows[STACK];
    UNROLLED (layer, STACK) rows[layer] = query_address(call.d_q, transfer_row(layer));
    barrier();
    store_sums(QK, rows, false, is_aligned(QK, call.d_q));
}
