#include "select/plan/recipe.h"

#include "abi/parameters.h"
#include "base/arithmetic.h"
#include "problem/problem.h"
#include "select/device/styles.h"
#include "select/plan/geometry.h"
#include "select/plan/stored_d_s.h"

#include <string.h>

static bool has(const vka_problem *problem, uint32_t features) {
    return (problem->features & features) != 0;
}

/* The precision that a tensor of this type is to keep. */
static uint32_t taken_as(const vka_problem *problem, uint32_t type) {
    return type == VKA_TYPE_F32 ? problem->compute_type : type;
}

static bool inputs_are(const vka_problem *problem, vka_type type) {
    return problem->q_type == type && problem->k_type == type && problem->v_type == type;
}

static void scale_into_f16(const vka__target *target, const vka_problem *problem, int job,
                           vka__program *program) {
    vka__constants *c = &program->constants;
    const bool is_backward = vka__jobs[job].is_backward;
    program->products = vka__products_in(VKA_TYPE_F16);
    c->scaled =
        !inputs_are(problem, VKA_TYPE_F16) || (is_backward && problem->d_o_type != VKA_TYPE_F16);
    c->flushes = (is_backward || c->scaled) &&
                 !(target->abilities.float_controls & VKA_PRESERVES_F16_DENORMALS);
}

/* The path of a job, and the type and scaling of its operands. */
static const vka__matrices *choose_operands(const vka__target *target, const vka_problem *problem,
                                            int job, vka__program *program) {
    static const vka__matrices none = {.path = VKA_PATH_PORTABLE};
    vka__constants *c = &program->constants;
    const uint32_t q = taken_as(problem, problem->q_type), k = taken_as(problem, problem->k_type);
    const uint32_t v = taken_as(problem, problem->v_type);
    c->exact = q == VKA_TYPE_F32 || k == VKA_TYPE_F32 || v == VKA_TYPE_F32;
    program->products = vka__products_in(VKA_TYPE_F32);
    if (c->exact || target->f16.path == VKA_PATH_PORTABLE) return &none;
    if (q == VKA_TYPE_BF16 && k == q && v == q && target->bf16.path != VKA_PATH_PORTABLE) {
        program->products = vka__products_in(VKA_TYPE_BF16);
        return &target->bf16;
    }
    scale_into_f16(target, problem, job, program);
    return &target->f16;
}

/* The most that a job's row may have as its `in_pairs`. */
static uint16_t pairs_for(const vka__target *target, int job, const vka__constants *c) {
    if (!target->has_pairs || !target->quirks.style.multiplies_pairs || c->exact ||
        job == VKA_JOB_BIAS_GRADIENT || job == VKA_KERNEL_FORWARD_INT8) {
        return 0;
    }
    return vka__has_feature(&target->abilities, VKA_PAIR_PRODUCT) ? 2 : 1;
}

static void use_pairs(const vka__target *target, const vka_problem *problem, int job,
                      vka__program *program) {
    program->back_end = VKA_BACK_END_PAIRS;
    program->constants.transposed = program->constants.conversion_rounds = true;
    program->constants.dots_pairs = vka__has_feature(&target->abilities, VKA_PAIR_PRODUCT);
    scale_into_f16(target, problem, job, program);
}

