/* The memory that a runtime keeps between calls: the workspace, the arenas of vka_run_host and the
 * staging buffer. It is kept only for speed, so it gives way when memory is short. The lock is
 * held, and no transfer is under way. */
#ifndef VKA_RUNTIME_MEMORY_SCRATCH_H
#define VKA_RUNTIME_MEMORY_SCRATCH_H

#include "runtime/state.h"

/* Each is within the device's cap. */
typedef struct vka__scratch_sizes {
    uint64_t workspace;
    const uint64_t *arenas;
    size_t arena_count;
} vka__scratch_sizes;

/* Makes each at least that large. What they held may be lost. */
vka_status vka__scratch_reserve(vka_runtime *runtime, vka__scratch_sizes sizes, vka_error *error);

/* Frees the arenas if they have grown too large to keep. */
void vka__scratch_limit_arenas(vka_runtime *runtime);

/* Waits for the device first. */
void vka__scratch_free(vka_runtime *runtime);

#endif
