/* Copies between strided host memory and device buffers. The staging buffer has two halves: the
 * host works on one, with several threads, while the device works on the other. */
#ifndef VKA_RUNTIME_MEMORY_TRANSFER_H
#define VKA_RUNTIME_MEMORY_TRANSFER_H

#include "base/workers.h"
#include "runtime/device/queue.h"
#include "runtime/memory/host_view.h"

/* Some of a view's packed bytes, and their place in the staging buffer. */
typedef struct vka__parcel {
    vka__host_view view;
    uint64_t from;
    uint64_t size;
    char *staged;
} vka__parcel;

typedef struct vka__staging_half {
    uint64_t used;
    uint64_t ticket;
    size_t arrival_count;
    vka__parcel arrivals[8]; /* To be unpacked, once the device has written them. */
} vka__staging_half;

/* Set `queue` and zero the rest. */
typedef struct vka__transfer {
    vka__queue *queue;
    vka__storage staging;     /* Made when first needed. */
    vka__workers copiers;     /* Likewise. */
    VkCommandBuffer commands; /* Begun and not yet submitted, or null. */
    int current;
    vka__staging_half halves[2];
} vka__transfer;

/* Makes the staging buffer now, rather than at the first copy. */
vka_status vka__transfer_prepare(vka__transfer *transfer, vka_error *error);

/* Frees the staging buffer and ends the threads. The device must have finished. */
void vka__transfer_free(vka__transfer *transfer);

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