static void set_back_end(const vka__target *target, const vka__matrices *matrices, int job,
                         vka__program *program) {
    vka__constants *c = &program->constants;
    const vka__style *style = &target->quirks.style;
    program->is_unrolled = style->unrolls;
    c->fetches_late = style->fetches_late;
    c->keeps_scalars = style->keeps_scalars;
    c->sinks_products = style->sinks_products;
    c->warp_size = c->fragment_rows = c->own_rows = c->sharers = 1;
    c->fragment = c->elements = VKA_CHUNK;
    if (matrices->path == VKA_PATH_PORTABLE) return;

    const vka__layout *layout = &matrices->layout;
    program->back_end = VKA_BACK_END_SHARED;
    program->required_subgroup_size = target->requires_subgroup_size ? target->subgroup_size : 0;
    c->hoists = style->hoists;
    c->bare_accesses = style->bare_accesses;
    c->warp_size = target->subgroup_size;
    c->fragment_rows = target->fragment_rows;
    c->fragment = target->fragment;
    c->conversion_rounds = matrices->rounds;
    c->loads_ahead = style->loads_ahead;
    c->joins_copy = style->joins_copy;
    c->delays_loads = style->delays_loads;
    c->shuffles_by_xor = style->shuffles_by_xor;
    c->transposed = style->transposes;
    if (matrices->path == VKA_PATH_MATRIX_SHARED) {
        c->always_rescales = target->quirks.has_one_barrier && !vka__jobs[job].is_backward;
        return;
    }

    program->back_end = layout->held_as_columns ? VKA_BACK_END_COLUMNS : VKA_BACK_END_ROWS;
    c->loads_by_lane = style->loads_by_lane && style->transposes && layout->has_adjacent_operands;
    c->elements = layout->elements;
    c->own_rows = layout->own_rows;
    c->sharers = layout->sharers;
    c->lane_bit_rows = layout->lane_bit_rows;
    c->lane_bit_columns = layout->lane_bit_columns;
    c->own_row_offsets = layout->own_row_offsets;
    c->element_rows = layout->element_rows;
    c->element_columns = layout->element_columns;
}

static void set_variants(const vka_problem *problem, vka__constants *c) {
    c->width_qk = (uint32_t)problem->head_size;
    c->width_v = (uint32_t)problem->v_head_size;
    c->bias_type = has(problem, VKA_FEATURE_BIAS) ? problem->bias_type : 0;
    c->page_size = (uint32_t)problem->page_size;
    c->banded =
        has(problem, VKA_FEATURE_CAUSAL) || problem->has_window_left || problem->has_window_right;
    c->packed = has(problem, VKA_FEATURE_PACKED_Q | VKA_FEATURE_PACKED_K);
    c->masked = has(problem, VKA_FEATURE_MASK);
    c->query_block_size = (uint32_t)problem->query_block_size;
    c->key_block_size = (uint32_t)problem->key_block_size;
    c->alibi = has(problem, VKA_FEATURE_ALIBI);
    c->softcap = problem->softcap != 0;
    c->dropout = problem->dropout != 0;
}

static void set_hash(const vka_problem *problem, vka__flex_role role, vka__program *program) {
    const uint64_t hash = vka__flex_hash(problem, role);
    memcpy(program->flex_hashes[role], &hash, sizeof hash);
}

static void set_programs(const vka__recipe *recipe, int job, vka__program *program) {
    const vka_problem *problem = &recipe->problem;
    vka__constants *c = &program->constants;
    if (vka__jobs[job].reads_d_s) return;
    c->mask_program = problem->mask_program_length != 0;
    c->score_program = problem->score_program_length != 0;
    const bool is_blocked_forward = c->key_block_size != 0 && !vka__jobs[job].is_backward;
    c->tile_has_one_head = (c->mask_program || is_blocked_forward) && !vka__jobs[job].is_decode;
    set_hash(problem, VKA_FLEX_MASK, program);
    set_hash(problem, VKA_FLEX_SCORE, program);
}

/* Every other variant is part of dS, so their problems share a pipeline. */
static void set_tensors_of_reader(const vka_problem *problem, vka__program *program) {
    vka__constants *c = &program->constants;
    c->alibi = c->softcap = c->dropout = false;
    c->width_v = c->width_qk;
    c->streamed_type_qk = problem->k_type;
    c->streamed_type_v = program->products.output.operand;
    c->result_type_qk = problem->d_q_type;
}

