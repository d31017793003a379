#include "runtime/device/queue.h"

#define WORK_STAGES (VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT | VK_PIPELINE_STAGE_TRANSFER_BIT)
#define WORK_WRITES (VK_ACCESS_SHADER_WRITE_BIT | VK_ACCESS_TRANSFER_WRITE_BIT)
#define WORK_READS (VK_ACCESS_SHADER_READ_BIT | VK_ACCESS_TRANSFER_READ_BIT)

static vka__submission *submission_of(vka__queue *queue, uint64_t ticket) {
    return &queue->submissions[ticket % VKA__QUEUE_DEPTH];
}

static uint32_t first_query(uint64_t ticket) {
    return 2 * (uint32_t)(ticket % VKA__QUEUE_DEPTH);
}

static vka_status create_shared_timeline(vka__queue *queue, vka_error *error) {
    const vka__gpu *gpu = queue->gpu;
    const VkExportSemaphoreCreateInfo exported = {VK_STRUCTURE_TYPE_EXPORT_SEMAPHORE_CREATE_INFO,
                                                  NULL, VKA__SEMAPHORE_HANDLE};
    const VkSemaphoreTypeCreateInfo type = {VK_STRUCTURE_TYPE_SEMAPHORE_TYPE_CREATE_INFO,
                                            gpu->info.can_export_semaphore ? &exported : NULL,
                                            VK_SEMAPHORE_TYPE_TIMELINE, 0};
    const VkSemaphoreCreateInfo info = {VK_STRUCTURE_TYPE_SEMAPHORE_CREATE_INFO, &type, 0};
    VkSemaphore semaphore;
    VKA_TRY(VKA__GPU_CALL(gpu, error, CreateSemaphore, gpu->device, &info, NULL, &semaphore));
    queue->shared = semaphore;
    return VKA_OK;
}

vka_status vka__queue_open(vka__queue *queue, const vka__gpu *gpu, vka_error *error) {
    queue->gpu = gpu;
    gpu->GetDeviceQueue(gpu->device, gpu->queue_family, 0, &queue->handle);
    const VkCommandPoolCreateInfo pool_info = {VK_STRUCTURE_TYPE_COMMAND_POOL_CREATE_INFO, NULL,
                                               VK_COMMAND_POOL_CREATE_TRANSIENT_BIT |
                                                   VK_COMMAND_POOL_CREATE_RESET_COMMAND_BUFFER_BIT,
                                               gpu->queue_family};
    VkCommandPool pool;
    VKA_TRY(VKA__GPU_CALL(gpu, error, CreateCommandPool, gpu->device, &pool_info, NULL, &pool));
    queue->pool = pool;

    const VkCommandBufferAllocateInfo commands_info = {
        VK_STRUCTURE_TYPE_COMMAND_BUFFER_ALLOCATE_INFO, NULL, pool, VK_COMMAND_BUFFER_LEVEL_PRIMARY,
        VKA__QUEUE_DEPTH};
    VkCommandBuffer commands[VKA__QUEUE_DEPTH];
    VKA_TRY(
        VKA__GPU_CALL(gpu, error, AllocateCommandBuffers, gpu->device, &commands_info, commands));
    for (int i = 0; i < VKA__QUEUE_DEPTH; i++) queue->submissions[i].commands = commands[i];

    if (gpu->timestamp_bits != 0) {
        const VkQueryPoolCreateInfo info = {.sType = VK_STRUCTURE_TYPE_QUERY_POOL_CREATE_INFO,
                                            .queryType = VK_QUERY_TYPE_TIMESTAMP,
                                            .queryCount = 2 * VKA__QUEUE_DEPTH};
        VkQueryPool timestamps;
        VKA_TRY(VKA__GPU_CALL(gpu, error, CreateQueryPool, gpu->device, &info, NULL, &timestamps));
        queue->timestamps = timestamps;
    }
    return create_shared_timeline(queue, error);
}

void vka__queue_close(vka__queue *queue) {
    const vka__gpu *gpu = queue->gpu;
    if (!gpu) return;
    /* Mesa may still be signalling a semaphore when a submit's fence is signalled. */
    if (queue->shared_value != 0 || queue->done) (void)gpu->QueueWaitIdle(queue->handle);
    for (int i = 0; i < VKA__QUEUE_DEPTH; i++) {
        if (queue->submissions[i].fence)
            gpu->DestroyFence(gpu->device, queue->submissions[i].fence, NULL);
    }
    if (queue->shared) gpu->DestroySemaphore(gpu->device, queue->shared, NULL);
    if (queue->ready) gpu->DestroySemaphore(gpu->device, queue->ready, NULL);
    if (queue->done) gpu->DestroySemaphore(gpu->device, queue->done, NULL);
    if (queue->timestamps) gpu->DestroyQueryPool(gpu->device, queue->timestamps, NULL);
    if (queue->pool) gpu->DestroyCommandPool(gpu->device, queue->pool, NULL);
}

