/* Handles through which CUDA and HIP import the runtime's memory and semaphore. */
#include "runtime/state.h"

#ifdef _WIN32
#define WIN32_LEAN_AND_MEAN
#include <windows.h>

#include <vulkan/vulkan_win32.h>

typedef HANDLE os_handle;
typedef VkMemoryGetWin32HandleInfoKHR memory_request;
typedef VkSemaphoreGetWin32HandleInfoKHR semaphore_request;
typedef PFN_vkGetMemoryWin32HandleKHR memory_function;
typedef PFN_vkGetSemaphoreWin32HandleKHR semaphore_function;
#define MEMORY_REQUEST VK_STRUCTURE_TYPE_MEMORY_GET_WIN32_HANDLE_INFO_KHR
#define SEMAPHORE_REQUEST VK_STRUCTURE_TYPE_SEMAPHORE_GET_WIN32_HANDLE_INFO_KHR
#define MEMORY_FUNCTION "vkGetMemoryWin32HandleKHR"
#define SEMAPHORE_FUNCTION "vkGetSemaphoreWin32HandleKHR"
#else
typedef int os_handle;
typedef VkMemoryGetFdInfoKHR memory_request;
typedef VkSemaphoreGetFdInfoKHR semaphore_request;
typedef PFN_vkGetMemoryFdKHR memory_function;
typedef PFN_vkGetSemaphoreFdKHR semaphore_function;
#define MEMORY_REQUEST VK_STRUCTURE_TYPE_MEMORY_GET_FD_INFO_KHR
#define SEMAPHORE_REQUEST VK_STRUCTURE_TYPE_SEMAPHORE_GET_FD_INFO_KHR
#define MEMORY_FUNCTION "vkGetMemoryFdKHR"
#define SEMAPHORE_FUNCTION "vkGetSemaphoreFdKHR"
#endif

vka_status vka_buffer_export(vka_buffer *buffer, int64_t *handle, uint64_t *allocation_size,
                             vka_error *error) {
    VKA_TRY(vka__require(buffer, "buffer", error));
    VKA_TRY(vka__require(handle, "handle", error));
    VKA_TRY(vka__require(allocation_size, "allocation_size", error));
    if (!buffer->exportable) {
        return vka__invalid(error, "buffer-not-exportable",
                            "the buffer was created without VKA_BUFFER_EXPORTABLE");
    }
    const vka__gpu *gpu = &buffer->runtime->gpu;
    const memory_function get =
        (memory_function)gpu->driver->GetDeviceProcAddr(gpu->device, MEMORY_FUNCTION);
    const memory_request request = {MEMORY_REQUEST, NULL, buffer->storage.memory,
                                    VKA__MEMORY_HANDLE};
    os_handle exported;
    VKA_TRY(vka__driver_status(get(gpu->device, &request, &exported), MEMORY_FUNCTION, error));
    *handle = (intptr_t)exported;
    *allocation_size = buffer->storage.allocation_size;
    return VKA_OK;
}

vka_status vka_runtime_export_semaphore(vka_runtime *runtime, int64_t *handle, vka_error *error) {
    VKA_TRY(vka__require(runtime, "runtime", error));
    VKA_TRY(vka__require(handle, "handle", error));
    const vka__gpu *gpu = &runtime->gpu;
    if (!gpu->info.can_export_semaphore) {
        return vka__fail(error, VKA_ERROR_UNSUPPORTED, "export-unsupported",
                         "%s cannot export a timeline semaphore", gpu->info.name);
    }
    const semaphore_function get =
        (semaphore_function)gpu->driver->GetDeviceProcAddr(gpu->device, SEMAPHORE_FUNCTION);
    const semaphore_request request = {SEMAPHORE_REQUEST, NULL, runtime->queue.shared,
                                       VKA__SEMAPHORE_HANDLE};
    os_handle exported;
    VKA_TRY(vka__driver_status(get(gpu->device, &request, &exported), SEMAPHORE_FUNCTION, error));
    *handle = (intptr_t)exported;
    return VKA_OK;
}
