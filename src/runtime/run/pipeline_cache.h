/* A VkPipelineCache that lives on in a file. Trouble with the file is logged, and costs only time.
 */
#ifndef VKA_RUNTIME_RUN_PIPELINE_CACHE_H
#define VKA_RUNTIME_RUN_PIPELINE_CACHE_H

#include "base/system.h"
#include "runtime/device/gpu.h"

typedef struct vka__disk_cache {
    char path[VKA__PATH_SIZE]; /* Set before opening. Empty: keep it in memory only. */
    const vka__gpu *gpu;
    VkPipelineCache handle;
    size_t saved_size; /* Of the driver's data when it last matched the file. */
} vka__disk_cache;

vka_status vka__disk_cache_open(vka__disk_cache *cache, const vka__gpu *gpu, vka_error *error);
/* Writes the file if the cache has grown. */
void vka__disk_cache_save(vka__disk_cache *cache);
void vka__disk_cache_close(vka__disk_cache *cache);

#endif