static VkResult add_duration(vka__queue *queue, uint64_t ticket) {
    const vka__gpu *gpu = queue->gpu;
    uint64_t ticks[2];
    const VkResult result = gpu->GetQueryPoolResults(
        gpu->device, queue->timestamps, first_query(ticket), 2, sizeof ticks, ticks, sizeof *ticks,
        VK_QUERY_RESULT_64_BIT | VK_QUERY_RESULT_WAIT_BIT);
    if (result != VK_SUCCESS) return result;
    const uint64_t elapsed = (ticks[1] - ticks[0]) & (UINT64_MAX >> (64 - gpu->timestamp_bits));
    queue->seconds += (double)elapsed * gpu->properties.limits.timestampPeriod * 1e-9;
    return VK_SUCCESS;
}

static VkResult wait_for(vka__queue *queue, uint64_t ticket) {
    const vka__gpu *gpu = queue->gpu;
    while (queue->finished < ticket) {
        const vka__submission *submission = submission_of(queue, queue->finished + 1);
        VkResult result =
            gpu->WaitForFences(gpu->device, 1, &submission->fence, VK_TRUE, UINT64_MAX);
        if (result == VK_SUCCESS && submission->timed)
            result = add_duration(queue, queue->finished + 1);
        if (result != VK_SUCCESS) return result;
        queue->finished++;
    }
    return VK_SUCCESS;
}

vka_status vka__queue_wait(vka__queue *queue, uint64_t ticket, vka_error *error) {
    return vka__driver_status(wait_for(queue, ticket), "vkWaitForFences", error);
}

void vka__queue_drain(vka__queue *queue) {
    if (wait_for(queue, queue->submitted) == VK_SUCCESS) return;
    if (queue->gpu->QueueWaitIdle(queue->handle) == VK_SUCCESS) queue->finished = queue->submitted;
}

/* Makes the next ticket's submission idle, with an unsignalled fence. */
static VkResult claim_submission(vka__queue *queue, bool timed) {
    const vka__gpu *gpu = queue->gpu;
    const uint64_t ticket = queue->submitted + 1;
    VkResult result = wait_for(queue, ticket > VKA__QUEUE_DEPTH ? ticket - VKA__QUEUE_DEPTH : 0);
    if (result != VK_SUCCESS) return result;
    vka__submission *submission = submission_of(queue, ticket);
    submission->timed = timed && queue->timestamps;
    if (submission->fence) return gpu->ResetFences(gpu->device, 1, &submission->fence);

    const VkFenceCreateInfo info = {.sType = VK_STRUCTURE_TYPE_FENCE_CREATE_INFO};
    VkFence fence;
    result = gpu->CreateFence(gpu->device, &info, NULL, &fence);
    if (result == VK_SUCCESS) submission->fence = fence;
    return result;
}

static VkResult take_ticket(vka__queue *queue, const VkSubmitInfo *info) {
    const VkResult result = queue->gpu->QueueSubmit(
        queue->handle, 1, info, submission_of(queue, queue->submitted + 1)->fence);
    if (result == VK_SUCCESS) queue->submitted++;
    return result;
}

static VkResult send(vka__queue *queue, VkCommandBuffer commands, uint64_t wait_value,
                     uint64_t signal_value) {
    const VkPipelineStageFlags stage = VK_PIPELINE_STAGE_ALL_COMMANDS_BIT;
    const VkTimelineSemaphoreSubmitInfo values = {
        .sType = VK_STRUCTURE_TYPE_TIMELINE_SEMAPHORE_SUBMIT_INFO,
        .waitSemaphoreValueCount = wait_value != 0,
        .pWaitSemaphoreValues = &wait_value,
        .signalSemaphoreValueCount = signal_value != 0,
        .pSignalSemaphoreValues = &signal_value};
    const VkSubmitInfo info = {.sType = VK_STRUCTURE_TYPE_SUBMIT_INFO,
                               .pNext = &values,
                               .waitSemaphoreCount = wait_value != 0,
                               .pWaitSemaphores = &queue->shared,
                               .pWaitDstStageMask = &stage,
                               .commandBufferCount = 1,
                               .pCommandBuffers = &commands,
                               .signalSemaphoreCount = signal_value != 0,
                               .pSignalSemaphores = &queue->shared};
    const VkResult result = take_ticket(queue, &info);
    if (result == VK_SUCCESS && signal_value != 0) queue->shared_value = signal_value;
    return result;
}

vka_status vka__queue_synchronise(vka__queue *queue, VkSemaphore wait, VkSemaphore signal,
                                  vka_error *error) {
    VKA_TRY(vka__driver_status(claim_submission(queue, false), "preparing a fence", error));
    const VkPipelineStageFlags stage = VK_PIPELINE_STAGE_ALL_COMMANDS_BIT;
    const VkSubmitInfo info = {.sType = VK_STRUCTURE_TYPE_SUBMIT_INFO,
                               .waitSemaphoreCount = wait != VK_NULL_HANDLE,
                               .pWaitSemaphores = &wait,
                               .pWaitDstStageMask = &stage,
                               .signalSemaphoreCount = signal != VK_NULL_HANDLE,
                               .pSignalSemaphores = &signal};
    return vka__driver_status(take_ticket(queue, &info), "vkQueueSubmit", error);
}

