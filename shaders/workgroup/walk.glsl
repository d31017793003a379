// The steps that a tile goes through. Those that the band, a mask or the bias hides are skipped.
//
//   for (first_step(walk); has_step(walk); next_step(walk))
//       for (first_strip(walk); has_strip(walk); next_strip(walk))
#ifndef WALK_GLSL
#define WALK_GLSL

#include "attention/score.glsl"
#include "workgroup/summary.glsl"

// The kernel without an accumulator, that of the bias's gradient, has to visit every step.
const bool ACCUMULATES = SUMS_QK || SUMS_V;
const bool SUMMARISED = (MASKED || BIASED || BLOCKED) && ACCUMULATES;

const uint STRIPS = STEP / STRIP, ALL_STRIPS = (1u << STRIPS) - 1;

// Backward's barriers lie outside its strips only if it has several, and no scores pass through
// shared memory.
#ifdef THROUGH_SHARED
const bool HAS_FREE_STRIPS = false;
#else
const bool HAS_FREE_STRIPS = WARPS == WARPS_M ? STRIPS > 1 : false;
#endif

// A warp can then skip the strips that a mask program hides from it, and in forward their Q K^T.
// That takes a bit of one word for each of a lane's scores in the step.
const bool MAY_SKIP = IS_BACKWARD ? HAS_FREE_STRIPS : true;
const bool SKIPS_STRIPS = STRIPS * LANE_SCORES <= 32 ? MASK_PROGRAM && MAY_SKIP : false;

// Where a step starts among the streamed tokens, and its marks; see summary.glsl.
struct Step {
    uint first, marks;
};

struct Walk {
    Range reached;  // The streamed tokens that some held row pairs with,
    Range interior; // and those that all of them do.
    Address summaries[VKA_SOURCE_COUNT];
    uint wanted; // It visits the steps that have one of these marks.
    Step start;

    Step step, next; // Where it is,
    uint strip;      // and the row of that step at which the strip starts.

    // With SKIPS_STRIPS, bits for the step's strips that the warp has yet to take, and for the
    // lane's scores that the program shows. See find_shown_strips.
    uint strips_left, shown;
};

// One of `count` equal splits of the steps over these tokens. They follow the sequence's real
// length, so a recorded call stays balanced while that grows.
Range split_of(Range tokens, uint split, uint count) {
    if (count == 1 || tokens.begin >= tokens.end) return tokens;
    uint first = tokens.begin / STEP, steps = CEIL_DIV(tokens.end, STEP) - first;
    uint each = steps / count, extra = steps % count;
    uint begin = first + split * each + min(split, extra), end = begin + each + uint(split < extra);
    return Range(max(tokens.begin, begin * STEP), min(tokens.end, end * STEP));
}

bool is_reached(Range reached, uint first) {
    return max(first, reached.begin) < reached.end;
}

// The marks of `step`, and above them those of the later steps in its word.
uint marks_from(Walk walk, uint step) {
    uint marks = ~0u, word = step / VKA_STEPS_PER_WORD;
    if (MASKED) marks &= Words(walk.summaries[VKA_SOURCE_MASK]).at[word];
    if (BIASED) marks &= Words(walk.summaries[VKA_SOURCE_BIAS]).at[word];
    if (BLOCKED) marks &= Words(walk.summaries[VKA_SOURCE_BLOCKS]).at[word];
    return marks >> step % VKA_STEPS_PER_WORD * MARK_BITS;
}

// The first wanted step from token `first` on. `marks` are those known from there on, which spares
// most steps the wait for a load.
Step skip_hidden(Walk walk, uint first, uint marks) {
    if (!SUMMARISED) return Step(first, marks);
    uint step = first / STEP, wanted = EVERY_STEP * walk.wanted;
    while ((marks & wanted) == 0 && is_reached(walk.reached, step * STEP)) {
        marks = marks_from(walk, step);
        if ((marks & wanted) == 0) step += VKA_STEPS_PER_WORD - step % VKA_STEPS_PER_WORD;
    }
    uint skipped = max(findLSB(marks & wanted), 0) / MARK_BITS;
    return Step((step + skipped) * STEP, marks >> skipped * MARK_BITS);
}

Step step_after(Walk walk, Step step) {
    return skip_hidden(walk, step.first + STEP, step.marks >> MARK_BITS);
}

// Makes the walk that of the steps with one of these marks.
void want_steps(inout Walk walk, uint wanted) {
    walk.wanted = wanted;
    walk.start = skip_hidden(walk, walk.reached.begin / STEP * STEP, 0);
}

bool is_empty(Walk walk) {
    return !is_reached(walk.reached, walk.start.first);
}

void first_step(inout Walk walk) {
    walk.step = walk.start;
    walk.next = step_after(walk, walk.step);
    walk.strip = 0;
}

bool has_step(Walk walk) {
    return is_reached(walk.reached, walk.step.first);
}

void next_step(inout Walk walk) {
    walk.step = walk.next;
    walk.next = step_after(walk, walk.step);
}

// Forward scores a whole step as one strip, and so does any kernel that stages it in pieces.
void first_strip(inout Walk walk) {
    walk.strip = SKIPS_STRIPS ? findLSB(walk.strips_left) * STRIP : 0;
}

bool has_strip(Walk walk) {
    return SKIPS_STRIPS ? walk.strips_left != 0 : walk.strip < STEP;
}

void next_strip(inout Walk walk) {
    if (SKIPS_STRIPS) {
        walk.strips_left &= walk.strips_left - 1;
        first_strip(walk);
    } else {
        walk.strip += STRIP;
    }
}

#endif
