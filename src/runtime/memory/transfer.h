/* Copies between strided host memory and device buffers. The staging buffer has two halves: the
 * host works on one while the device works on the other. */
#ifndef VKA_RUNTIME_MEMORY_TRANSFER_H
#define VKA_RUNTIME_MEMORY_TRANSFER_H

#include "runtime/device/queue.h"
#include "runtime/memory/host_view.h"

/* Bytes in the staging buffer that belong to a view, once the device has put them there. */
typedef struct vka__arrival {
    vka__host_view view;
    uint64_t from;
    uint64_t size;
    char *staged;
} vka__arrival;

typedef struct vka__staging_half {
    uint64_t used;
    uint64_t ticket;
    size_t arrival_count;
    vka__arrival arrivals[8];
} vka__staging_half;

/* Set `queue` and zero the rest. */
typedef struct vka__transfer {
    vka__queue *queue;
    vka__storage staging;     /* Made when first needed. */
    VkCommandBuffer commands; /* Begun and not yet submitted, or null. */
    int current;
    vka__staging_half halves[2];
} vka__transfer;

/* Makes the staging buffer now, rather than at the first copy. */
vka_status vka__transfer_prepare(vka__transfer *transfer, vka_error *error);

/* On the device the view is packed, from `offset` on. An upload has read the view when it returns;
 * a download has written it only after vka__transfer_finish. */
vka_status vka__upload(vka__transfer *transfer, const vka__host_view *view, VkBuffer buffer,
                       uint64_t offset, vka_error *error);
vka_status vka__download(vka__transfer *transfer, const vka__host_view *view, VkBuffer buffer,
                         uint64_t offset, vka_error *error);

/* Submits the copies so far. Call it before anything else uses the queue. */
vka_status vka__transfer_flush(vka__transfer *transfer, vka_error *error);

/* Completes the copies if `status` is VKA_OK and drops them otherwise. Returns the first failure.
 */
vka_status vka__transfer_finish(vka__transfer *transfer, vka_status status, vka_error *error);

#endif