static void set_role(const vka_problem *problem, const vka__job *job, vka__apart apart,
                     vka__program *program) {
    vka__constants *c = &program->constants;
    program->shader = job->shader;
    c->holds_keys = job->holds_keys;
    c->dots_v = job->dots_v;
    c->sums_qk = job->sums_qk;
    c->sums_v = job->sums_v && !(job->sums_qk && apart == VKA_APART_IN_DISPATCHES);
    c->by_side = job->sums_qk && job->sums_v && apart == VKA_APART_IN_WARPS;
    c->stores_d_s = job->stores_d_s;
    c->reads_d_s = job->reads_d_s;
    if (job->reads_d_s) {
        set_tensors_of_reader(problem, program);
        return;
    }

    /* The types of unused tensors stay 0, so that more problems share a pipeline. */
    const uint32_t d_o_type = job->is_backward ? problem->d_o_type : 0;
    c->held_type_qk = c->holds_keys ? problem->k_type : problem->q_type;
    c->held_type_v = c->holds_keys ? problem->v_type : d_o_type;
    c->streamed_type_qk = c->holds_keys ? problem->q_type : problem->k_type;
    c->streamed_type_v = c->holds_keys ? d_o_type : problem->v_type;
    if (c->sums_qk) c->result_type_qk = c->holds_keys ? problem->d_k_type : problem->d_q_type;
    if (c->sums_v) c->result_type_v = job->is_backward ? problem->d_v_type : problem->o_type;
    if (job->shader == VKA_SHADER_BIAS_GRADIENT) c->result_type_qk = problem->d_bias_type;
}

/* See shaders/tile/care.glsl. Forward can meet unusual values only in scaling K and V. In backward
 * they can also make dS too large for fp16, or dP too large for fp32. */
static uint32_t care_of(const vka_problem *problem, const vka__program *program) {
    const vka__constants *c = &program->constants;
    if (c->reads_d_s) return VKA_CARE_NEVER;
    if (c->flushes || program->shader == VKA_SHADER_BIAS_GRADIENT) return VKA_CARE_ALWAYS;
    if (program->shader == VKA_SHADER_FORWARD) {
        const bool streams_f16 = problem->k_type == VKA_TYPE_F16 && problem->v_type == VKA_TYPE_F16;
        return c->scaled && !streams_f16 ? VKA_CARE_ON_RETRY : VKA_CARE_NEVER;
    }
    const bool has_room = (program->back_end == VKA_BACK_END_PORTABLE || !c->sums_qk) &&
                          inputs_are(problem, VKA_TYPE_F16) && problem->d_o_type == VKA_TYPE_F16;
    return has_room ? VKA_CARE_NEVER : VKA_CARE_ON_RETRY;
}

/* Two grids of warps run one side's code, so the sides must be alike; see sums_side. */
static bool can_part_in_warps(const vka__target *target, const vka_problem *problem,
                              vka_path path) {
    const vka__abilities *limits = &target->abilities;
    const bool has_room =
        limits->max_subgroups >= 2 && limits->max_threads >= 2 * target->subgroup_size;
    return path == VKA_PATH_MATRIX && has_room && problem->head_size == problem->v_head_size &&
           problem->k_type == problem->v_type && problem->q_type == problem->d_o_type &&
           problem->d_k_type == problem->d_v_type;
}

static void apply_overrides(vka__tuning_row *row, vka__target *target, vka__matrices *matrices) {
    const vka__overrides *overrides = &row->overrides;
    const uint32_t bits = vka__style_bits(&target->quirks.style);
    target->quirks.style =
        vka__style_from_bits((bits | overrides->styles_on) & ~overrides->styles_off);
    if (!target->quirks.style.multiplies_pairs) row->in_pairs = 0;

    const uint16_t size = overrides->subgroup_size;
    if (size == 0 || !vka__target_offers_subgroup(target, size)) return;
    if (matrices->path == VKA_PATH_PORTABLE) {
        row->subgroup_size = size;
    } else if (size == matrices->other_subgroup_size) {
        target->subgroup_size = size;
        matrices->layout = matrices->other_layout;
    }
}

