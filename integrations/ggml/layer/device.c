/* The layer's devices. On each of ggml's it starts vkattn, which calls the layers beneath. */
#include "layer/buffers.h"
#include "layer/graph.h"
#include "layer/messages.h"
#include "layer/vulkan.h"

#include <stdlib.h>
#include <string.h>

/* ---- Vulkan as vkattn sees it ---- */

/* The loader prepares only the command buffers that the program itself allocates. */
static VKAPI_ATTR VkResult VKAPI_CALL allocate_commands(VkDevice handle,
                                                        const VkCommandBufferAllocateInfo *info,
                                                        VkCommandBuffer *commands) {
    const gg_device *device = gg_device_of(handle);
    VkResult result = device->AllocateCommandBuffers(handle, info, commands);
    for (uint32_t i = 0; result == VK_SUCCESS && i < info->commandBufferCount; i++) {
        result = device->set_loader_data(handle, commands[i]);
    }
    return result;
}

static VKAPI_ATTR PFN_vkVoidFunction VKAPI_CALL get_device_function_beneath(VkDevice handle,
                                                                            const char *name) {
    if (strcmp(name, "vkAllocateCommandBuffers") == 0) return (PFN_vkVoidFunction)allocate_commands;
    return gg_device_of(handle)->get_next(handle, name);
}

static VKAPI_ATTR PFN_vkVoidFunction VKAPI_CALL get_function_beneath(VkInstance handle,
                                                                     const char *name) {
    if (strcmp(name, "vkGetDeviceProcAddr") == 0) {
        return (PFN_vkVoidFunction)get_device_function_beneath;
    }
    return handle ? gg_instance_of(handle)->get_next(handle, name) : NULL;
}

static VKAPI_ATTR VkResult VKAPI_CALL submit(VkQueue queue, uint32_t count,
                                             const VkSubmitInfo *submits, VkFence fence) {
    gg_device *device = gg_device_of(queue);
    if (queue != device->queue) return device->QueueSubmit(queue, count, submits, fence);
    vka__mutex_lock(&device->queue_lock);
    const VkResult result = device->QueueSubmit(queue, count, submits, fence);
    vka__mutex_unlock(&device->queue_lock);
    return result;
}

static VkResult submit_check(void *user, const VkSubmitInfo *info, VkFence fence) {
    return submit(((gg_device *)user)->queue, 1, info, fence);
}

/* ---- A device's life ---- */

/* ggml lists its compute queue first. */
static vka_ggml *create_attention(const gg_instance *instance, VkPhysicalDevice physical_device,
                                  gg_device *device, VkDeviceCreateInfo *info) {
    gg_launch *launch = gg_current_launch();
    const vka_ggml_desc desc = {.struct_size = sizeof desc,
                                .api_version = instance->api_version,
                                .get_instance_proc_addr = get_function_beneath,
                                .instance = instance->handle,
                                .physical_device = physical_device,
                                .queue_family_index = info->pQueueCreateInfos[0].queueFamilyIndex,
                                .flags = launch->flags,
                                .address_of = gg_address_of,
                                .submit = submit_check,
                                .log = gg_log,
                                .user = device};
    vka_ggml *attention = vka_ggml_create(&desc, info);
    if (attention) {
        attention->tally = &launch->tally;
        attention->submit_limit = launch->submit_limit;
    }
    return attention;
}

static void start_attention(gg_device *device, VkDevice handle, const VkDeviceCreateInfo *info) {
    const VkDeviceQueueInfo2 queue = {.sType = VK_STRUCTURE_TYPE_DEVICE_QUEUE_INFO_2,
                                      .flags = info->pQueueCreateInfos[0].flags,
                                      .queueFamilyIndex =
                                          info->pQueueCreateInfos[0].queueFamilyIndex};
    device->GetDeviceQueue2(handle, &queue, &device->queue);
    (void)device->set_loader_data(handle, device->queue);
    vka_ggml_start(device->attention, handle, info);
}

static void free_device(gg_device *device) {
    vka_ggml_destroy(device->attention);
    gg_forget_buffers(device);
    vka__mutex_destroy(&device->queue_lock);
    vka__mutex_destroy(&device->buffer_lock);
    free(device);
}

