/* A node's way into one of ggml's command buffers. Both routes take it. */
#ifndef VKA_GGML_ATTENTION_STREAM_H
#define VKA_GGML_ATTENTION_STREAM_H

#include "attention/tensor.h"

#include <stdbool.h>
#include <vkattn/ggml.h>

typedef struct gg_call {
    const vka_plan *plan;
    vka_call call;
    bool has_workspace;
    double submits; /* Its work, as a share of what one submit may hold. */
} gg_call;

/* Makes all that recording the node needs. False if it stays with ggml, which is counted. */
bool gg_prepare(vka_ggml_stream *stream, const gg_tensor *node, gg_call *prepared);

/* Records one of its slices, and counts the call with the first. False after a warning. */
bool gg_record(vka_ggml_stream *stream, const gg_call *prepared, uint32_t slice,
               uint32_t slice_count, VkCommandBuffer commands);

/* Orders all that computes or copies before it against all that does so after it. */
void gg_barrier(const vka_ggml *ggml, VkCommandBuffer commands);

#endif
