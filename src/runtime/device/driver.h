/* The Vulkan loader and one instance of it. Each runtime has its own table of functions, so that
 * several can serve different devices at once. */
#ifndef VKA_RUNTIME_DEVICE_DRIVER_H
#define VKA_RUNTIME_DEVICE_DRIVER_H

#include "base/allocator.h"
#include "base/error.h"
#include "runtime/device/device_choice.h"
#include "runtime/hooks.h"

#include <stdbool.h>

#define VKA__DRIVER_FUNCTIONS(X)                                                                   \
    X(DestroyInstance)                                                                             \
    X(CreateDevice)                                                                                \
    X(EnumerateDeviceExtensionProperties)                                                          \
    X(EnumeratePhysicalDevices)                                                                    \
    X(GetDeviceProcAddr)                                                                           \
    X(GetPhysicalDeviceExternalBufferProperties)                                                   \
    X(GetPhysicalDeviceExternalSemaphoreProperties)                                                \
    X(GetPhysicalDeviceMemoryProperties)                                                           \
    X(GetPhysicalDeviceMemoryProperties2)                                                          \
    X(GetPhysicalDeviceProperties)                                                                 \
    X(GetPhysicalDeviceProperties2)                                                                \
    X(GetPhysicalDeviceQueueFamilyProperties)

#define VKA__FUNCTION_MEMBER(name) PFN_vk##name name;

#ifdef _WIN32
#define VKA__MEMORY_HANDLE VK_EXTERNAL_MEMORY_HANDLE_TYPE_OPAQUE_WIN32_BIT
#define VKA__SEMAPHORE_HANDLE VK_EXTERNAL_SEMAPHORE_HANDLE_TYPE_OPAQUE_WIN32_BIT
#define VKA__MEMORY_EXTENSION "VK_KHR_external_memory_win32"
#define VKA__SEMAPHORE_EXTENSION "VK_KHR_external_semaphore_win32"
#else
#define VKA__MEMORY_HANDLE VK_EXTERNAL_MEMORY_HANDLE_TYPE_OPAQUE_FD_BIT
#define VKA__SEMAPHORE_HANDLE VK_EXTERNAL_SEMAPHORE_HANDLE_TYPE_OPAQUE_FD_BIT
#define VKA__MEMORY_EXTENSION "VK_KHR_external_memory_fd"
#define VKA__SEMAPHORE_EXTENSION "VK_KHR_external_semaphore_fd"
#endif

#define VKA__COPY_USAGE (VK_BUFFER_USAGE_TRANSFER_SRC_BIT | VK_BUFFER_USAGE_TRANSFER_DST_BIT)
#define VKA__TENSOR_USAGE                                                                          \
    (VKA__COPY_USAGE | VK_BUFFER_USAGE_STORAGE_BUFFER_BIT |                                        \
     VK_BUFFER_USAGE_SHADER_DEVICE_ADDRESS_BIT)

/* Must not move while it is open. */
typedef struct vka__driver {
    /* Set before opening; each may stay zero. */
    PFN_vkGetInstanceProcAddr get_proc;
    const VkAllocationCallbacks *callbacks;
    vka__allocator allocator;
    vka__logger logger;

    VkInstance instance;
    uint32_t api_version;
    VkDebugUtilsMessengerEXT messenger;
    VKA__DRIVER_FUNCTIONS(VKA__FUNCTION_MEMBER)
} vka__driver;

/* Close it also after a failure. */
vka_status vka__driver_open(vka__driver *driver, bool validate, vka_error *error);
void vka__driver_close(vka__driver *driver);

/* The status for what the Vulkan function `name` returned. */
vka_status vka__driver_status(VkResult result, const char *name, vka_error *error);

enum { VKA__MAX_DEVICES = 64 };

typedef struct vka__device_list {
    size_t count;
    VkPhysicalDevice handles[VKA__MAX_DEVICES];
    vka__device_candidate *candidates; /* Free with the driver's allocator, also after a failure. */
} vka__device_list;

vka_status vka__find_devices(const vka__driver *driver, vka__device_list *list, vka_error *error);

/* What vka_requirements_create needs, but for the path and options. */
vka_requirements_desc vka__device_requirements_desc(const vka__driver *driver,
                                                    VkPhysicalDevice device);

#endif