static void describe_job(const vka__target *device, vka__form form, vka__table profile, int job,
                         vka__recipe *recipe) {
    vka__target target = vka__target_in_form(device, form);
    const vka_problem *problem = &recipe->problem;
    vka__program *program = &recipe->programs[vka__tiled_program_id(job, false)];
    vka__matrices matrices = *choose_operands(&target, problem, job, program);
    /* Where 8 bits are never taken, their job is described as an exact one. */
    if (job == VKA_KERNEL_FORWARD_INT8)
        recipe->int8_from = vka__int8_threshold_of(&target, problem);
    const bool in_int8 = job == VKA_KERNEL_FORWARD_INT8 && recipe->int8_from.rows != 0;
    if (in_int8) matrices = target.f16;
    /* The bias gradient is bound by its writes, so modules for each layout would only add size. */
    if (job == VKA_JOB_BIAS_GRADIENT && matrices.path == VKA_PATH_MATRIX) {
        matrices.path = VKA_PATH_MATRIX_SHARED;
    }
    vka__tuning_row row = {.path = (uint16_t)matrices.path,
                           .kernel = (uint16_t)vka__jobs[job].kernel,
                           .head_size =
                               vka__head_class(vka__max(problem->head_size, problem->v_head_size)),
                           .k_types = (uint16_t)(1U << problem->k_type),
                           .v_head_size = (uint16_t)problem->v_head_size,
                           .in_pairs = pairs_for(&target, job, &program->constants),
                           .few_keys = problem->max_k_len <= VKA_FEW_KEYS,
                           .large_file = vka__has_large_register_file(&target.abilities),
                           .compiler = (uint16_t)vka__compiler_of(&target.abilities),
                           .integrated = target.abilities.is_integrated};
    if (can_part_in_warps(&target, problem, matrices.path)) row.tiles.apart = VKA_APART_IN_WARPS;
    vka__tables_look_up(target.architecture, profile, &row);
    /* The 8-bit matrices are written for one lane layout. */
    if (in_int8 && matrices.path == VKA_PATH_MATRIX) row.overrides.subgroup_size = 0;
    if (form == VKA_FORM_TUNED) apply_overrides(&row, &target, &matrices);
    if (row.subgroup_size != 0 && vka__target_offers_subgroup(&target, row.subgroup_size)) {
        program->required_subgroup_size = row.subgroup_size;
    }
    set_back_end(&target, &matrices, job, program);
    if (row.in_pairs) use_pairs(&target, problem, job, program);
    set_variants(problem, &program->constants);
    set_programs(recipe, job, program);

    row.tiles.apart = (uint16_t)vka__min(row.tiles.apart, vka__most_apart(row.kernel));
    if (job == VKA_JOB_BIAS_GRADIENT && row.tiles.strip != 0) row.tiles.step = row.tiles.strip;
    set_role(problem, &vka__jobs[job], row.tiles.apart, program);
    if (in_int8) vka__use_int8(&target, program);
    program->constants.care = care_of(problem, program);
    if (!vka__jobs[job].is_decode) vka__geometry_fit_blocks(&program->constants, &row.tiles);
    vka__geometry_fit(&target.abilities, &row.tiles, program);
    if (job < VKA_KERNEL_COUNT) recipe->rows[job] = row;
}

