#include "embedding/spy.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <tuple>

namespace vkatest {
namespace {

Spy *active = nullptr;
VkQueue busy_queue = VK_NULL_HANDLE;

template <size_t size> struct Name {
    constexpr Name(const char (&literal)[size]) {
        std::copy_n(literal, size, text);
    }
    char text[size]{};
};

bool can_lose_device(std::string_view name) {
    return name.starts_with("vkQueue") || name.starts_with("vkWait") ||
           name == "vkDeviceWaitIdle" || name == "vkGetFenceStatus" ||
           name == "vkGetSemaphoreCounterValue" || name == "vkGetQueryPoolResults" ||
           name == "vkCreateDevice";
}

bool must_fail(std::string_view name) {
    const bool lost = active->failure == VK_ERROR_DEVICE_LOST;
    if (lost && !can_lose_device(name)) return false;
    if (!active->function_to_fail.empty() && name != active->function_to_fail) return false;
    if (++active->fallible_calls == active->call_to_fail) {
        active->failed_function = name;
        // A lost device has no work pending, so the real one must finish its own.
        if (lost && busy_queue != VK_NULL_HANDLE) vkQueueWaitIdle(busy_queue);
        return true;
    }
    return lost && !active->failed_function.empty();
}

template <class Handle> uint64_t key_of(Handle handle) {
    if constexpr (std::is_pointer_v<Handle>)
        return reinterpret_cast<uintptr_t>(handle);
    else
        return handle;
}

void forget(uint64_t key, std::string_view destroyer, void *allocator_user) {
    if (key == 0) return;
    const auto object = active->objects.find(key);
    ASSERT_TRUE(object != active->objects.end()) << destroyer << " of what does not exist";
    EXPECT_EQ(object->second.allocator_user, allocator_user) << destroyer;
    active->objects.erase(object);
}

template <class... Arguments> void observe(Arguments... /*arguments*/) {}

void observe(VkQueue queue, uint32_t /*count*/, const VkSubmitInfo * /*submits*/,
             VkFence /*fence*/) {
    busy_queue = queue;
}

void observe(VkCommandBuffer /*commands*/, const VkDebugUtilsLabelEXT *label) {
    active->labels.emplace_back(label->pLabelName);
}

void observe(VkDevice /*device*/, const VkDebugUtilsObjectNameInfoEXT *info) {
    active->object_names.emplace_back(info->pObjectName);
}

void observe(VkDevice /*device*/, VkPipelineCache cache, uint32_t count,
             const VkComputePipelineCreateInfo * /*infos*/,
             const VkAllocationCallbacks * /*allocator*/, VkPipeline *pipelines) {
    EXPECT_EQ(count, 1U) << "the spy tracks one object a call";
    *pipelines = VK_NULL_HANDLE;
    active->pipeline_caches.push_back(cache);
}

template <Name name, class Function> struct Hook;

template <Name name, class Result, class... Arguments>
struct Hook<name, Result(VKAPI_PTR *)(Arguments...)> {
    static constexpr size_t last = sizeof...(Arguments) - 1;
    static constexpr bool takes_allocator =
        (std::is_same_v<Arguments, const VkAllocationCallbacks *> || ...);
    static constexpr std::string_view function = name.text;
    static inline Result(VKAPI_PTR *real)(Arguments...) = nullptr;

    static PFN_vkVoidFunction wrap(PFN_vkVoidFunction found) {
        real = reinterpret_cast<decltype(real)>(found);
        return reinterpret_cast<PFN_vkVoidFunction>(call);
    }

    static VKAPI_ATTR Result VKAPI_CALL call(Arguments... arguments) {
        active->calls.push_back(function);
        observe(arguments...);
        if constexpr (std::is_same_v<Result, VkResult>) {
            if (must_fail(function)) return active->failure;
        }
        if constexpr (takes_allocator)
            return create_or_destroy({arguments...});
        else
            return real(arguments...);
    }

