/* Prints, as CSV, the most that the device's matrix units and its memory deliver through Vulkan. */
#include "require.h"

#include "base/arithmetic.h"
#include "base/elements.h"
#include "runtime/state.h"
#include "vk/spirv.h"

extern const vka__embedded_spirv vka__spirv_multiply, vka__spirv_read_memory;

enum { WORKGROUP_SIZE = 256, UNROLL = 8, PATTERN_SIZE = 4 << 20, DISPATCHES = 4 };

typedef struct arguments {
    uint64_t data;
    uint32_t steps, writes;
} arguments;

typedef struct kernel {
    const vka__embedded_spirv *code;
    uint32_t constants[3];
    arguments values;
    uint32_t workgroups;
} kernel;

#define VK(gpu, name) ((PFN_vk##name)(gpu)->driver->GetDeviceProcAddr((gpu)->device, "vk" #name))
#define REQUIRE_VK(gpu, name, ...)                                                                 \
    REQUIRE(vka__driver_status, VK(gpu, name)((gpu)->device, __VA_ARGS__), "vk" #name)

static VkPipeline compile(const vka__gpu *gpu, const kernel *work, VkPipelineLayout layout) {
    vka__spirv module;
    REQUIRE(vka__spirv_unpack, NULL, work->code, &module);
    const VkShaderModuleCreateInfo code = {.sType = VK_STRUCTURE_TYPE_SHADER_MODULE_CREATE_INFO,
                                           .codeSize = module.count * sizeof *module.words,
                                           .pCode = module.words};
    const VkSpecializationMapEntry entries[] = {{0, 0, 4}, {1, 4, 4}, {2, 8, 4}};
    const VkSpecializationInfo constants = {3, entries, sizeof work->constants, work->constants};
    VkComputePipelineCreateInfo info = {
        .sType = VK_STRUCTURE_TYPE_COMPUTE_PIPELINE_CREATE_INFO,
        .stage = {.sType = VK_STRUCTURE_TYPE_PIPELINE_SHADER_STAGE_CREATE_INFO,
                  .stage = VK_SHADER_STAGE_COMPUTE_BIT,
                  .pName = "main",
                  .pSpecializationInfo = &constants},
        .layout = layout};
    VkPipeline pipeline;
    REQUIRE_VK(gpu, CreateShaderModule, &code, NULL, &info.stage.module);
    REQUIRE_VK(gpu, CreateComputePipelines, VK_NULL_HANDLE, 1, &info, NULL, &pipeline);
    VK(gpu, DestroyShaderModule)(gpu->device, info.stage.module, NULL);
    vka__free(NULL, module.words);
    return pipeline;
}

/* The shortest time of a dispatch within 0.6 s, which is long enough for the clocks to rise. */
static double best_seconds(vka_runtime *runtime, const kernel *work) {
    const vka__gpu *gpu = &runtime->gpu;
    vka__queue *queue = &runtime->queue;
    const VkPushConstantRange range = {VK_SHADER_STAGE_COMPUTE_BIT, 0, sizeof(arguments)};
    const VkPipelineLayoutCreateInfo info = {.sType = VK_STRUCTURE_TYPE_PIPELINE_LAYOUT_CREATE_INFO,
                                             .pushConstantRangeCount = 1,
                                             .pPushConstantRanges = &range};
    VkPipelineLayout layout;
    REQUIRE_VK(gpu, CreatePipelineLayout, &info, NULL, &layout);
    VkPipeline pipeline = compile(gpu, work, layout);

    double best = INFINITY;
    for (const double end = vka__seconds() + 0.6; vka__seconds() < end;) {
        VkCommandBuffer commands;
        REQUIRE(vka__queue_begin, queue, true, &commands);
        VK(gpu, CmdBindPipeline)(commands, VK_PIPELINE_BIND_POINT_COMPUTE, pipeline);
        VK(gpu, CmdPushConstants)(commands, layout, range.stageFlags, 0, range.size, &work->values);
        for (int i = 0; i < DISPATCHES; i++) {
            VK(gpu, CmdDispatch)(commands, work->workgroups, 1, 1);
            vka__queue_barrier(queue, commands);
        }
        const double before = queue->seconds;
        REQUIRE(vka__queue_submit, queue, 0, 0);
        REQUIRE(vka__queue_wait, queue, queue->submitted);
        best = fmin(best, (queue->seconds - before) / DISPATCHES);
    }
    VK(gpu, DestroyPipeline)(gpu->device, pipeline, NULL);
    VK(gpu, DestroyPipelineLayout)(gpu->device, layout, NULL);
    return best;
}

/* Varied values, since a GPU draws less power on zeros and may compress them. */
static vka_buffer *make_data(vka_runtime *runtime, uint64_t size) {
    static uint16_t pattern[PATTERN_SIZE / sizeof(uint16_t)];
    for (size_t i = 0; i < VKA_COUNT_OF(pattern); i++)
        pattern[i] = vka__float_to_f16(sinf((float)i));
    vka_buffer *buffer;
    REQUIRE(vka_buffer_create, runtime, size, 0, &buffer);
    for (uint64_t at = 0; at < size; at += PATTERN_SIZE) {
        REQUIRE(vka_buffer_write, buffer, at, pattern, PATTERN_SIZE);
    }
    return buffer;
}

int main(void) {
    vka_runtime *runtime;
    vka_device_info device = {.struct_size = sizeof device};
    vka_context_info context = {.struct_size = sizeof context};
    REQUIRE(vka_runtime_create, NULL, &runtime);
    REQUIRE(vka_runtime_get_info, runtime, &device, &context);
    const bool slow = device.kind == VKA_DEVICE_CPU;
    const uint64_t size = (uint64_t)PATTERN_SIZE * (slow ? 4 : 256);
    vka_buffer *buffer = make_data(runtime, size);
    const uint64_t data = vka_buffer_address(buffer);

    printf("quantity,value\n");
    if (context.matrix_rows != 0) {
        const kernel multiply = {&vka__spirv_multiply,
                                 {context.matrix_rows, context.matrix_columns, UNROLL},
                                 {data, slow ? 8 : 512},
                                 24 * context.compute_units};
        VkPhysicalDeviceSubgroupProperties subgroups = {
            .sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SUBGROUP_PROPERTIES};
        VkPhysicalDeviceProperties2 all = {VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_PROPERTIES_2,
                                           &subgroups};
        runtime->driver.GetPhysicalDeviceProperties2(runtime->gpu.physical_device, &all);
        const double products = (double)multiply.workgroups * WORKGROUP_SIZE /
                                subgroups.subgroupSize * multiply.values.steps * UNROLL;
        const double each =
            2.0 * context.matrix_rows * context.matrix_columns * context.matrix_columns;
        printf("matrix_flops,%.4g\n", products * each / best_seconds(runtime, &multiply));
    }
    const uint32_t steps = 2;
    const kernel read = {&vka__spirv_read_memory,
                         {0, 0, UNROLL},
                         {data, steps},
                         (uint32_t)(size / 16 / WORKGROUP_SIZE / UNROLL / steps)};
    printf("memory_bytes,%.4g\n", (double)size / best_seconds(runtime, &read));

    vka_buffer_destroy(buffer);
    vka_runtime_destroy(runtime);
    return EXIT_SUCCESS;
}