static void describe_jobs(const vka__target *target, vka__table profile, vka__forms forms,
                          vka__recipe *recipe) {
    for (int job = 0; job < VKA_TILED_JOB_COUNT; job++) {
        describe_job(target, forms.of[vka__jobs[job].kernel], profile, job, recipe);
    }
    recipe->may_store_d_s = vka__may_store_d_s(&target->abilities, &recipe->problem,
                                               vka__recipe_job(recipe, VKA_JOB_SLAB_WRITER),
                                               vka__recipe_job(recipe, VKA_KERNEL_BACKWARD_DS),
                                               vka__recipe_job(recipe, VKA_KERNEL_BACKWARD_Q));
    const bool stores = recipe->may_store_d_s && !recipe->rows[VKA_KERNEL_BACKWARD_DS].tiles.apart;
    for (int job = 0; job < VKA_TILED_JOB_COUNT; job++) {
        vka__program *program = &recipe->programs[vka__tiled_program_id(job, false)];
        vka__program *aligned = &recipe->programs[vka__tiled_program_id(job, true)];
        if (job == VKA_KERNEL_BACKWARD_Q) program->constants.stores_d_s = stores;
        *aligned = *program;
        aligned->constants.aligned = true;
    }
    const vka__program *int8 = vka__recipe_job(recipe, VKA_KERNEL_FORWARD_INT8);
    if (!vka__is_in_int8(int8)) return;
    vka__describe_int8_pre_pass(int8, &recipe->problem, &recipe->programs[VKA_SHADER_FIND_AXIS]);
    vka__describe_int8_pre_pass(int8, &recipe->problem,
                                &recipe->programs[VKA_SHADER_ROUND_TO_INT8]);
}

bool vka__recipe_takes_int8(const vka__recipe *recipe, int64_t q_len, int64_t k_len) {
    const vka_problem *problem = &recipe->problem;
    const bool has_right = problem->has_window_right || has(problem, VKA_FEATURE_CAUSAL);
    const int64_t window = problem->window_left + problem->window_right + 1;
    const int64_t seen = problem->has_window_left && has_right ? vka__min(k_len, window) : k_len;
    return recipe->int8_from.rows != 0 && q_len * recipe->group >= recipe->int8_from.rows &&
           seen >= recipe->int8_from.keys;
}

int64_t vka__wave_size(const vka__recipe *recipe, vka__kernel kernel) {
    /* So many fit a compute unit however many registers they take. */
    const int64_t threads_per_unit = 256;
    const int64_t threads = vka__recipe_job(recipe, kernel)->constants.threads;
    return recipe->compute_units * vka__clamp(threads_per_unit / threads, 1, 8);
}

vka__kernel vka__recipe_forward_kernel(const vka__recipe *recipe, int64_t batch, int64_t q_len,
                                       int64_t k_len) {
    /* Tiles decide the order of sums, so one kernel must serve whatever sizes come. */
    if (recipe->problem.key_splits == 1) return VKA_KERNEL_FORWARD;
    const int64_t rows = q_len * recipe->group;
    if (rows <= 4) return VKA_KERNEL_DECODE_4;
    if (rows <= 16) return VKA_KERNEL_DECODE_16;
    if (rows <= VKA_DECODE_ROWS) return VKA_KERNEL_DECODE_64;
    if (recipe->problem.max_k_len <= VKA_FEW_KEYS) return VKA_KERNEL_FORWARD_SMALL;
    const int64_t tiles =
        vka__ceil_div(rows, vka__tile_rows(vka__recipe_job(recipe, VKA_KERNEL_FORWARD)));
    const uint64_t workgroups =
        vka__saturating_mul((uint64_t)(batch * recipe->problem.kv_heads), (uint64_t)tiles);
    /* Small tiles stream the keys more often, which only much idle room makes up for. Where a unit
     * has room for two large ones, splitting a long run of keys fills it better. */
    const int64_t room =
        k_len <= 2048 ? vka__wave_size(recipe, VKA_KERNEL_FORWARD) : recipe->compute_units;
    return workgroups < (uint64_t)room * 3 / 4 ? VKA_KERNEL_FORWARD_SMALL : VKA_KERNEL_FORWARD;
}

/* The proof reads K once more, which is too dear for decode, and holds only for the features that
 * never raise a score. With one key split, a row's order of steps must not depend on the other rows
 * of its tile. */