    // A creation's last argument receives the handle; a destruction's precedes the callbacks.
    static Result create_or_destroy(std::tuple<Arguments...> arguments) {
        auto &allocator = std::get<const VkAllocationCallbacks *>(arguments);
        void *user = allocator != nullptr ? allocator->pUserData : nullptr;
        allocator = nullptr;
        if constexpr (std::is_void_v<Result>) {
            forget(key_of(std::get<last - 1>(arguments)), function, user);
            std::apply(real, arguments);
        } else {
            const VkResult result = std::apply(real, arguments);
            Spy::Object object{function, user, 0};
            if constexpr (function == "vkAllocateMemory") {
                object.device_memory = std::get<1>(arguments)->allocationSize;
            }
            if (result == VK_SUCCESS) {
                active->objects.emplace(key_of(*std::get<last>(arguments)), object);
            }
            return result;
        }
    }
};

VKAPI_ATTR void VKAPI_CALL unlisted() {
    (void)std::fputs("the library called a Vulkan function that " __FILE__ " lacks\n", stderr);
    std::abort();
}

PFN_vkVoidFunction wrap(std::string_view name, PFN_vkVoidFunction found);

PFN_vkGetDeviceProcAddr real_get_device_proc_addr = nullptr;

VKAPI_ATTR PFN_vkVoidFunction VKAPI_CALL get_device_proc_addr(VkDevice device, const char *name) {
    return wrap(name, real_get_device_proc_addr(device, name));
}

PFN_vkVoidFunction wrap(std::string_view name, PFN_vkVoidFunction found) {
    if (found == nullptr) return nullptr;
    if (name == "vkGetInstanceProcAddr") {
        return reinterpret_cast<PFN_vkVoidFunction>(Spy::get_instance_proc_addr);
    }
    if (name == "vkGetDeviceProcAddr") {
        real_get_device_proc_addr = reinterpret_cast<PFN_vkGetDeviceProcAddr>(found);
        return reinterpret_cast<PFN_vkVoidFunction>(get_device_proc_addr);
    }
#define HOOK(function) {"vk" #function, Hook<"vk" #function, PFN_vk##function>::wrap}
#define OBJECT(type) HOOK(Create##type), HOOK(Destroy##type)
    static const std::map<std::string_view, PFN_vkVoidFunction (*)(PFN_vkVoidFunction)> hooks = {
        OBJECT(Buffer),
        OBJECT(CommandPool),
        OBJECT(Device),
        OBJECT(Fence),
        OBJECT(Instance),
        OBJECT(PipelineCache),
        OBJECT(PipelineLayout),
        OBJECT(QueryPool),
        OBJECT(Semaphore),
        OBJECT(ShaderModule),
        HOOK(AllocateCommandBuffers),
        HOOK(AllocateMemory),
        HOOK(BeginCommandBuffer),
        HOOK(BindBufferMemory),
        HOOK(CmdBeginDebugUtilsLabelEXT),
        HOOK(CmdBindPipeline),
        HOOK(CmdCopyBuffer),
        HOOK(CmdDispatch),
        HOOK(CmdEndDebugUtilsLabelEXT),
        HOOK(CmdPipelineBarrier),
        HOOK(CmdPushConstants),
        HOOK(CmdResetQueryPool),
        HOOK(CmdUpdateBuffer),
        HOOK(CmdWriteTimestamp),
        HOOK(CreateComputePipelines),
        HOOK(DestroyPipeline),
        HOOK(DeviceWaitIdle),
        HOOK(EndCommandBuffer),
        HOOK(EnumerateDeviceExtensionProperties),
        HOOK(EnumerateInstanceExtensionProperties),
        HOOK(EnumerateInstanceLayerProperties),
        HOOK(EnumerateInstanceVersion),
        HOOK(EnumeratePhysicalDevices),
        HOOK(FreeMemory),
        HOOK(GetBufferDeviceAddress),
        HOOK(GetBufferMemoryRequirements),
        HOOK(GetDeviceQueue),
        HOOK(GetPhysicalDeviceCooperativeMatrixPropertiesKHR),
        HOOK(GetPhysicalDeviceExternalBufferProperties),
        HOOK(GetPhysicalDeviceExternalSemaphoreProperties),
        HOOK(GetPhysicalDeviceFeatures2),
        HOOK(GetPhysicalDeviceMemoryProperties),
        HOOK(GetPhysicalDeviceProperties),
        HOOK(GetPhysicalDeviceProperties2),
        HOOK(GetPhysicalDeviceQueueFamilyProperties),
        HOOK(GetPhysicalDeviceToolPropertiesEXT),
        HOOK(GetPipelineCacheData),
        HOOK(GetQueryPoolResults),
        HOOK(GetSemaphoreCounterValue),
        HOOK(MapMemory),
        HOOK(QueueSubmit),
        HOOK(QueueWaitIdle),
        HOOK(ResetCommandBuffer),
        HOOK(ResetCommandPool),
        HOOK(ResetFences),
        HOOK(SetDebugUtilsObjectNameEXT),
        HOOK(WaitForFences),
        HOOK(WaitSemaphores)};
#undef OBJECT
#undef HOOK
    const auto hook = hooks.find(name);
    return hook == hooks.end() ? unlisted : hook->second(found);
}

} // namespace

Spy::Spy(PFN_vkGetInstanceProcAddr next_layer) : next(next_layer) {
    active = this;
}

Spy::~Spy() {
    for (const auto &[key, object] : objects) {
        ADD_FAILURE() << "leaked an object of " << object.creator;
    }
    active = nullptr;
    busy_queue = VK_NULL_HANDLE;
}

PFN_vkVoidFunction Spy::get_instance_proc_addr(VkInstance instance, const char *name) {
    return wrap(name, active->next(instance, name));
}

int64_t Spy::count(std::string_view function) const {
    return std::count(calls.begin(), calls.end(), function);
}

uint64_t Spy::device_memory_in_use() const {
    uint64_t total = 0;
    for (const auto &[key, object] : objects) total += object.device_memory;
    return total;
}

} // namespace vkatest
