// Forward's two products, and the software pipeline that feeds them. A step's loads are the pieces
// of K and then those of V. They alternate between two buffers, so one barrier for each is enough:
// by then every warp has finished with the load before last.
#include "attention/softmax.glsl"
#include "tile/exchange.glsl"
#include "tile/products.glsl"
#ifndef IN_INT8
#include "tile/dequantising.glsl"
#endif

const uint STEP_LOADS = 2 * PIECES;

// V is staged right after Q K^T, whose exchange then shares its barrier. But a compiler that
// SINKS_PRODUCTS would carry that product past the staging, with all its operands in registers.
// In 8 bits the staging has no branch to be carried past, and brings the factors of the scores.
const bool STAGES_V_LATE = SINKS_PRODUCTS && WARPS_D == 1 && !FORKS_STEPS && !IS_LOSSY;

uint buffer_of(uint load) {
    return load % 2;
}

// Pages are looked up one load before they are needed, so that no fetch waits for them.
void fetch_load(inout Loader k_v, uint load, Walk walk, Step step) {
    fetch_any_format(k_v, load / PIECES, load % PIECES, step.first, walk.reached);
    if (PAGE_SIZE != 0 && load == STEP_LOADS - 1)
        look_up_pages(k_v, step_after(walk, step).first, walk.reached);
}

// Fetches what the first step needs ahead.
void start_pipeline(inout Loader k_v, inout Bias bias, Tile tile) {
    place_blocks(k_v);
    if (is_empty(tile.walk)) return;
    look_up_pages(k_v, tile.walk.start.first, tile.walk.reached);
    UNROLLED (load, PREFETCH) fetch_load(k_v, load, tile.walk, tile.walk.start);
    fetch_bias(bias, tile, tile.walk.start);
}

// Comes before each run. The first one's pipeline was started before Q was held.
void restart_pipeline(inout Loader k_v, inout Bias bias, Tile tile, Care care) {
    if (CARE == VKA_CARE_ON_RETRY) {
        if (is_careful(care)) start_pipeline(k_v, bias, tile);
    }
    barrier(); // Holding Q used shared memory.
}

// Leaves this load of the step staged, and the one PREFETCH loads later on its way. AMD's
// compiler makes a barrier wait for every load, which FETCHES_LATE avoids.
void advance_pipeline(inout Loader k_v, uint load, Walk walk, inout Care care) {
    if (PREFETCH == 0) fetch_load(k_v, load, walk, walk.step);
    stage_any_format(k_v, load / PIECES, load % PIECES, buffer_of(load), care);
    if (FETCHES_LATE) barrier();
    if (PREFETCH != 0) {
        uint ahead = load + PREFETCH;
        fetch_load(k_v, ahead % STEP_LOADS, walk, ahead < STEP_LOADS ? walk.step : walk.next);
    }
    if (!FETCHES_LATE) barrier();
}

// values = Q K^T
void multiply_q_k(out PerScore values, inout Loader k_v, Held Q, Tile tile, inout Care care) {
    measure_step(care, k_v.streams[QK], k_v.streams[V], tile.walk.step.first, tile.walk.reached);
    Dots dots;
    clear(dots);
    UNROLLED (piece, PIECES) {
        advance_pipeline(k_v, piece, tile.walk, care);
        if (!SKIPS_STRIPS || has_strip(tile.walk))
            add_dots(dots, Q, QK, piece, buffer_of(piece), 0);
    }
    read_dots(values, dots, QK);
    publish_dots(values, QK);
    if (!STAGES_V_LATE) advance_pipeline(k_v, PIECES, tile.walk, care);
    add_published_dots(values, values);
    gather_dots(values, QK);
#ifdef IN_INT8
    dequantise_dots(values, Q);
#endif
}

// O = alpha O + P V
void add_p_v(inout Accumulator O, inout Loader k_v, Rescale alpha, PerScore P, Tile tile,
             inout Care care) {
    Weights weights;
    set_weights(weights, V, P);
    UNROLLED (piece, PIECES) {
        if (piece > 0 || STAGES_V_LATE) advance_pipeline(k_v, PIECES + piece, tile.walk, care);
        rescale_and_add(O, alpha, weights, V, piece, buffer_of(PIECES + piece), 0);
    }
}

// Faint steps come after the others, and only if they might give some row a weight. The other rows
// get the same bits either way. See workgroup/faint.glsl.
bool goes_on_to_faint_steps(inout Walk walk, Softmax softmax) {
    if (!BIASED) return false;
    if (!has_faint_steps()) return false;
    bool matter = false;
    UNROLLED (r, LANE_ROWS) matter = outweighs_faint_steps(softmax.m[r]) ? matter : true;
    matter = workgroup_any(matter && walk.wanted == STRONG);
    want_steps(walk, matter ? FAINT : STRONG);
    return matter;
}
