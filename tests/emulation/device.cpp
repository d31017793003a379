#include "emulation/device.h"

#include "runtime/hooks.h"
#include "support/session.h"

extern "C" {
#include "api/trust.h"
}

#include <gtest/gtest.h>

#include <algorithm>
#include <cstring>
#include <map>
#include <string_view>
#include <utility>

namespace vkatest {
namespace {

// For eight subgroups. It comes on top of the kernels' own shared memory, so a GPU runs the largest
// tiles a little smaller. A CPU driver has no real limit.
constexpr uint32_t stand_ins_memory = 20 * drivers::kib;

struct Played {
    EmulatedGpu gpu;
    PFN_vkCreateComputePipelines create_pipelines;
};

std::map<VkDevice, Played> &played_by() {
    static std::map<VkDevice, Played> devices;
    return devices;
}

// Plays the driver's part in choosing a subgroup size, and tells the stand-ins.
VKAPI_ATTR VkResult VKAPI_CALL create_pipeline(VkDevice device, VkPipelineCache cache,
                                               uint32_t count,
                                               const VkComputePipelineCreateInfo *infos,
                                               const VkAllocationCallbacks *allocator,
                                               VkPipeline *pipelines) {
    EXPECT_EQ(count, 1U);
    const Played &played = played_by().at(device);
    VkComputePipelineCreateInfo info = *infos;
    const VkSpecializationInfo *given = info.stage.pSpecializationInfo;
    if (given == nullptr)
        return played.create_pipelines(device, cache, 1, &info, allocator, pipelines);

    const auto *request =
        static_cast<const VkPipelineShaderStageRequiredSubgroupSizeCreateInfo *>(info.stage.pNext);
    EXPECT_TRUE(request == nullptr || played.gpu.abilities.can_require_subgroup_size);
    const bool wants_wave32 = request != nullptr && request->requiredSubgroupSize == 32;

    std::vector entries(given->pMapEntries, given->pMapEntries + given->mapEntryCount);
    std::vector<uint32_t> words(given->dataSize / sizeof(uint32_t));
    std::memcpy(words.data(), given->pData, given->dataSize);
    const auto append = [&](uint32_t id, uint32_t value) {
        entries.push_back({id, static_cast<uint32_t>(words.size() * sizeof value), sizeof value});
        words.push_back(value);
    };
    append(EMULATION_LANES_ID, wants_wave32 ? played.gpu.lanes_if_wave32 : played.gpu.lanes);
    append(EMULATION_DEFECT_ID, played.gpu.defect);
    const VkSpecializationInfo constants{static_cast<uint32_t>(entries.size()), entries.data(),
                                         words.size() * sizeof(uint32_t), words.data()};
    info.stage.pNext = nullptr;
    info.stage.flags = 0;
    info.stage.pSpecializationInfo = &constants;
    return played.create_pipelines(device, cache, 1, &info, allocator, pipelines);
}

struct Request {
    const EmulatedGpu &gpu;
    uint32_t path;
};

// Opens the real device on the path that runs nothing yet, and then lets the library choose, probe
// and check as it would on the emulated one.
vka_status create_context(void *user, const vka_context_desc *desc, vka_context **context,
                          vka_error *error) {
    const Request &request = *static_cast<const Request *>(user);
    vka_context_desc ours = *desc;
    ours.path = VKA_PATH_PORTABLE;
    VKA_TRY(vka_context_create(&ours, context, error));
    vka_context &opened = **context;
    played_by()[desc->device] = {request.gpu, opened.device.CreateComputePipelines};
    opened.device.CreateComputePipelines = create_pipeline;

    vka__abilities abilities = request.gpu.abilities;
    const vka__abilities &host = opened.target.abilities;
    if (!host.is_cpu) {
        abilities.shared_memory_size =
            std::min(abilities.shared_memory_size, host.shared_memory_size - stand_ins_memory);
    }
    const bool host_unrolls = opened.target.quirks.style.unrolls;
    ours.path = request.path;
    vka_status status =
        vka__target_choose(&abilities, ours.path, ours.options, &opened.target, error);
    // The host's compiler is the one that runs, and lavapipe takes minutes over unrolled stand-ins.
    vka__quirks &quirks = opened.target.quirks;
    quirks.style = vka__target_in_form(&opened.target, quirks.first_form).quirks.style;
    quirks.style.unrolls = host_unrolls;
    quirks.first_form = VKA_FORM_TUNED;
    if (status == VKA_OK) status = vka__establish_trust(&opened, &ours, error);
    if (status != VKA_OK) vka_context_destroy(std::exchange(*context, nullptr));
    return status;
}

vka_log_fn suite_log = nullptr;

void log_all_but_shared_memory(void *user, vka_log_level level, const char *message) {
    if (!std::string_view(message).starts_with("validation: VUID-RuntimeSpirv-Workgroup-06530"))
        suite_log(user, level, message);
}

} // namespace

bool host_is_a_gpu_without_matrices() {
    if (Session({"portable", VKA_PATH_PORTABLE}).device().kind == VKA_DEVICE_CPU) return false;
    const vka_runtime_desc desc{.struct_size = sizeof desc, .path = VKA_PATH_PORTABLE};
    vka_runtime *runtime = nullptr;
    const vka_status status = create_emulated_runtime(gpus::nvidia, &desc, &runtime, nullptr);
    vka_runtime_destroy(runtime);
    return status == VKA_ERROR_UNSUPPORTED;
}

vka_status create_emulated_runtime(const EmulatedGpu &gpu, const vka_runtime_desc *desc,
                                   vka_runtime **runtime, vka_error *error) {
    Request request{gpu, desc->path};
    const vka__runtime_hooks hooks{.create_context = create_context, .user = &request};
    vka_runtime_desc host = *desc;
    host.path = VKA_PATH_MATRIX_SHARED; // For its features.
    return vka__runtime_create(&host, &hooks, runtime, error);
}

Target emulated_target(const std::string &name, const EmulatedGpu &gpu, vka_path expected) {
    return {name, expected,
            [gpu](const vka_runtime_desc *desc, vka_runtime **runtime, vka_error *error) {
                vka_runtime_desc ours = *desc;
                ours.path = VKA_PATH_AUTO;
                suite_log = std::exchange(ours.log, log_all_but_shared_memory);
                return create_emulated_runtime(gpu, &ours, runtime, error);
            }};
}

} // namespace vkatest
