/* Where ggml's buffers lie. ggml exports no Vulkan handle, but it asks for the device address of
 * each buffer that it allocates, and the layer overhears that. */
#ifndef VKA_GGML_LAYER_BUFFERS_H
#define VKA_GGML_LAYER_BUFFERS_H

#include "layer/vulkan.h"

typedef struct gg_buffer {
    struct gg_buffer *next;
    gg_device *device;
    VkBuffer handle;
    VkDeviceAddress address;
    const void *theirs; /* The ggml_backend_buffer_t. */
    const char *base;   /* What its tensors' `data` count from. */
} gg_buffer;

/* Calls ggml's allocator, and notes the buffer. */
void *gg_allocate_buffer(const gg_library *library, void *type, size_t size);

/* The device of a buffer that this thread has just allocated. NULL if it was not overheard. */
gg_device *gg_device_of_new_buffer(const void *theirs);

/* Zeroed if the tensor is in none of the device's buffers. */
gg_buffer gg_buffer_of(gg_device *device, const gg_tensor *tensor);

static inline VkDeviceSize gg_offset_in(const gg_buffer *buffer, const gg_tensor *tensor) {
    return (uintptr_t)tensor->data - (uintptr_t)buffer->base;
}

/* For vka_ggml_desc, with a gg_device as `user`. */
VkDeviceAddress gg_address_of(void *user, const gg_tensor *tensor);

void gg_forget_buffers(gg_device *device);

VKAPI_ATTR VkDeviceAddress VKAPI_CALL gg_get_buffer_address(VkDevice handle,
                                                            const VkBufferDeviceAddressInfo *info);
VKAPI_ATTR void VKAPI_CALL gg_destroy_buffer(VkDevice handle, VkBuffer buffer,
                                             const VkAllocationCallbacks *allocator);

#endif
