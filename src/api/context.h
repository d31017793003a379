/* The inside of a context and of a plan. */
#ifndef VKA_API_CONTEXT_H
#define VKA_API_CONTEXT_H

#include "select/plan/recipe.h"
#include "vk/pipelines.h"

#include <vkattn/vulkan.h>

struct vka_context {
    vka__device device;
    vka__pipelines pipelines;
    vka__logger logger;
    vka__target target; /* Fixed once the context is created. */
    vka__mutex profile_mutex;
    vka__profile profile;
};

struct vka_plan {
    vka_context *context;
    uint64_t workspace_size;
    vka__recipe recipe;
    vka__pipeline *pipelines[VKA_SLOT_COUNT];
};

/* A plan on a target and with tuning rows other than the context's own. */
vka_status vka__plan_create_for(vka_context *context, const vka__target *target, vka__table rows,
                                const vka_problem *problem, vka_plan **plan, vka_error *error);

#endif