VKAPI_ATTR VkResult VKAPI_CALL gg_create_device(VkPhysicalDevice physical_device,
                                                const VkDeviceCreateInfo *info,
                                                const VkAllocationCallbacks *allocator,
                                                VkDevice *handle) {
    const VkStructureType type = VK_STRUCTURE_TYPE_LOADER_DEVICE_CREATE_INFO;
    VkLayerDeviceCreateInfo *link = gg_find_loader_info(info->pNext, type, VK_LAYER_LINK_INFO);
    const VkLayerDeviceCreateInfo *callback =
        gg_find_loader_info(info->pNext, type, VK_LOADER_DATA_CALLBACK);
    if (!link || !callback) return VK_ERROR_INITIALIZATION_FAILED;
    gg_device *device = calloc(1, sizeof *device);
    if (!device) return VK_ERROR_OUT_OF_HOST_MEMORY;
    vka__mutex_init(&device->queue_lock);
    vka__mutex_init(&device->buffer_lock);
    device->set_loader_data = callback->u.pfnSetDeviceLoaderData;
    device->get_next = link->u.pLayerInfo->pfnNextGetDeviceProcAddr;
    const PFN_vkGetInstanceProcAddr get_next = link->u.pLayerInfo->pfnNextGetInstanceProcAddr;
    link->u.pLayerInfo = link->u.pLayerInfo->pNext;

    const gg_instance *instance = gg_instance_of(physical_device);
    VkDeviceCreateInfo extended = *info;
    if (instance->library) {
        device->attention = create_attention(instance, physical_device, device, &extended);
        if (!device->attention) instance->library->has_idle_device = true;
    }
    VkResult result = ((PFN_vkCreateDevice)get_next(instance->handle, "vkCreateDevice"))(
        physical_device, device->attention ? &extended : info, allocator, handle);
    if (result == VK_SUCCESS) {
#define LOAD(name) device->name = (PFN_vk##name)device->get_next(*handle, "vk" #name);
        GG_NEXT_FUNCTIONS(LOAD)
        if (!gg_remember(gg_dispatch_key(*handle), device)) {
            device->DestroyDevice(*handle, allocator);
            result = VK_ERROR_OUT_OF_HOST_MEMORY;
        }
    }
    if (result != VK_SUCCESS) {
        free_device(device);
    } else if (device->attention) {
        start_attention(device, *handle, &extended);
    }
    return result;
}

static VKAPI_ATTR void VKAPI_CALL destroy_device(VkDevice handle,
                                                 const VkAllocationCallbacks *allocator) {
    gg_device *device = gg_device_of(handle);
    const PFN_vkDestroyDevice destroy = device->DestroyDevice;
    gg_forget(gg_dispatch_key(handle));
    free_device(device);
    destroy(handle, allocator);
}

VKAPI_ATTR PFN_vkVoidFunction VKAPI_CALL gg_get_device_function(VkDevice handle, const char *name) {
    static const struct {
        const char *name;
        PFN_vkVoidFunction function;
        bool is_for_ggml;
    } ours[] = {{"vkGetDeviceProcAddr", (PFN_vkVoidFunction)gg_get_device_function, false},
                {"vkDestroyDevice", (PFN_vkVoidFunction)destroy_device, false},
                {"vkQueueSubmit", (PFN_vkVoidFunction)submit, true},
                {"vkGetBufferDeviceAddress", (PFN_vkVoidFunction)gg_get_buffer_address, true},
                {"vkDestroyBuffer", (PFN_vkVoidFunction)gg_destroy_buffer, true},
                {"vkCmdPushConstants", (PFN_vkVoidFunction)gg_push_constants, true},
                {"vkCmdDispatch", (PFN_vkVoidFunction)gg_dispatch, true}};
    const gg_device *device = gg_device_of(handle);
    for (size_t i = 0; i < sizeof ours / sizeof *ours; i++) {
        if (strcmp(name, ours[i].name) != 0) continue;
        if (device->attention || !ours[i].is_for_ggml) return ours[i].function;
    }
    return device->get_next(handle, name);
}
