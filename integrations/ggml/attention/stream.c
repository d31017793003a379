#include "attention/stream.h"

#include "attention/choice.h"
#include "attention/device.h"
#include "attention/translate.h"
#include "runtime/run/slices.h"

#include <stdlib.h>

/* Each is twice as large as the one before it, at least. */
enum { SMALLEST_WORKSPACE = 1 << 20, MAX_WORKSPACES = 44 };

typedef struct workspace {
    VkBuffer buffer;
    VkDeviceMemory memory;
    VkDeviceSize size;
} workspace;

struct vka_ggml_stream {
    vka_ggml *ggml;
    gg_tally own_tally;
    bool has_own_counts;
    /* The last is in use. The others stay, since only ggml knows when their commands have run. */
    workspace workspaces[MAX_WORKSPACES];
    size_t workspace_count;
};

vka_ggml_stream *vka_ggml_stream_create(vka_ggml *ggml) {
    vka_ggml_stream *stream = ggml ? calloc(1, sizeof *stream) : NULL;
    if (stream) stream->ggml = ggml;
    return stream;
}

static void free_workspace(const vka_ggml *ggml, const workspace *space) {
    ggml->DestroyBuffer(ggml->device, space->buffer, NULL);
    ggml->FreeMemory(ggml->device, space->memory, NULL);
}

void vka_ggml_stream_destroy(vka_ggml_stream *stream) {
    if (!stream) return;
    if (stream->has_own_counts)
        gg_report(&stream->own_tally, stream->ggml->desc.log, stream->ggml->desc.user);
    if (stream->workspace_count > 0) (void)gg_submit_and_wait(stream->ggml, VK_NULL_HANDLE);
    for (size_t i = 0; i < stream->workspace_count; i++) {
        free_workspace(stream->ggml, &stream->workspaces[i]);
    }
    free(stream);
}

static bool allocate_workspace(const vka_ggml *ggml, workspace *space) {
    const VkBufferCreateInfo buffer_info = {.sType = VK_STRUCTURE_TYPE_BUFFER_CREATE_INFO,
                                            .size = space->size,
                                            .usage = VK_BUFFER_USAGE_TRANSFER_DST_BIT |
                                                     VK_BUFFER_USAGE_SHADER_DEVICE_ADDRESS_BIT};
    if (ggml->CreateBuffer(ggml->device, &buffer_info, NULL, &space->buffer) != VK_SUCCESS) {
        return false;
    }
    VkMemoryRequirements needs;
    ggml->GetBufferMemoryRequirements(ggml->device, space->buffer, &needs);
    const VkMemoryAllocateFlagsInfo flags = {.sType = VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_FLAGS_INFO,
                                             .flags = VK_MEMORY_ALLOCATE_DEVICE_ADDRESS_BIT};
    for (uint32_t type = 0; type < ggml->memory.memoryTypeCount; type++) {
        const VkMemoryAllocateInfo info = {VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_INFO, &flags,
                                           needs.size, type};
        if (!(needs.memoryTypeBits >> type & 1) ||
            !(ggml->memory.memoryTypes[type].propertyFlags & VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT)) {
            continue;
        }
        return ggml->AllocateMemory(ggml->device, &info, NULL, &space->memory) == VK_SUCCESS &&
               ggml->BindBufferMemory(ggml->device, space->buffer, space->memory, 0) == VK_SUCCESS;
    }
    return false;
}

static workspace current_workspace(const vka_ggml_stream *stream) {
    const size_t count = stream->workspace_count;
    return count ? stream->workspaces[count - 1] : (workspace){0};
}

static vka_status grow_workspace(vka_ggml_stream *stream, uint64_t size, vka_error *error) {
    if (size <= current_workspace(stream).size) return VKA_OK;
    workspace space = {.size = SMALLEST_WORKSPACE};
    while (space.size < size) space.size *= 2;
    if (!allocate_workspace(stream->ggml, &space)) {
        free_workspace(stream->ggml, &space);
        return vka__fail(error, VKA_ERROR_OUT_OF_DEVICE_MEMORY, "workspace-memory",
                         "the device has no room for a workspace of %" PRIu64 " bytes", space.size);
    }
    stream->workspaces[stream->workspace_count++] = space;
    return VKA_OK;
}

