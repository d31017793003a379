// The steps that a block streams. Those that the band or the mask hides are skipped.
#ifndef WALK_GLSL
#define WALK_GLSL

#include "block/block.glsl"
#include "block/summary.glsl"

struct Walk {
    Range reached;   // The streamed tokens that some held row pairs with,
    Range interior;  // and those that all of them do.
    Address summary; // NOWHERE: the mask is read in every step.
    uint first;      // Where the first step starts.
} walk;

// Where a step starts among the streamed tokens, and where the one after it does.
struct Step {
    uint first, next;
};

// The rows of a step that are scored at once. A step that is staged in pieces is one strip.
struct Strip {
    uint first; // Among the streamed tokens,
    uint row;   // and within the step.
};

Range held_tokens() {
    return Range(held_token(0), held_token(TILE_ROWS - 1) + 1);
}

// One of `count` equal splits of the steps over these tokens. They follow the sequence's real
// length, so a recorded call stays balanced while that grows.
Range split_of(Range tokens, uint split, uint count) {
    if (count == 1 || tokens.begin >= tokens.end) return tokens;
    uint first = tokens.begin / STEP, steps = CEIL_DIV(tokens.end, STEP) - first;
    uint each = steps / count, extra = steps % count;
    uint begin = first + split * each + min(split, extra), end = begin + each + uint(split < extra);
    return Range(max(tokens.begin, begin * STEP), min(tokens.end, end * STEP));
}

Range reached_tokens(uint split, uint splits) {
    return split_of(paired_with_any(block.band, held_tokens()), split, splits);
}

bool is_reached(uint first) {
    return max(first, walk.reached.begin) < walk.reached.end;
}

// The first step, from token `first` on, in which the mask shows anything.
uint skip_hidden(uint first) {
    if (!MASKED || walk.summary == NOWHERE) return first;
    uint step = first / STEP;
    while (is_reached(step * STEP)) {
        uint shown = summary_from(walk.summary, step) & EVERY_STEP * SOME_SHOWN;
        if (shown != 0) return (step + findLSB(shown) / 2) * STEP;
        step += VKA_STEPS_PER_WORD - step % VKA_STEPS_PER_WORD;
    }
    return step * STEP;
}

void plan_walk(Range reached, Address summary) {
    walk = Walk(reached, paired_with_all(block.band, held_tokens()), summary, 0);
    walk.first = skip_hidden(reached.begin / STEP * STEP);
}

// The block's summary of the mask, which the pre-pass has made for so many streamed heads.
Address block_summary(uint heads) {
    if (!MASKED) return NOWHERE;
    return summary_address(block.sequence.batch, block.streamed_head, heads, block.tile);
}

Step step_at(uint first) {
    return Step(first, skip_hidden(first + STEP));
}

#define FOR_EACH_STEP(step)                                                                        \
    for (Step step = step_at(walk.first); is_reached(step.first); step = step_at(step.next))

Strip strip_at(Step step, uint row) {
    return Strip(step.first + row, row);
}

#define FOR_EACH_STRIP(strip, step)                                                                \
    [[dont_unroll]] for (Strip strip = strip_at(step, 0); strip.row < STEP;                        \
                         strip = strip_at(step, strip.row + STRIP))

#endif
