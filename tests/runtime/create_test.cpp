#include "fixture.h"

#include <cstring>

namespace vkatest {
namespace {

constexpr uint32_t no_files = VKA_RUNTIME_NO_PIPELINE_CACHE | VKA_RUNTIME_NO_PROFILE;

// A loader with no driver, of the version that the parameter gives.
template <uint32_t version>
PFN_vkVoidFunction VKAPI_CALL bare_loader(VkInstance /*instance*/, const char *name) {
    const PFN_vkCreateInstance create = [](const VkInstanceCreateInfo *,
                                           const VkAllocationCallbacks *,
                                           VkInstance *) { return VK_ERROR_INCOMPATIBLE_DRIVER; };
    const PFN_vkEnumerateInstanceVersion tell = [](uint32_t *found) {
        *found = version;
        return VK_SUCCESS;
    };
    if (version == 0) return nullptr;
    if (std::strcmp(name, "vkCreateInstance") == 0)
        return reinterpret_cast<PFN_vkVoidFunction>(create);
    if (std::strcmp(name, "vkEnumerateInstanceVersion") == 0)
        return reinterpret_cast<PFN_vkVoidFunction>(tell);
    return nullptr;
}

TEST(Create, SaysWhatToInstall) {
    for (const auto &[loader, rule] : {std::pair{&bare_loader<0>, "no-loader"},
                                       {&bare_loader<VK_API_VERSION_1_1>, "loader-version"},
                                       {&bare_loader<VK_API_VERSION_1_3>, "no-driver"}}) {
        const vka__runtime_hooks hooks = {.get_instance_proc_addr = loader};
        const OwnRuntime runtime({}, &hooks);
        EXPECT_EQ(runtime.handle, nullptr);
        EXPECT_EQ(runtime.error.status, VKA_ERROR_NO_DEVICE);
        EXPECT_STREQ(runtime.error.rule, rule);
        EXPECT_NE(std::strstr(runtime.error.message, "Install"), nullptr);
    }
}

TEST(Create, TakesThePathFromTheEnvironmentUnlessItIsGiven) {
    {
        const Variable kernel("VKATTN_KERNEL", "Portable ");
        EXPECT_EQ(OwnRuntime({.flags = no_files}).context().path, VKA_PATH_PORTABLE);
    }
    const Variable kernel("VKATTN_KERNEL", "fastest");
    const OwnRuntime refused({.flags = no_files});
    EXPECT_STREQ(refused.error.rule, "path-unknown");
    EXPECT_NE(std::strstr(refused.error.message, "VKATTN_KERNEL is \"fastest\""), nullptr);
    EXPECT_NE(OwnRuntime({.path = VKA_PATH_PORTABLE, .flags = no_files}).handle, nullptr);
}

TEST(Create, TakesTheDeviceFromTheEnvironmentUnlessItIsGiven) {
    const vka_device_info device = shared_session().device();
    const Variable wanted("VKATTN_DEVICE", "no such card");
    const OwnRuntime refused({.flags = no_files});
    EXPECT_STREQ(refused.error.rule, "device-match");
    EXPECT_NE(std::strstr(refused.error.message, device.name), nullptr);

    const std::string index = std::to_string(device.index);
    const OwnRuntime given({.path = VKA_PATH_PORTABLE, .flags = no_files, .device = index.c_str()});
    EXPECT_NE(given.handle, nullptr);
    EXPECT_FALSE(given.logged("runs on the CPU"));
}

TEST(Create, WarnsExactlyWhenItFallsBackToACpuDriver) {
    const Variable wanted("VKATTN_DEVICE", "");
    const OwnRuntime runtime({.path = VKA_PATH_PORTABLE, .flags = no_files});
    vka_device_info device{sizeof device};
    require(vka_runtime_get_info, runtime.handle, &device, nullptr);
    EXPECT_TRUE(device.is_default);
    EXPECT_EQ(runtime.logged("runs on the CPU"), device.kind == VKA_DEVICE_CPU);
}

TEST(Create, RefusesABadDescription) {
    EXPECT_STREQ(OwnRuntime({.flags = 1U << 20}).error.rule, "flag-unknown");
    const std::string endless(5000, 'x');
    EXPECT_STREQ(OwnRuntime({.cache_folder = endless.c_str()}).error.rule, "setting-length");
    EXPECT_STREQ(OwnRuntime({.device = endless.c_str()}).error.rule, "setting-length");
    EXPECT_EQ(rule_of(vka_runtime_create, nullptr, nullptr), "null-argument");
    EXPECT_EQ(rule_of(vka_runtime_wait, nullptr), "null-argument");
}

TEST(ListDevices, WorksManyTimesInOneProcess) {
    for (int round = 0; round < 40; round++) {
        size_t count = 0;
        ASSERT_EQ(rule_of(vka_list_devices, nullptr, 0U, &count), "ok") << round;
        ASSERT_GT(count, 0U) << round;
    }
}

TEST(ListDevices, FillsOnlyTheCallersStride) {
    const vka_device_info device = shared_session().device();
    struct Short {
        uint32_t struct_size, index, kind, usable;
    };
    size_t count = 0;
    require(vka_list_devices, nullptr, 0U, &count);
    ASSERT_GT(count, device.index);

    std::vector<Short> list(count + 1, {sizeof(Short), 99, 99, 99});
    require(vka_list_devices, reinterpret_cast<vka_device_info *>(list.data()), list.size(),
            &count);
    EXPECT_EQ(list[device.index].index, device.index);
    EXPECT_EQ(list[device.index].kind, device.kind);
    EXPECT_EQ(list[device.index].usable, 1U);
    EXPECT_EQ(list.back().index, 99U);
}

} // namespace
} // namespace vkatest