static double submit_limit(const vka_ggml *ggml, uint32_t path) {
    const vka_device_info device = {.kind = ggml->properties.deviceType,
                                    .vendor_id = ggml->properties.vendorID};
    return ggml->submit_limit > 0 ? ggml->submit_limit
                                  : vka__submit_budget(&device, ggml->compute_units, path);
}

static gg_outcome prepare(vka_ggml_stream *stream, const gg_tensor *node, gg_call *prepared) {
    vka_ggml *ggml = stream->ggml;
    if (!ggml->context) return GG_LEFT_REFUSED;
    vka_problem problem;
    const gg_outcome outcome = gg_translate(node, &ggml->desc, &problem, &prepared->call);
    if (outcome != GG_TAKEN) return outcome;
    if (!(ggml->desc.flags & VKA_GGML_TAKE_ALL) &&
        gg_is_ggml_faster(node, &problem, &prepared->call, ggml->compute_units)) {
        return GG_LEFT_FASTER;
    }
    prepared->plan = gg_plan_for(ggml, &problem);
    if (!prepared->plan) return GG_LEFT_REFUSED;

    vka_call_info info = {.struct_size = sizeof info};
    vka_error error;
    if (vka_plan_describe_call(prepared->plan, &prepared->call, &info, &error) != VKA_OK ||
        grow_workspace(stream, info.workspace_size, &error) != VKA_OK) {
        gg_warn_of_refusal(ggml, &error);
        return GG_LEFT_REFUSED;
    }
    prepared->has_workspace = info.workspace_size > 0;
    prepared->submits = info.cost / submit_limit(ggml, info.path);
    return GG_TAKEN;
}

static void count(vka_ggml_stream *stream, gg_outcome outcome) {
    stream->has_own_counts = !stream->ggml->tally;
    gg_count(&(stream->has_own_counts ? &stream->own_tally : stream->ggml->tally)->nodes[outcome]);
}

bool gg_prepare(vka_ggml_stream *stream, const gg_tensor *node, gg_call *prepared) {
    const gg_outcome outcome = prepare(stream, node, prepared);
    if (outcome != GG_TAKEN) count(stream, outcome);
    return outcome == GG_TAKEN;
}

void gg_barrier(const vka_ggml *ggml, VkCommandBuffer commands) {
    const VkPipelineStageFlags stages =
        VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT | VK_PIPELINE_STAGE_TRANSFER_BIT;
    const VkAccessFlags writes = VK_ACCESS_SHADER_WRITE_BIT | VK_ACCESS_TRANSFER_WRITE_BIT;
    const VkMemoryBarrier barrier = {.sType = VK_STRUCTURE_TYPE_MEMORY_BARRIER,
                                     .srcAccessMask = writes,
                                     .dstAccessMask = writes | VK_ACCESS_SHADER_READ_BIT |
                                                      VK_ACCESS_TRANSFER_READ_BIT};
    ggml->CmdPipelineBarrier(commands, stages, stages, 0, 1, &barrier, 0, NULL, 0, NULL);
}

bool gg_record(vka_ggml_stream *stream, const gg_call *prepared, uint32_t slice,
               uint32_t slice_count, VkCommandBuffer commands) {
    const workspace space = current_workspace(stream);
    const vka_record_desc where = {.struct_size = sizeof where,
                                   .slice = slice,
                                   .slice_count = slice_count,
                                   .command_buffer = commands,
                                   .workspace = space.buffer,
                                   .workspace_size = space.size};
    /* ggml does not know that nodes share the workspace. */
    if (slice == 0 && prepared->has_workspace) gg_barrier(stream->ggml, commands);
    vka_error error;
    const bool is_recorded = vka_record(prepared->plan, &prepared->call, &where, &error) == VKA_OK;
    if (!is_recorded) gg_warn_of_refusal(stream->ggml, &error);
    if (slice == 0) count(stream, is_recorded ? GG_TAKEN : GG_LEFT_REFUSED);
    return is_recorded;
}

uint32_t vka_ggml_record(vka_ggml_stream *stream, const struct ggml_tensor *node,
                         VkCommandBuffer commands) {
    gg_call prepared;
    return stream && gg_prepare(stream, node, &prepared) &&
           gg_record(stream, &prepared, 0, 1, commands);
}
