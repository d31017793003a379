/* Which device to use, decided from plain data. */
#ifndef VKA_RUNTIME_DEVICE_DEVICE_CHOICE_H
#define VKA_RUNTIME_DEVICE_DEVICE_CHOICE_H

#include <stdbool.h>
#include <vkattn/runtime.h>

#ifdef __cplusplus
extern "C" {
#endif

#ifdef _WIN32
#define VKA__INSTALL_A_DRIVER "Install the current graphics driver from AMD, NVIDIA or Intel"
#else
#define VKA__INSTALL_A_DRIVER                                                                      \
    "Install your GPU's Vulkan driver: mesa-vulkan-drivers (Debian, Ubuntu, Fedora) or "           \
    "vulkan-radeon (Arch) for AMD, or NVIDIA's own driver"
#endif

/* What a runtime needs to know beyond vka_device_info. */
typedef struct vka__device_extras {
    bool has_memory_budget;
    bool can_export_binary_semaphores;
} vka__device_extras;

typedef struct vka__device_candidate {
    vka_device_info info;
    uint32_t has_matrices; /* It advertises VK_KHR_cooperative_matrix. */
    vka__device_extras extras;
} vka__device_candidate;

/* `wanted` is an index or part of a name, in any case. With NULL, or among several matches, the
 * most capable usable device wins: by kind, then matrices, then memory, then Vulkan's order. */
vka_status vka__choose_device(const vka__device_candidate *devices, size_t count,
                              const char *wanted, size_t *chosen, vka_error *error);

#ifdef __cplusplus
}
#endif

#endif
