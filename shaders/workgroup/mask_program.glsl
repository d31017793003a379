// A mask program, which runs only in the steps of partial blocks.
#ifndef MASK_PROGRAM_GLSL
#define MASK_PROGRAM_GLSL

#include "workgroup/masks.glsl"

bool needs_mask_program(Walk walk) {
    return (walk.step.marks & ALL_SHOWN) == 0;
}

// Whether the program, and a block mask beside it, show score `x` of the strip from `first` on.
bool shows_score(Tile tile, uint x, uint first) {
    Query query = query_of(tile, x, first);
    bool is_shown = program_shows(query.plane, query.index, key_of(tile, x, first));
    if (!MARKS_TELL_CLASS || MASKED) {
        uint kind = block_class_of(tile, x, first);
        is_shown = kind == BLOCK_FULL || (kind != BLOCK_HIDDEN && is_shown);
    }
    return is_shown;
}

// Runs the program on the whole step, so that the warp can skip the strips where it sees nothing.
// Each strip has a branch of its own. In one, NVIDIA's compiler would interleave them and spill.
void find_shown_strips(inout Tile tile) {
    if (!SKIPS_STRIPS) return;
    tile.walk.strips_left = ALL_STRIPS;
    tile.walk.shown = 0;
    UNROLLED (n, STRIPS) {
        uint shown = 0, first = tile.walk.step.first + n * STRIP;
        if (needs_mask_program(tile.walk)) {
            UNROLLED (x, LANE_SCORES) shown = shows_score(tile, x, first) ? shown | 1u << x : shown;
        } else {
            shown = ~0u >> (32 - LANE_SCORES);
        }
        tile.walk.shown |= shown << n * LANE_SCORES;
        tile.walk.strips_left ^= uint(!warp_any(shown != 0)) << n;
    }
}

// S = -inf where the program hides a key. All the steps of some masks are partial, so this comes
// before the vote on whether a step is routine.
void apply_mask_program(inout Scores S, Tile tile) {
    if (!MASK_PROGRAM) return;
    if (!needs_mask_program(tile.walk)) return;
    if (SKIPS_STRIPS) {
        uint shown = tile.walk.shown >> tile.walk.strip / STRIP * LANE_SCORES;
        UNROLLED (x, LANE_SCORES) hide_unless(S[x], (shown >> x & 1) != 0);
    } else {
        UNROLLED (x, LANE_SCORES) hide_unless(S[x], shows_score(tile, x, this_strip(tile).first));
    }
}

#endif
