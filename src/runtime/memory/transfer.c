#include "runtime/memory/transfer.h"

#include "base/arithmetic.h"

#include <string.h>

enum { HALF_SIZE = 8 << 20, COPY_ALIGNMENT = 64 };
enum { MOST_COPIERS = 8, TASK_SIZE = 256 << 10, LEAST_PARALLEL_SIZE = 1 << 20 };

typedef struct host_copy {
    const vka__parcel *parcel;
    bool packs;
} host_copy;

static void copy_range(const host_copy *copy, uint64_t start, uint64_t size) {
    const vka__parcel *parcel = copy->parcel;
    if (copy->packs) {
        vka__host_view_pack(&parcel->view, parcel->from + start, size, parcel->staged + start);
    } else {
        vka__host_view_unpack(&parcel->view, parcel->from + start, size, parcel->staged + start);
    }
}

static void copy_task(void *user, size_t thread, size_t task) {
    (void)thread;
    const host_copy *copy = user;
    const uint64_t start = (uint64_t)task * TASK_SIZE;
    copy_range(copy, start, vka__min_u64(TASK_SIZE, copy->parcel->size - start));
}

/* One core copies at a fraction of the bus's speed, and far slower into pages that are new. */
static void copy_on_host(vka__transfer *transfer, host_copy copy) {
    const uint64_t size = copy.parcel->size;
    if (size < LEAST_PARALLEL_SIZE) {
        copy_range(&copy, 0, size);
        return;
    }
    if (transfer->copiers.thread_count == 0) {
        vka__workers_start(&transfer->copiers, vka__min_u64(vka__core_count(), MOST_COPIERS));
    }
    vka__workers_run(&transfer->copiers, (size + TASK_SIZE - 1) / TASK_SIZE, copy_task, &copy);
}

vka_status vka__transfer_flush(vka__transfer *transfer, vka_error *error) {
    if (!transfer->commands) return VKA_OK;
    vka__staging_half *half = &transfer->halves[transfer->current];
    if (half->arrival_count > 0) {
        const VkMemoryBarrier barrier = {VK_STRUCTURE_TYPE_MEMORY_BARRIER, NULL,
                                         VK_ACCESS_TRANSFER_WRITE_BIT, VK_ACCESS_HOST_READ_BIT};
        transfer->queue->gpu->CmdPipelineBarrier(transfer->commands, VK_PIPELINE_STAGE_TRANSFER_BIT,
                                                 VK_PIPELINE_STAGE_HOST_BIT, 0, 1, &barrier, 0,
                                                 NULL, 0, NULL);
    }
    transfer->commands = VK_NULL_HANDLE;
    VKA_TRY(vka__queue_submit(transfer->queue, 0, 0, error));
    half->ticket = transfer->queue->submitted;
    return VKA_OK;
}

/* Hands the current half to the device, then takes the other back and empties it. */
static vka_status swap_halves(vka__transfer *transfer, vka_error *error) {
    VKA_TRY(vka__transfer_flush(transfer, error));
    transfer->current ^= 1;
    vka__staging_half *half = &transfer->halves[transfer->current];
    VKA_TRY(vka__queue_wait(transfer->queue, half->ticket, error));
    for (size_t i = 0; i < half->arrival_count; i++) {
        copy_on_host(transfer, (host_copy){&half->arrivals[i], .packs = false});
    }
    half->arrival_count = 0;
    half->used = 0;
    return VKA_OK;
}

vka_status vka__transfer_prepare(vka__transfer *transfer, vka_error *error) {
    if (transfer->staging.buffer) return VKA_OK;
    return vka__storage_create(transfer->queue->gpu, VKA__STORAGE_STAGING, UINT64_C(2) * HALF_SIZE,
                               &transfer->staging, error);
}

void vka__transfer_free(vka__transfer *transfer) {
    vka__workers_stop(&transfer->copiers);
    if (transfer->staging.buffer) vka__storage_destroy(transfer->queue->gpu, &transfer->staging);
}

/* Leaves a command buffer open, and room in the current half. */
static vka_status make_room(vka__transfer *transfer, vka_error *error) {
    VKA_TRY(vka__transfer_prepare(transfer, error));
    const vka__staging_half *half = &transfer->halves[transfer->current];
    if (half->used == HALF_SIZE || half->arrival_count == VKA_COUNT_OF(half->arrivals)) {
        VKA_TRY(swap_halves(transfer, error));
    }
    if (transfer->commands) return VKA_OK;
    return vka__queue_begin(transfer->queue, false, &transfer->commands, error);
}

static vka_status copy(vka__transfer *transfer, bool to_device, const vka__host_view *view,
                       VkBuffer buffer, uint64_t offset, vka_error *error) {
    const vka__gpu *gpu = transfer->queue->gpu;
    const uint64_t total = vka__host_view_size(view);
    for (uint64_t done = 0; done < total;) {
        VKA_TRY(make_room(transfer, error));
        vka__staging_half *half = &transfer->halves[transfer->current];
        const uint64_t size = vka__min_u64(total - done, HALF_SIZE - half->used);
        const uint64_t at = (uint64_t)transfer->current * HALF_SIZE + half->used;
        const vka__parcel parcel = {*view, done, size, transfer->staging.mapped + at};
        if (to_device) {
            copy_on_host(transfer, (host_copy){&parcel, .packs = true});
            const VkBufferCopy region = {at, offset + done, size};
            gpu->CmdCopyBuffer(transfer->commands, transfer->staging.buffer, buffer, 1, &region);
        } else {
            half->arrivals[half->arrival_count++] = parcel;
            const VkBufferCopy region = {offset + done, at, size};
            gpu->CmdCopyBuffer(transfer->commands, buffer, transfer->staging.buffer, 1, &region);
        }
        half->used += vka__saturating_round_up(size, COPY_ALIGNMENT);
        done += size;
    }
    return VKA_OK;
}

vka_status vka__upload(vka__transfer *transfer, const vka__host_view *view, VkBuffer buffer,
                       uint64_t offset, vka_error *error) {
    return copy(transfer, true, view, buffer, offset, error);
}

vka_status vka__download(vka__transfer *transfer, const vka__host_view *view, VkBuffer buffer,
                         uint64_t offset, vka_error *error) {
    return copy(transfer, false, view, buffer, offset, error);
}

vka_status vka__transfer_finish(vka__transfer *transfer, vka_status status, vka_error *error) {
    for (int i = 0; i < 2 && status == VKA_OK; i++) status = swap_halves(transfer, error);
    if (status == VKA_OK) return VKA_OK;
    vka__queue_drain(transfer->queue);
    transfer->commands = VK_NULL_HANDLE;
    memset(transfer->halves, 0, sizeof transfer->halves);
    return status;
}