bool vka__recipe_skips_faint(const vka__recipe *recipe, int job) {
    const uint32_t harmless = ((VKA_FEATURE_ALLOW_INT8 << 1) - 1) & ~VKA_FEATURE_ALIBI;
    const vka_problem *problem = &recipe->problem;
    return has(problem, VKA_FEATURE_BIAS) && !has(problem, ~harmless) &&
           problem->score_program_length == 0 && !vka__jobs[job].is_decode &&
           problem->key_splits != 1;
}

bool vka__recipe_stores_d_s(const vka__recipe *recipe, int64_t q_len, int64_t k_len) {
    const int64_t least = recipe->forced_slab_size != 0 ? 1 : 512;
    return vka__recipe_job(recipe, VKA_KERNEL_BACKWARD_Q)->constants.stores_d_s && q_len >= least &&
           k_len >= least;
}

int64_t vka__most_splits(int64_t streamed) {
    return vka__min(streamed / VKA_LEAST_SPLIT, VKA_MAX_KEY_SPLITS);
}

int64_t vka__recipe_most_key_splits(const vka__recipe *recipe) {
    const vka_problem *problem = &recipe->problem;
    return problem->key_splits != 0 ? problem->key_splits : vka__most_splits(problem->max_k_len);
}

int64_t vka__recipe_most_query_splits(const vka__recipe *recipe) {
    const vka_problem *problem = &recipe->problem;
    if (problem->key_splits != 0 || problem->max_k_len == 0) return 1;
    return vka__most_splits(problem->max_q_len * recipe->group);
}

static void need_job(vka__recipe *recipe, int job) {
    const vka_problem *problem = &recipe->problem;
    const vka__constants *c = &vka__recipe_job(recipe, job)->constants;
    recipe->is_needed[vka__tiled_program_id(job, true)] = (c->width_qk | c->width_v) % 2 == 0;
    recipe->is_needed[vka__tiled_program_id(job, false)] =
        !(problem->promises & VKA_PROMISE_ALIGNED);
    recipe->is_needed[VKA_SHADER_SUMMARISE] |= c->masked != 0 || c->bias_type != 0;
    recipe->is_needed[VKA_SHADER_BOUND_SCORES] |= vka__recipe_skips_faint(recipe, job);
    recipe->is_needed[VKA_SHADER_SUMMARISE_BLOCKS] |= c->key_block_size != 0;
    recipe->is_needed[VKA_SHADER_ORDER_TILES] |= c->key_block_size != 0;
    recipe->is_needed[VKA_SHADER_CLASSIFY_BLOCKS] |= vka__classes_own_blocks(problem);
}

static void need_forward(vka__recipe *recipe) {
    const vka_problem *problem = &recipe->problem;
    const int64_t least_q_len = vka__max(problem->min_q_len, 1);
    recipe->is_needed[VKA_SHADER_APPEND] = has(problem, VKA_FEATURE_APPEND);
    if (problem->max_q_len == 0) return;
    const vka__kernel first = vka__recipe_forward_kernel(recipe, 1, least_q_len, 0);
    const vka__kernel last = vka__recipe_forward_kernel(recipe, problem->max_batch,
                                                        problem->max_q_len, problem->max_k_len);
    const bool is_ever_exact = !vka__recipe_takes_int8(recipe, least_q_len, 0);
    for (int kernel = first; is_ever_exact && kernel <= (int)last; kernel++)
        need_job(recipe, kernel);
    if (vka__recipe_takes_int8(recipe, problem->max_q_len, problem->max_k_len)) {
        need_job(recipe, VKA_KERNEL_FORWARD_INT8);
        recipe->is_needed[VKA_SHADER_FIND_AXIS] = true;
        recipe->is_needed[VKA_SHADER_ROUND_TO_INT8] = true;
    }
    recipe->is_needed[VKA_SHADER_COMBINE] = vka__recipe_most_key_splits(recipe) > 1;
}

