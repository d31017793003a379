// The code that only NVIDIA's driver is given, run on whatever device is at hand: loops unrolled by
// the library, rescaling in two arms, and gradients that rely on fp16's denormals.
#include "runtime/hooks.h"
#include "support/profile.h"
#include "support/suite.h"

extern "C" {
#include "api/context.h"
}

#include <gtest/gtest.h>

#include <utility>

namespace vkatest {
namespace {

const vka_context *context = nullptr;
PFN_vkCreateShaderModule driver_create_module = nullptr;
int modules_seen = 0;

// A loop that the library cannot unroll still gives right results, but may be far slower.
VKAPI_ATTR VkResult VKAPI_CALL create_module(VkDevice device, const VkShaderModuleCreateInfo *info,
                                             const VkAllocationCallbacks *allocator,
                                             VkShaderModule *module) {
    const size_t count = info->codeSize / sizeof *info->pCode;
    const uint32_t *end = info->pCode + count;
    int hinted_loops = 0;
    for (const uint32_t *at = info->pCode + VKA_SPIRV_HEADER_WORDS; at < end;
         at += vka__word_count(at))
        if (vka__opcode(at) == SpvOpLoopMerge && (at[3] & SpvLoopControlUnrollMask) != 0)
            ++hinted_loops;
    EXPECT_EQ(hinted_loops, 0) << "UNROLLED loops reached the driver";
    ++modules_seen;
    return driver_create_module(device, info, allocator, module);
}

vka_status create_context(void * /*user*/, const vka_context_desc *desc, vka_context **created,
                          vka_error *error) {
    const vka_status status = vka_context_create(desc, created, error);
    if (status != VKA_OK) return status;
    vka_context &changed = **created;
    changed.target.quirks.style = vka__quirks_of(VKA_COMPILER_NVIDIA)->style;
    changed.target.architecture = VKA_ARCH_NVIDIA;
    if (changed.target.abilities.is_cpu) {
        // Lavapipe keeps denormals without promising to. Its own conversion of a weight never
        // overflows on the way into a product, so they are rounded by hand.
        changed.target.abilities.float_controls |= VKA_PRESERVES_F16_DENORMALS;
        changed.target.f16.rounds = false;
    }
    driver_create_module = std::exchange(changed.device.CreateShaderModule, create_module);
    context = &changed;
    return VKA_OK;
}

vka_status create_runtime(const vka_runtime_desc *desc, vka_runtime **runtime, vka_error *error) {
    const vka__runtime_hooks hooks{.create_context = create_context};
    return vka__runtime_create(desc, &hooks, runtime, error);
}

void check_with_workarounds(Harness &harness, const std::string &tiles, const Case &c) {
    const Profile profile(harness.session(), 32, tiles);
    const int earlier_modules = modules_seen;
    harness.check(c);
    EXPECT_GT(modules_seen, earlier_modules);
    bool two_arms = false;
    for (const vka__pipeline *pipeline = context->pipelines.first; pipeline != nullptr;
         pipeline = pipeline->next)
        two_arms = two_arms || pipeline->program.constants.joins_copy != 0;
    EXPECT_TRUE(two_arms);
}

// Later keys are larger, so some steps rescale and others do not.
void raise_later_keys(Inputs &in) {
    for_each_row(in.k.shape(),
                 [&](int64_t b, int64_t h, int64_t j) { *in.k.row(b, h, j) *= j < 60 ? 1 : 16; });
}

CONFORMANCE_TEST(core, Workarounds, ForwardAndBackward) {
    check_with_workarounds(harness, "2 1 1 8 0 1 2 0",
                           {.kv_heads = 1,
                            .head_size = 8,
                            .causal = true,
                            .sinks = true,
                            .key_splits = 2,
                            .edit = raise_later_keys,
                            .normal = false});
}

// The same pipelines as above. dS is far past fp16's range, though the gradients are not.
CONFORMANCE_TEST(core, Workarounds, ScoreGradientsThatOverflowF16) {
    const Profile profile(harness.session(), 32, "2 1 1 8 0 1 2 0");
    const auto edit = [](Inputs &in) {
        for (Array *array : {&in.d_o, &in.v}) array->multiply(0x1p11);
        for (Array *array : {&in.q, &in.k}) array->multiply(0x1p-9);
    };
    harness.check({.kv_heads = 1,
                   .head_size = 8,
                   .causal = true,
                   .key_splits = 2,
                   .edit = edit,
                   .normal = false});
}

// With denormals the first run is not careful. Equal rows of dO and V take dS past fp16's range.
CONFORMANCE_TEST(core, Workarounds, Bf16GradientsWithoutRanging) {
    const Profile profile(harness.session(), 32, "2 1 1 8 0 1 1 0");
    const std::function<void(Inputs &)> edits[] = {
        [](Inputs &in) { in.d_o.multiply(0x1p-90), in.d_lse.multiply(0x1p-90); },
        [](Inputs &in) { in.d_lse.multiply(0x1p60); },
        [](Inputs &in) { in.d_o.fill(0); },
        [](Inputs &in) { in.v.row(0, 0, 40)[5] = 0x1p20; },
        [](Inputs &in) { in.d_o.fill_token(0, 7, 0x1p20); },
        [](Inputs &in) {
            in.q.multiply(0x1p-4);
            in.d_lse.fill(0);
            in.d_o.fill(1.75);
            for (int64_t key = 0; key < in.v.shape()[2]; key++)
                in.v.fill_token(0, key, key % 2 == 0 ? 1.75 : -1.75);
        }};
    harness.on_both_bf16_routes([&] {
        for (const auto &edit : edits)
            harness.check({.kv_heads = 1,
                           .k_len = 83,
                           .head_size = 16,
                           .type = bf16,
                           .causal = true,
                           .key_splits = 1,
                           .d_lse = true,
                           .edit = edit,
                           .normal = false});
    });
}

// Such a kernel has no careful run, and a scaled row must still keep its steps from being routine.
CONFORMANCE_TEST(core, Workarounds, OnlyQIsScaled) {
    check_with_workarounds(harness, "2 1 1 8 0 1 1 0",
                           {.head_size = 8,
                            .type = f32,
                            .types = {.k = f16, .compute = f16},
                            .scale = 0x1p-42F,
                            .backward = false,
                            .edit = [](Inputs &in) { in.q.multiply(0x1p40); }});
}

CONFORMANCE_TEST(core, Workarounds, QuantisedRows) {
    check_with_workarounds(harness, "2 1 1 8 0 1 1 0",
                           {.head_size = 32, .types = {.k = q8_0, .v = q5_0}, .backward = false});
}

CONFORMANCE_TEST(core, Workarounds, ForwardInPieces) {
    check_with_workarounds(harness, "2 1 1 8 0 2 1 0",
                           {.head_size = 8,
                            .v_head_size = harness.runs_gpu_tier() ? 32 : 16,
                            .backward = false,
                            .edit = raise_later_keys,
                            .normal = false});
}

} // namespace
} // namespace vkatest

int main(int argc, char **argv) {
    return vkatest::run_suite(argc, argv, {{"matrix", VKA_PATH_MATRIX, vkatest::create_runtime}},
                              vkatest::Tier::core);
}
