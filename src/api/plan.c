#include "api/context.h"

#include "problem/problem.h"
#include "select/call/workspace.h"

vka_status vka__plan_create_for(vka_context *context, const vka__target *target, vka__table rows,
                                const vka_problem *problem, vka_plan **plan, vka_error *error) {
    vka_problem resolved;
    VKA_TRY(vka__problem_resolve(problem, &resolved, error));
    vka_plan *created =
        vka__allocate(&context->device.adapter.allocator, 1, sizeof *created, error);
    if (!created) return VKA_ERROR_OUT_OF_HOST_MEMORY;
    created->context = context;
    vka__recipe_make(target, rows, &resolved, &created->recipe);
    created->workspace_size = vka__workspace_bound(&created->recipe);

    for (int slot = 0; slot < VKA_SLOT_COUNT; slot++) {
        if (!created->recipe.is_needed[slot]) continue;
        const vka_status status = vka__pipeline_acquire(
            &context->pipelines, &created->recipe.programs[slot], &created->pipelines[slot], error);
        if (status != VKA_OK) {
            vka_plan_destroy(created);
            return status;
        }
    }
    *plan = created;
    return VKA_OK;
}

vka_status vka_plan_create(vka_context *context, const vka_problem *problem, vka_plan **plan,
                           vka_error *error) {
    VKA_TRY(vka__require((const void *)plan, "plan", error));
    *plan = NULL;
    VKA_TRY(vka__require(context, "context", error));
    vka__mutex_lock(&context->profile_mutex);
    const vka__profile profile = context->profile;
    vka__mutex_unlock(&context->profile_mutex);
    return vka__plan_create_for(context, &context->target,
                                (vka__table){profile.rows, profile.count}, problem, plan, error);
}

void vka_plan_destroy(vka_plan *plan) {
    if (!plan) return;
    for (int slot = 0; slot < VKA_SLOT_COUNT; slot++) {
        vka__pipeline_release(&plan->context->pipelines, plan->pipelines[slot]);
    }
    vka__free(&plan->context->device.adapter.allocator, plan);
}

uint64_t vka_plan_workspace_size(const vka_plan *plan) {
    return plan ? plan->workspace_size : 0;
}
