/* Describes the machine's physical devices. */
#include "runtime/device/driver.h"

#include "base/arithmetic.h"
#include "base/sized.h"

#include <string.h>

vka_requirements_desc vka__device_requirements_desc(const vka__driver *driver,
                                                    VkPhysicalDevice device) {
    return (vka_requirements_desc){.struct_size = sizeof(vka_requirements_desc),
                                   .api_version = driver->api_version,
                                   .get_instance_proc_addr = driver->get_proc,
                                   .instance = driver->instance,
                                   .physical_device = device,
                                   .allocator = driver->callbacks};
}

static void describe_basics(const vka__driver *driver, VkPhysicalDevice device,
                            vka_device_info *info) {
    VkPhysicalDeviceProperties properties;
    driver->GetPhysicalDeviceProperties(device, &properties);
    /* vka_device_kind has Vulkan's values. */
    info->kind = properties.deviceType <= VK_PHYSICAL_DEVICE_TYPE_CPU
                     ? (uint32_t)properties.deviceType
                     : VKA_DEVICE_OTHER;
    info->vendor_id = properties.vendorID;
    info->device_id = properties.deviceID;
    info->api_version = properties.apiVersion;
    (void)snprintf(info->name, sizeof info->name, "%s", properties.deviceName);

    VkPhysicalDeviceMemoryProperties memory;
    driver->GetPhysicalDeviceMemoryProperties(device, &memory);
    for (uint32_t i = 0; i < memory.memoryHeapCount; i++) {
        if (!(memory.memoryHeaps[i].flags & VK_MEMORY_HEAP_DEVICE_LOCAL_BIT)) continue;
        info->memory_size = vka__max_u64(info->memory_size, memory.memoryHeaps[i].size);
    }
}

static void describe_identity(const vka__driver *driver, VkPhysicalDevice device,
                              vka_device_info *info) {
    VkPhysicalDeviceMaintenance4Properties buffers = {
        .sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_MAINTENANCE_4_PROPERTIES};
    const bool has_1_3 = vka__min(info->api_version, driver->api_version) >= VK_API_VERSION_1_3;
    /* NOLINTNEXTLINE(bugprone-invalid-enum-default-initialization): the driver fills it. */
    VkPhysicalDeviceVulkan12Properties v12 = {
        .sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_2_PROPERTIES,
        .pNext = has_1_3 ? &buffers : NULL};
    VkPhysicalDeviceVulkan11Properties v11 = {
        .sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_1_PROPERTIES, .pNext = &v12};
    VkPhysicalDeviceProperties2 all = {.sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_PROPERTIES_2,
                                       .pNext = &v11};
    driver->GetPhysicalDeviceProperties2(device, &all);

    info->max_buffer_size = vka__min_u64(v11.maxMemoryAllocationSize, VKA_MAX_TENSOR_SIZE);
    if (has_1_3) info->max_buffer_size = vka__min_u64(info->max_buffer_size, buffers.maxBufferSize);
    memcpy(info->uuid, v11.deviceUUID, sizeof info->uuid);
    info->has_luid = v11.deviceLUIDValid != 0;
    if (info->has_luid) memcpy(info->luid, v11.deviceLUID, sizeof info->luid);
    (void)snprintf(info->driver, sizeof info->driver, "%.100s %.150s", v12.driverName,
                   v12.driverInfo);
}

static bool can_export_memory(const vka__driver *driver, VkPhysicalDevice device) {
    const VkPhysicalDeviceExternalBufferInfo info = {
        .sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_EXTERNAL_BUFFER_INFO,
        .usage = VKA__TENSOR_USAGE,
        .handleType = VKA__MEMORY_HANDLE};
    VkExternalBufferProperties found = {.sType = VK_STRUCTURE_TYPE_EXTERNAL_BUFFER_PROPERTIES};
    driver->GetPhysicalDeviceExternalBufferProperties(device, &info, &found);
    return (found.externalMemoryProperties.externalMemoryFeatures &
            VK_EXTERNAL_MEMORY_FEATURE_EXPORTABLE_BIT) != 0;
}

static bool can_export_semaphore(const vka__driver *driver, VkPhysicalDevice device,
                                 VkSemaphoreType kind) {
    const VkSemaphoreTypeCreateInfo type = {.sType = VK_STRUCTURE_TYPE_SEMAPHORE_TYPE_CREATE_INFO,
                                            .semaphoreType = kind};
    const VkPhysicalDeviceExternalSemaphoreInfo info = {
        VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_EXTERNAL_SEMAPHORE_INFO, &type, VKA__SEMAPHORE_HANDLE};
    VkExternalSemaphoreProperties found = {.sType =
                                               VK_STRUCTURE_TYPE_EXTERNAL_SEMAPHORE_PROPERTIES};
    driver->GetPhysicalDeviceExternalSemaphoreProperties(device, &info, &found);
    return (found.externalSemaphoreFeatures & VK_EXTERNAL_SEMAPHORE_FEATURE_EXPORTABLE_BIT) != 0;
}

