/* A VkPipelineCache that lives on in a file. Trouble with the file is logged, and costs only time.
 */
#ifndef VKA_RUNTIME_RUN_PIPELINE_CACHE_H
#define VKA_RUNTIME_RUN_PIPELINE_CACHE_H

#include "base/error.h"
#include "base/system.h"

#include <vulkan/vulkan_core.h>

/* The device that a cache belongs to. All that it points to outlives the cache. */
typedef struct vka__cache_owner {
    const vka__allocator *allocator;
    const vka__logger *logger;
    const VkPhysicalDeviceProperties *properties;
    VkDevice device;
    PFN_vkCreatePipelineCache create;
    PFN_vkGetPipelineCacheData get_data;
    PFN_vkDestroyPipelineCache destroy;
} vka__cache_owner;

typedef struct vka__disk_cache {
    char path[VKA__PATH_SIZE]; /* Set before opening. Empty: keep it in memory only. */
    vka__cache_owner owner;
    VkPipelineCache handle;
    size_t saved_size; /* Of the driver's data when it last matched the file. */
} vka__disk_cache;

VkResult vka__disk_cache_open(vka__disk_cache *cache, const vka__cache_owner *owner);
/* Writes the file if the cache has grown. */
void vka__disk_cache_save(vka__disk_cache *cache);
void vka__disk_cache_close(vka__disk_cache *cache);

#endif
