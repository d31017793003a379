/* Turns the runtime's calls into plans, and keeps the plans that were used last. */
#ifndef VKA_RUNTIME_RUN_PLANS_H
#define VKA_RUNTIME_RUN_PLANS_H

#include "runtime/device/queue.h"

/* A plan is only some 7 KB, and the last one to go takes its pipelines with it. */
enum { VKA__KEPT_PLANS = 512 };

typedef struct vka__kept_plan {
    vka_problem problem;
    vka_plan *plan;
} vka__kept_plan;

/* Set `context`, `queue` and `check`, and zero the rest. */
typedef struct vka__plans {
    vka_context *context;
    vka__queue *queue;
    vka_check_desc check; /* Zeroed: pipelines are never checked. */
    uint64_t created;
    size_t count;
    vka__kept_plan kept[VKA__KEPT_PLANS]; /* The most recently used comes first. */
} vka__plans;

/* Validates and resolves both. The problem gets the pass, the promises and the bounds of the
 * narrowest plan that is worth keeping for such calls. */
vka_status vka__resolve_for_runtime(const vka_problem *problem_in, const vka_call *call_in,
                                    vka_problem *problem, vka_call *call, vka_error *error);

/* The plan stays valid until the next call of either function. */
vka_status vka__plans_get(vka__plans *plans, const vka_problem *problem, const vka_plan **plan,
                          vka_error *error);
void vka__plans_clear(vka__plans *plans);

#endif