static vka_status describe_extensions(const vka__driver *driver, VkPhysicalDevice device,
                                      vka__device_candidate *candidate, vka_error *error) {
    const char *const function = "vkEnumerateDeviceExtensionProperties";
    uint32_t count = 0;
    VKA_TRY(vka__driver_status(
        driver->EnumerateDeviceExtensionProperties(device, NULL, &count, NULL), function, error));
    VkExtensionProperties *list = vka__allocate(&driver->allocator, count, sizeof *list, error);
    if (!list) return VKA_ERROR_OUT_OF_HOST_MEMORY;
    const vka_status status = vka__driver_status(
        driver->EnumerateDeviceExtensionProperties(device, NULL, &count, list), function, error);
    for (uint32_t i = 0; status == VKA_OK && i < count; i++) {
        const char *name = list[i].extensionName;
        if (strcmp(name, VK_KHR_COOPERATIVE_MATRIX_EXTENSION_NAME) == 0) {
            candidate->has_matrices = 1;
        } else if (strcmp(name, VKA__MEMORY_EXTENSION) == 0) {
            candidate->info.can_export_memory = can_export_memory(driver, device);
        } else if (strcmp(name, VKA__SEMAPHORE_EXTENSION) == 0) {
            candidate->info.can_export_semaphore =
                can_export_semaphore(driver, device, VK_SEMAPHORE_TYPE_TIMELINE);
            candidate->extras.can_export_binary_semaphores =
                can_export_semaphore(driver, device, VK_SEMAPHORE_TYPE_BINARY);
        } else if (strcmp(name, VK_EXT_MEMORY_BUDGET_EXTENSION_NAME) == 0) {
            /* A CPU driver's memory is all the same, so it has nowhere slower to go. */
            candidate->extras.has_memory_budget = candidate->info.kind != VKA_DEVICE_CPU;
        }
    }
    vka__free(&driver->allocator, list);
    return status;
}

static vka_status describe(const vka__driver *driver, VkPhysicalDevice device,
                           vka__device_candidate *candidate, vka_error *error) {
    vka_device_info *info = &candidate->info;
    describe_basics(driver, device, info);
    if (info->api_version < VK_API_VERSION_1_2) {
        (void)snprintf(info->unusable_reason, sizeof info->unusable_reason,
                       "its driver has Vulkan 1.%" PRIu32 ", and vkattn needs 1.2",
                       VK_API_VERSION_MINOR(info->api_version));
        return VKA_OK;
    }
    describe_identity(driver, device, info);
    VKA_TRY(describe_extensions(driver, device, candidate, error));

    const vka_requirements_desc desc = vka__device_requirements_desc(driver, device);
    vka_requirements *requirements = NULL;
    vka_error refusal;
    const vka_status status = vka_requirements_create(&desc, &requirements, &refusal);
    if (status == VKA_OK) {
        vka_requirements_destroy(requirements);
        info->usable = 1;
    } else if (status == VKA_ERROR_UNSUPPORTED) {
        (void)snprintf(info->unusable_reason, sizeof info->unusable_reason, "%.255s",
                       refusal.message);
    } else {
        return vka__fail(error, status, refusal.rule, "%s", refusal.message);
    }
    return VKA_OK;
}

vka_status vka__find_devices(const vka__driver *driver, vka__device_list *list, vka_error *error) {
    uint32_t count = VKA__MAX_DEVICES;
    const VkResult result =
        driver->EnumeratePhysicalDevices(driver->instance, &count, list->handles);
    /* That is how the loader reports drivers which all lack their hardware. */
    if (result == VK_ERROR_INITIALIZATION_FAILED) {
        count = 0;
    } else {
        VKA_TRY(vka__driver_status(result, "vkEnumeratePhysicalDevices", error));
    }
    list->candidates = vka__allocate(&driver->allocator, count, sizeof *list->candidates, error);
    if (!list->candidates) return VKA_ERROR_OUT_OF_HOST_MEMORY;
    list->count = count;
    for (uint32_t i = 0; i < count; i++) {
        list->candidates[i].info.struct_size = sizeof(vka_device_info);
        list->candidates[i].info.index = i;
        VKA_TRY(describe(driver, list->handles[i], &list->candidates[i], error));
    }
    size_t best;
    if (vka__choose_device(list->candidates, count, NULL, &best, NULL) == VKA_OK) {
        list->candidates[best].info.is_default = 1;
    }
    return VKA_OK;
}

vka_status vka_list_devices(vka_device_info *devices, size_t capacity, size_t *count,
                            vka_error *error) {
    VKA_TRY(vka__require(count, "count", error));
    if (capacity > 0) VKA_TRY(vka__struct_check(devices, "devices[0]", error));

    vka__driver driver = {0};
    vka__device_list list = {0};
    vka_status status = vka__driver_open(&driver, false, error);
    if (status == VKA_OK) status = vka__find_devices(&driver, &list, error);
    for (size_t i = 0; status == VKA_OK && i < list.count && i < capacity; i++) {
        const uint32_t stride = devices->struct_size;
        char *entry = (char *)devices + i * stride;
        memcpy(entry, &stride, sizeof stride);
        status = vka__struct_write(entry, &list.candidates[i].info, sizeof(vka_device_info),
                                   "devices", error);
    }
    if (status == VKA_OK) *count = list.count;
    vka__free(&driver.allocator, list.candidates);
    vka__driver_close(&driver);
    return status;
}