void vka__queue_borrow(vka__queue *queue, VkBuffer buffer) {
    for (size_t i = 0; i < queue->borrowed_count; i++) {
        if (queue->borrowed[i] == buffer) return;
    }
    queue->borrowed[queue->borrowed_count++] = buffer;
}

static void pass_ownership(const vka__queue *queue, VkCommandBuffer commands, bool acquire) {
    if (queue->borrowed_count == 0) return;
    const uint32_t ours = queue->gpu->queue_family;
    VkBufferMemoryBarrier barriers[VKA_MAX_OPERANDS];
    for (size_t i = 0; i < queue->borrowed_count; i++) {
        barriers[i] = (VkBufferMemoryBarrier){
            .sType = VK_STRUCTURE_TYPE_BUFFER_MEMORY_BARRIER,
            .srcAccessMask = acquire ? 0 : WORK_WRITES,
            .dstAccessMask = acquire ? WORK_WRITES | WORK_READS : 0,
            .srcQueueFamilyIndex = acquire ? VK_QUEUE_FAMILY_EXTERNAL : ours,
            .dstQueueFamilyIndex = acquire ? ours : VK_QUEUE_FAMILY_EXTERNAL,
            .buffer = queue->borrowed[i],
            .size = VK_WHOLE_SIZE};
    }
    /* All stages, so that it also follows the last submit's release. */
    const VkPipelineStageFlags all = VK_PIPELINE_STAGE_ALL_COMMANDS_BIT;
    queue->gpu->CmdPipelineBarrier(commands, all, all, 0, 0, NULL, (uint32_t)queue->borrowed_count,
                                   barriers, 0, NULL);
}

void vka__queue_barrier(const vka__queue *queue, VkCommandBuffer commands) {
    const VkMemoryBarrier barrier = {VK_STRUCTURE_TYPE_MEMORY_BARRIER, NULL, WORK_WRITES,
                                     WORK_WRITES | WORK_READS};
    queue->gpu->CmdPipelineBarrier(commands, WORK_STAGES, WORK_STAGES, 0, 1, &barrier, 0, NULL, 0,
                                   NULL);
}

vka_status vka__queue_begin(vka__queue *queue, bool timed, VkCommandBuffer *commands,
                            vka_error *error) {
    const vka__gpu *gpu = queue->gpu;
    VKA_TRY(vka__driver_status(claim_submission(queue, timed), "preparing a fence", error));
    const uint64_t ticket = queue->submitted + 1;
    const vka__submission *submission = submission_of(queue, ticket);
    const VkCommandBufferBeginInfo info = {.sType = VK_STRUCTURE_TYPE_COMMAND_BUFFER_BEGIN_INFO,
                                           .flags = VK_COMMAND_BUFFER_USAGE_ONE_TIME_SUBMIT_BIT};
    VKA_TRY(VKA__GPU_CALL(gpu, error, ResetCommandBuffer, submission->commands, 0));
    VKA_TRY(VKA__GPU_CALL(gpu, error, BeginCommandBuffer, submission->commands, &info));
    if (submission->timed) {
        gpu->CmdResetQueryPool(submission->commands, queue->timestamps, first_query(ticket), 2);
    }
    pass_ownership(queue, submission->commands, true);
    vka__queue_barrier(queue, submission->commands);
    if (submission->timed) {
        gpu->CmdWriteTimestamp(submission->commands, VK_PIPELINE_STAGE_BOTTOM_OF_PIPE_BIT,
                               queue->timestamps, first_query(ticket));
    }
    *commands = submission->commands;
    return VKA_OK;
}

vka_status vka__queue_submit(vka__queue *queue, uint64_t wait_value, uint64_t signal_value,
                             vka_error *error) {
    const vka__gpu *gpu = queue->gpu;
    const uint64_t ticket = queue->submitted + 1;
    const vka__submission *submission = submission_of(queue, ticket);
    if (submission->timed) {
        gpu->CmdWriteTimestamp(submission->commands, VK_PIPELINE_STAGE_BOTTOM_OF_PIPE_BIT,
                               queue->timestamps, first_query(ticket) + 1);
    }
    pass_ownership(queue, submission->commands, false);
    VKA_TRY(VKA__GPU_CALL(gpu, error, EndCommandBuffer, submission->commands));
    return vka__driver_status(send(queue, submission->commands, wait_value, signal_value),
                              "vkQueueSubmit", error);
}

VkResult vka__queue_run(vka__queue *queue, VkCommandBuffer commands) {
    VkResult result = claim_submission(queue, false);
    if (result == VK_SUCCESS) result = send(queue, commands, 0, 0);
    if (result == VK_SUCCESS) result = wait_for(queue, queue->submitted);
    if (result != VK_SUCCESS) vka__queue_drain(queue);
    return result;
}
