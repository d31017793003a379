/* `vkattn ceilings`: the most that the device's matrix units, its vector units and its memory
 * deliver through Vulkan, as CSV. */
#include "cli/commands.h"

#include "base/arithmetic.h"
#include "base/elements.h"
#include "cli/report/speed.h"
#include "cli/session.h"
#include "cli/system/console.h"
#include "runtime/state.h"
#include "vk/spirv.h"

extern const vka__embedded_spirv vka__spirv_multiply_matrices, vka__spirv_multiply_vectors,
    vka__spirv_read_memory;

enum { WORKGROUP_SIZE = 256, UNROLL = 8, PATTERN_SIZE = 4 << 20, DISPATCHES = 4 };

typedef struct arguments {
    uint64_t data;
    uint32_t steps, writes;
} arguments;

typedef struct kernel {
    const vka__embedded_spirv *code;
    uint32_t workgroups, steps;
    double work; /* The operations or bytes of one invocation, for each of a step's UNROLL turns. */
} kernel;

typedef struct meter {
    const cli_session *session;
    const vka__gpu *gpu;
    VkPipelineLayout layout;
    vka_buffer *data;
    uint64_t data_size;
} meter;

#define VK(gpu, name) ((PFN_vk##name)(gpu)->driver->GetDeviceProcAddr((gpu)->device, "vk" #name))
#define CALL(gpu, error, name, ...)                                                                \
    vka__driver_status(VK(gpu, name)((gpu)->device, __VA_ARGS__), "vk" #name, error)

static vka_status compile(const meter *m, const kernel *spec, VkPipeline *pipeline,
                          vka_error *error) {
    vka__spirv module;
    VKA_TRY(vka__spirv_unpack(NULL, spec->code, &module, error));
    const VkShaderModuleCreateInfo code = {.sType = VK_STRUCTURE_TYPE_SHADER_MODULE_CREATE_INFO,
                                           .codeSize = module.count * sizeof *module.words,
                                           .pCode = module.words};
    const vka_context_info *context = &m->session->context;
    const uint32_t values[] = {context->matrix_rows, context->matrix_columns, UNROLL};
    const VkSpecializationMapEntry entries[] = {{0, 0, 4}, {1, 4, 4}, {2, 8, 4}};
    const VkSpecializationInfo constants = {3, entries, sizeof values, values};
    VkComputePipelineCreateInfo info = {
        .sType = VK_STRUCTURE_TYPE_COMPUTE_PIPELINE_CREATE_INFO,
        .stage = {.sType = VK_STRUCTURE_TYPE_PIPELINE_SHADER_STAGE_CREATE_INFO,
                  .stage = VK_SHADER_STAGE_COMPUTE_BIT,
                  .pName = "main",
                  .pSpecializationInfo = &constants},
        .layout = m->layout};
    vka_status status = CALL(m->gpu, error, CreateShaderModule, &code, NULL, &info.stage.module);
    vka__free(NULL, module.words);
    VKA_TRY(status);
    status = CALL(m->gpu, error, CreateComputePipelines, VK_NULL_HANDLE, 1, &info, NULL, pipeline);
    VK(m->gpu, DestroyShaderModule)(m->gpu->device, info.stage.module, NULL);
    return status;
}

/* The shortest time of a dispatch within 0.6 s, which is long enough for the clocks to rise. */
static vka_status time_best(const meter *m, const kernel *spec, VkPipeline pipeline, double *best,
                            vka_error *error) {
    vka__queue *queue = &m->session->runtime->queue;
    const arguments values = {vka_buffer_address(m->data), spec->steps};
    const double end = vka__seconds() + 0.6;
    *best = INFINITY;
    do {
        VkCommandBuffer commands;
        VKA_TRY(vka__queue_begin(queue, true, &commands, error));
        VK(m->gpu, CmdBindPipeline)(commands, VK_PIPELINE_BIND_POINT_COMPUTE, pipeline);
        VK(m->gpu, CmdPushConstants)(commands, m->layout, VK_SHADER_STAGE_COMPUTE_BIT, 0,
                                     sizeof values, &values);
        for (int i = 0; i < DISPATCHES; i++) {
            VK(m->gpu, CmdDispatch)(commands, spec->workgroups, 1, 1);
            vka__queue_barrier(queue, commands);
        }
        const double before = queue->seconds;
        VKA_TRY(vka__queue_submit(queue, 0, 0, error));
        VKA_TRY(vka__queue_wait(queue, queue->submitted, error));
        *best = fmin(*best, (queue->seconds - before) / DISPATCHES);
    } while (vka__seconds() < end);
    return VKA_OK;
}

static vka_status measure(const meter *m, cli_ceiling ceiling, const kernel *spec,
                          vka_error *error) {
    VkPipeline pipeline;
    double seconds;
    VKA_TRY(compile(m, spec, &pipeline, error));
    const vka_status status = time_best(m, spec, pipeline, &seconds, error);
    VK(m->gpu, DestroyPipeline)(m->gpu->device, pipeline, NULL);
    VKA_TRY(status);
    const double turns = (double)spec->workgroups * WORKGROUP_SIZE * spec->steps * UNROLL;
    cli_print("%s,%.4g\n", cli_ceiling_names[ceiling], turns * spec->work / seconds);
    return VKA_OK;
}

/* The size that the driver gives a pipeline which asks for none. */
static uint32_t usual_subgroup_size(const vka__gpu *gpu) {
    VkPhysicalDeviceSubgroupProperties subgroups = {
        .sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SUBGROUP_PROPERTIES};
    VkPhysicalDeviceProperties2 all = {VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_PROPERTIES_2, &subgroups};
    gpu->driver->GetPhysicalDeviceProperties2(gpu->physical_device, &all);
    return subgroups.subgroupSize;
}

/* The matrices come last, since they are the likeliest to crash a driver. */
static vka_status measure_all(const meter *m, vka_error *error) {
    const vka_context_info *context = &m->session->context;
    const uint32_t workgroups = 24 * context->compute_units;
    const uint32_t steps = m->session->device.kind == VKA_DEVICE_CPU ? 8 : 512;
    const uint32_t step_size = WORKGROUP_SIZE * UNROLL * 16; /* Of one workgroup's reads. */
    const double product = 2.0 * context->matrix_rows * context->matrix_columns *
                           context->matrix_columns / usual_subgroup_size(m->gpu);
    const kernel read = {&vka__spirv_read_memory, (uint32_t)(m->data_size / step_size / 2), 2, 16};
    const kernel vectors = {&vka__spirv_multiply_vectors, workgroups, steps, 2 * 4};
    const kernel matrices = {&vka__spirv_multiply_matrices, workgroups, steps, product};

    cli_print("quantity,value\n");
    VKA_TRY(measure(m, CLI_MEMORY, &read, error));
    VKA_TRY(measure(m, CLI_VECTOR, &vectors, error));
    return context->matrix_rows != 0 ? measure(m, CLI_MATRIX, &matrices, error) : VKA_OK;
}

/* Far larger than a GPU's caches, where it has the room. The values vary, since a GPU draws less
 * power on zeros and may compress them. */
static vka_status make_data(meter *m, vka_error *error) {
    static uint16_t pattern[PATTERN_SIZE / sizeof(uint16_t)];
    for (size_t i = 0; i < VKA_COUNT_OF(pattern); i++) {
        pattern[i] = vka__float_to_f16(sinf((float)i));
    }
    const vka_device_info *device = &m->session->device;
    const int64_t room = (int64_t)(device->memory_size / 4 / PATTERN_SIZE);
    const int64_t copies = vka__clamp(room, 1, device->kind == VKA_DEVICE_CPU ? 4 : 256);
    m->data_size = (uint64_t)copies * PATTERN_SIZE;
    VKA_TRY(vka_buffer_create(m->session->runtime, m->data_size, 0, &m->data, error));
    for (uint64_t at = 0; at < m->data_size; at += PATTERN_SIZE) {
        VKA_TRY(vka_buffer_write(m->data, at, pattern, PATTERN_SIZE, error));
    }
    return VKA_OK;
}

static vka_status run(const cli_session *session, vka_error *error) {
    meter m = {.session = session, .gpu = &session->runtime->gpu};
    if (m.gpu->timestamp_bits == 0) {
        return vka__fail(error, VKA_ERROR_UNSUPPORTED, "no-timestamps",
                         "%s has no timestamps to measure with", session->device.name);
    }
    const VkPushConstantRange range = {VK_SHADER_STAGE_COMPUTE_BIT, 0, sizeof(arguments)};
    const VkPipelineLayoutCreateInfo info = {.sType = VK_STRUCTURE_TYPE_PIPELINE_LAYOUT_CREATE_INFO,
                                             .pushConstantRangeCount = 1,
                                             .pPushConstantRanges = &range};
    VKA_TRY(CALL(m.gpu, error, CreatePipelineLayout, &info, NULL, &m.layout));
    vka_status status = make_data(&m, error);
    if (status == VKA_OK) status = measure_all(&m, error);
    vka_buffer_destroy(m.data);
    VK(m.gpu, DestroyPipelineLayout)(m.gpu->device, m.layout, NULL);
    return status;
}

vka_status cli_ceilings(const cli_options *options, vka_error *error) {
    cli_session session;
    vka_status status = cli_session_open(&session, options, CLI_TO_RUN, error);
    if (status == VKA_OK) status = run(&session, error);
    return cli_session_close(&session, status, error);
}
