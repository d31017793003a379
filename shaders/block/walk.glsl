// The steps that a block streams. Those that the band, a mask or the bias hides are skipped.
#ifndef WALK_GLSL
#define WALK_GLSL

#include "block/block.glsl"
#include "block/faint.glsl"
#include "block/summary.glsl"

// The kernel without sums, that of the bias's gradient, has to visit every step.
const bool HAS_SUMS = SUMS_QK || SUMS_V;
const bool SUMMARISED = (MASKED || BIASED || BLOCKED) && HAS_SUMS;

struct Walk {
    Range reached;  // The streamed tokens that some held row pairs with,
    Range interior; // and those that all of them do.
    Address summaries[VKA_SOURCE_COUNT];
    uint wanted;             // It visits the steps that have one of these marks.
    uint first, first_marks; // Of the first step.
} walk;

// Where a step starts among the streamed tokens, and its marks; likewise of the one after it.
struct Step {
    uint first, marks;
    uint next, next_marks;
};

// The rows of a step that are scored at once. A step that is staged in pieces is one strip.
struct Strip {
    uint first; // Among the streamed tokens,
    uint row;   // and within the step.
    uint marks; // The step's.
};

// With a block mask the tiles start in the order that its summary gives.
Work this_tile() {
    Work work = this_work();
    if (!BLOCKED) return work;
    uint turn = (launch.first_workgroup + gl_WorkGroupID.x) / launch.splits;
    uint index = Words(record_address(turn, HOLDS_KEYS ? launch.group : 1)).at[RECORD_TURN];
    uint plane = index / launch.tiles;
    return Work(plane / launch.heads, plane % launch.heads, index % launch.tiles, work.split);
}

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

// The marks of `step`, and above them those of the later steps in its word.
uint marks_from(uint step) {
    uint marks = ~0u, word = step / VKA_STEPS_PER_WORD;
    if (MASKED) marks &= Words(walk.summaries[VKA_SOURCE_MASK]).at[word];
    if (BIASED) marks &= Words(walk.summaries[VKA_SOURCE_BIAS]).at[word];
    if (BLOCKED) marks &= Words(walk.summaries[VKA_SOURCE_BLOCKS]).at[word];
    return marks >> step % VKA_STEPS_PER_WORD * MARK_BITS;
}

uint wanted_among(uint marks) {
    return marks & EVERY_STEP * walk.wanted;
}

// The first wanted step from token `first` on. `marks` comes as far as it is known from that step
// on, which spares most steps the wait for a load, and leaves as that of the step found.
uint skip_hidden(uint first, inout uint marks) {
    if (!SUMMARISED) return first;
    uint step = first / STEP;
    while (wanted_among(marks) == 0 && is_reached(step * STEP)) {
        marks = marks_from(step);
        if (wanted_among(marks) == 0) step += VKA_STEPS_PER_WORD - step % VKA_STEPS_PER_WORD;
    }
    uint skipped = max(findLSB(wanted_among(marks)), 0) / MARK_BITS;
    marks >>= skipped * MARK_BITS;
    return (step + skipped) * STEP;
}

void find_summaries() {
    uint batch = block.sequence.batch, heads = HOLDS_KEYS ? launch.q_heads : launch.heads;
    uint head = HOLDS_KEYS ? block.streamed_head : block.kv_head;
    if (MASKED) {
        walk.summaries[VKA_SOURCE_MASK] =
            summary_address(VKA_SOURCE_MASK, call.mask, batch, head, heads, block.tile);
    }
    if (BIASED) {
        walk.summaries[VKA_SOURCE_BIAS] =
            summary_address(VKA_SOURCE_BIAS, call.bias, batch, head, heads, block.tile);
    }
    if (BLOCKED) {
        uint index = (batch * launch.heads + block.kv_head) * launch.tiles + block.tile;
        uint group = HOLDS_KEYS ? launch.group : 1;
        walk.summaries[VKA_SOURCE_BLOCKS] = advance(
            record_address(index, group), RECORD_MARKS + head % group * launch.summary_words, 4);
    }
}

// Makes the walk that of the steps with one of these marks.
void want_steps(uint wanted) {
    walk.wanted = wanted;
    walk.first_marks = 0;
    walk.first = skip_hidden(walk.reached.begin / STEP * STEP, walk.first_marks);
}

// Backward knows at once whether faint steps matter. Forward finds out after the others.
void plan_walk(Range reached) {
    walk.reached = reached;
    walk.interior = paired_with_all(block.band, held_tokens());
    if (SUMMARISED) find_summaries();
    uint wanted = STRONG;
    if (BIASED && IS_BACKWARD) {
        if (!outweighs_faint_steps(-bound(VKA_BOUND_LSE_DEPTH))) wanted |= FAINT;
    }
    want_steps(wanted);
}

uint step_after(uint first) {
    uint marks = 0;
    return skip_hidden(first + STEP, marks);
}

Step step_at(uint first, uint marks) {
    Step step = Step(first, marks, 0, marks >> MARK_BITS);
    step.next = skip_hidden(first + STEP, step.next_marks);
    return step;
}

#define FOR_EACH_STEP(step)                                                                        \
    for (Step step = step_at(walk.first, walk.first_marks); is_reached(step.first);                \
         step = step_at(step.next, step.next_marks))

Strip strip_at(Step step, uint row) {
    return Strip(step.first + row, row, step.marks);
}

#define FOR_EACH_STRIP(strip, step)                                                                \
    [[dont_unroll]] for (Strip strip = strip_at(step, 0); strip.row < STEP;                        \
                         strip = strip_at(step, strip.row + STRIP))

#endif
