/* Runs a graph with its attention on vkattn.
 *
 * ggml is handed a copy of the list of nodes, in which two stand-ins replace each attention node:
 *  - its weight: the node with no buffer, which ggml skips but counts when it sizes its submits;
 *  - its marker: a FILL over the same memory with the same sources, so that ggml places the same
 *    barriers. The layer knows the FILL by its push constants, and records vkattn for its dispatch.
 * The program's own graph and tensors are never written. */
#ifndef VKA_GGML_LAYER_GRAPH_H
#define VKA_GGML_LAYER_GRAPH_H

#include "attention/stream.h"
#include "layer/vulkan.h"

typedef struct gg_job {
    gg_whole_tensor weight, marker;
    int node_index;
    gg_call call;
    uint32_t slice_count, slices_recorded;
} gg_job;

typedef struct gg_backend {
    const gg_library *library;
    void *handle; /* The ggml_backend_t. */
    int (*compute)(void *handle, gg_graph *graph);
    gg_device *device;
    vka_ggml_stream *stream;
    /* Records a job's next slice. */
    bool (*record)(struct gg_backend *backend, const gg_job *job, VkCommandBuffer commands);

    /* ggml keeps pointers to the stand-ins from one graph to the next, so a job never moves. */
    gg_job **jobs;
    size_t job_count, jobs_allocated;
    gg_whole_graph part; /* What ggml is to run next. */
    gg_tensor **nodes;   /* Of the part. */
    size_t node_capacity, part_count;
} gg_backend;

/* The next free job, to be filled and added. NULL if there is no room. */
gg_job *gg_next_job(gg_backend *backend);
void gg_add_job(gg_backend *backend, const gg_graph *graph, int node_index, uint32_t slice_count);

/* Runs the graph with the jobs that were added. False unless all of them were recorded. */
bool gg_run_jobs(gg_backend *backend, gg_graph *graph, int *status);

void gg_free_jobs(gg_backend *backend);

VKAPI_ATTR void VKAPI_CALL gg_push_constants(VkCommandBuffer commands, VkPipelineLayout layout,
                                             VkShaderStageFlags stages, uint32_t offset,
                                             uint32_t size, const void *values);
VKAPI_ATTR void VKAPI_CALL gg_dispatch(VkCommandBuffer commands, uint32_t x, uint32_t y,
                                       uint32_t z);

#endif
