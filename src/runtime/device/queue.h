/* Submits command buffers from a ring. Each submit gets the next ticket, and is ordered after all
 * earlier ones by a barrier. */
#ifndef VKA_RUNTIME_DEVICE_QUEUE_H
#define VKA_RUNTIME_DEVICE_QUEUE_H

#include "problem/operands.h"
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
    /* Binary, for a HIP that imports no timeline. Null until they are exported. */
    VkSemaphore ready, done;
    size_t borrowed_count;
    VkBuffer borrowed[VKA_MAX_OPERANDS];
} vka__queue;

/* Close it also after a failure. */
vka_status vka__queue_open(vka__queue *queue, const vka__gpu *gpu, vka_error *error);
void vka__queue_close(vka__queue *queue);

/* Says that the next submits use a buffer of CUDA's or HIP's, until `borrowed_count` is reset. Each
 * takes it from the external queue family and gives it back, or its contents would be undefined. */
void vka__queue_borrow(vka__queue *queue, VkBuffer buffer);

/* Starts the next command buffer, dropping one that was begun and never submitted. */
vka_status vka__queue_begin(vka__queue *queue, bool timed, VkCommandBuffer *commands,
                            vka_error *error);

/* Orders all later computing and copying after all earlier. */
void vka__queue_barrier(const vka__queue *queue, VkCommandBuffer commands);

/* Submits what was begun. The values are on the shared timeline; 0 is none. */
vka_status vka__queue_submit(vka__queue *queue, uint64_t wait_value, uint64_t signal_value,
                             vka_error *error);

/* Submits no commands, but a wait for a binary semaphore that holds up all later submits, or a
 * signal that follows all earlier ones. Either may be null. */
vka_status vka__queue_synchronise(vka__queue *queue, VkSemaphore wait, VkSemaphore signal,
                                  vka_error *error);

/* Submits someone else's commands, and waits for them. */
VkResult vka__queue_run(vka__queue *queue, VkCommandBuffer commands);

vka_status vka__queue_wait(vka__queue *queue, uint64_t ticket, vka_error *error);

/* Waits for everything, for callers that are about to free what it uses and cannot fail. */
void vka__queue_drain(vka__queue *queue);

#endif
