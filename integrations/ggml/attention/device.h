/* vkattn on one of ggml's devices: its context, and the plans that all of its streams share. */
#ifndef VKA_GGML_ATTENTION_DEVICE_H
#define VKA_GGML_ATTENTION_DEVICE_H

#include "attention/files.h"
#include "base/mutex.h"
#include "tally.h"

#include <vkattn/ggml.h>

#define GG_DEVICE_FUNCTIONS(X)                                                                     \
    X(AllocateMemory)                                                                              \
    X(BindBufferMemory)                                                                            \
    X(CmdPipelineBarrier)                                                                          \
    X(CreateBuffer)                                                                                \
    X(CreateFence)                                                                                 \
    X(CreatePipelineCache)                                                                         \
    X(DestroyBuffer)                                                                               \
    X(DestroyFence)                                                                                \
    X(DestroyPipelineCache)                                                                        \
    X(FreeMemory)                                                                                  \
    X(GetBufferMemoryRequirements)                                                                 \
    X(GetPipelineCacheData)                                                                        \
    X(WaitForFences)

#define GG_FUNCTION_MEMBER(name) PFN_vk##name name;

typedef struct gg_plan {
    struct gg_plan *next;
    vka_problem problem;
    vka_plan *plan; /* NULL: it cannot be made, and is not tried again. */
} gg_plan;

struct vka_ggml {
    vka_ggml_desc desc;
    vka__logger logger;
    VkPhysicalDeviceProperties properties;
    VkPhysicalDeviceMemoryProperties memory;
    vka_requirements *requirements;
    VkDevice device;
    GG_DEVICE_FUNCTIONS(GG_FUNCTION_MEMBER)
    gg_files files;
    vka_context *context; /* NULL until it has started. */
    uint32_t compute_units;

    gg_tally *tally; /* The launcher's. NULL: each stream keeps its own, and logs it at its end. */
    double submit_limit; /* Operations. 0: what suits the device. */

    vka__mutex lock; /* Guards the files and what follows. */
    gg_plan *plans;  /* The last used first. */
    uint64_t pipelines_saved;
    vka_error last_refusal;
};

/* A vka_submit_fn for a vka_ggml. With no commands, it waits for all that the queue has been given.
 */
VkResult gg_submit_and_wait(void *user, VkCommandBuffer commands);

/* The plan lives as long as the device. NULL, after a warning, if there can be none. */
const vka_plan *gg_plan_for(vka_ggml *ggml, const vka_problem *problem);

/* Warns that nodes stay with ggml, unless the last warning was by the same rule. */
void gg_warn_of_refusal(vka_ggml *ggml, const vka_error *refusal);

#endif