static void need_backward(vka__recipe *recipe) {
    const vka_problem *problem = &recipe->problem;
    need_job(recipe, VKA_KERNEL_BACKWARD_Q);
    need_job(recipe, VKA_KERNEL_BACKWARD_KV);
    if (!vka__recipe_job(recipe, VKA_KERNEL_BACKWARD_KV)->constants.sums_v)
        need_job(recipe, VKA_KERNEL_BACKWARD_V);
    if (vka__recipe_stores_d_s(recipe, problem->max_q_len, problem->max_k_len)) {
        need_job(recipe, VKA_JOB_SLAB_WRITER);
        need_job(recipe, VKA_KERNEL_BACKWARD_DS);
    }
    if (has(problem, VKA_FEATURE_BIAS_GRAD)) need_job(recipe, VKA_JOB_BIAS_GRADIENT);
    recipe->is_needed[VKA_SHADER_STATISTICS] = true;
    recipe->is_needed[VKA_SHADER_ADD_SPLITS] = vka__recipe_most_query_splits(recipe) > 1;
    recipe->is_needed[VKA_SHADER_SINK_GRADIENT] = has(problem, VKA_FEATURE_SINKS);
}

vka__forms vka__first_forms(const vka__target *target) {
    vka__forms forms;
    for (int kernel = 0; kernel < VKA_KERNEL_COUNT; kernel++) {
        forms.of[kernel] = target->quirks.first_form;
    }
    return forms;
}

void vka__recipe_make_in(const vka__target *target, vka__table profile, vka__forms forms,
                         const vka_problem *resolved, vka__recipe *recipe) {
    memset(recipe, 0, sizeof *recipe);
    recipe->problem = *resolved;
    recipe->group = (uint32_t)(resolved->q_heads / resolved->kv_heads);
    recipe->compute_units = target->compute_units;
    recipe->forced_slab_size = target->forced_slab_size;
    for (uint32_t shader = 0; shader < VKA_SMALL_SHADER_COUNT; shader++) {
        recipe->programs[shader].shader = shader;
        recipe->programs[shader].is_unrolled = target->quirks.style.unrolls;
    }
    if (target->abilities.features >> VKA_MEMORY_MODEL & 1) {
        recipe->programs[VKA_SHADER_SUMMARISE].back_end = VKA_BACK_END_MEMORY_MODEL;
        recipe->programs[VKA_SHADER_BOUND_SCORES].back_end = VKA_BACK_END_MEMORY_MODEL;
        recipe->programs[VKA_SHADER_CHECK_INDICES].back_end = VKA_BACK_END_MEMORY_MODEL;
        recipe->programs[VKA_SHADER_CLASSIFY_BLOCKS].back_end = VKA_BACK_END_MEMORY_MODEL;
    }
    set_hash(resolved, VKA_FLEX_MASK, &recipe->programs[VKA_SHADER_CLASSIFY_BLOCKS]);
    describe_jobs(target, profile, forms, recipe);

    recipe->is_needed[VKA_SHADER_CHECK_INDICES] = recipe->is_needed[VKA_SHADER_CLEAR] =
        vka__problem_has_indices(resolved) && vka__problem_attends(resolved);
    if (resolved->passes & VKA_PASS_BIT(VKA_PASS_FORWARD)) need_forward(recipe);
    if (resolved->passes & VKA_PASS_BIT(VKA_PASS_BACKWARD)) need_backward(recipe);
    recipe->is_needed[VKA_SHADER_MERGE] = resolved->passes & VKA_PASS_BIT(VKA_PASS_MERGE);
    if (resolved->passes & VKA_PASS_BIT(VKA_PASS_CLASSIFY))
        recipe->is_needed[VKA_SHADER_CLASSIFY_BLOCKS] = true;
}
