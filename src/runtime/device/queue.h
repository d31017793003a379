/* Submits command buffers from a ring. Each submit gets the next ticket, and is ordered after all
 * earlier ones by a barrier. */
#ifndef VKA_RUNTIME_DEVICE_QUEUE_H
#define VKA_RUNTIME_DEVICE_QUEUE_H

#include "runtime/device/gpu.h"

enum { VKA__QUEUE_DEPTH = 32 };

typedef struct vka__submission {
    VkCommandBuffer commands;
    VkFence fence;
    bool timed;
} vka__submission;

typedef struct vka__queue {
    const vka__gpu *gpu;
    VkQueue handle;
    VkCommandPool pool;
    VkQueryPool timestamps; /* Two for each submission. Null if the queue has none. */
    VkSemaphore shared;     /* The timeline that CUDA or HIP may import. */
    uint64_t shared_value;  /* The last that a submit raises it to. */
    uint64_t submitted;     /* The last ticket given out, */
    uint64_t finished;      /* and the last one that is known to have run. */
    double seconds;         /* Grows by each timed submit's duration, once that is waited for. */
    vka__submission submissions[VKA__QUEUE_DEPTH];
} vka__queue;

/* Close it also after a failure. */
vka_status vka__queue_open(vka__queue *queue, const vka__gpu *gpu, vka_error *error);
void vka__queue_close(vka__queue *queue);

/* Starts the next command buffer, dropping one that was begun and never submitted. */
vka_status vka__queue_begin(vka__queue *queue, bool timed, VkCommandBuffer *commands,
                            vka_error *error);

/* Orders all later computing and copying after all earlier. */
void vka__queue_barrier(const vka__queue *queue, VkCommandBuffer commands);

/* Submits what was begun. The values are on the shared timeline; 0 is none. */
vka_status vka__queue_submit(vka__queue *queue, uint64_t wait_value, uint64_t signal_value,
                             vka_error *error);

/* Submits someone else's commands, and waits for them. */
VkResult vka__queue_run(vka__queue *queue, VkCommandBuffer commands);

vka_status vka__queue_wait(vka__queue *queue, uint64_t ticket, vka_error *error);

/* Waits for everything, for callers that are about to free what it uses and cannot fail. */
void vka__queue_drain(vka__queue *queue);

#endif
