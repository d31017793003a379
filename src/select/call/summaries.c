#include "select/call/summaries.h"

#include "base/arithmetic.h"
#include "select/plan/geometry.h"

bool vka__has_summary(const vka__recipe *recipe, int job, int source) {
    const vka__constants *c = &vka__recipe_job(recipe, job)->constants;
    if (source == VKA_SOURCE_MASK) return c->masked != 0;
    return (source == VKA_SOURCE_BIAS ? c->bias_type : c->key_block_size) != 0;
}

vka__summary_shape vka__summary_shape_of(const vka__recipe *recipe, const vka__extents *extents,
                                         int job, int source) {
    const vka__program *program = vka__recipe_job(recipe, job);
    const bool holds_keys = program->constants.holds_keys;
    const int64_t group = vka__recipe_group(recipe, job), q_heads = recipe->problem.q_heads;
    const int64_t held = holds_keys ? extents->k_len : extents->q_len * group;
    const int64_t streamed = holds_keys ? extents->q_len : extents->k_len;
    vka__summary_shape shape = {
        .batch = extents->batch,
        .heads = q_heads / group,
        .tiles = vka__ceil_div(held, vka__tile_rows(program)),
        .words = vka__ceil_div(streamed, (int64_t)program->constants.step * VKA_STEPS_PER_WORD)};

    int64_t tile_words = shape.words;
    if (source == VKA_SOURCE_BLOCKS) {
        tile_words = VKA_RECORD_HEADER + shape.words * (holds_keys ? group : 1);
    } else {
        const vka__varies varies = source == VKA_SOURCE_MASK ? extents->mask : extents->bias;
        if (holds_keys) shape.heads = q_heads;
        if (!varies.by_batch) shape.batch = vka__min(shape.batch, 1);
        if (!varies.by_head) shape.heads = 1;
    }
    shape.size = vka__saturating_product((uint64_t)(shape.batch * shape.heads),
                                         (uint64_t)shape.tiles, (uint64_t)tile_words * 4);
    return shape;
}
