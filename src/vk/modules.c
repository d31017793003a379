#include "vk/modules.h"

#include "base/arithmetic.h"
#include "vk/unroll.h"

#include <string.h>

/* In the order of vka__back_end, with fp16 before bf16. */
// clang-format off
#define LAYOUT_FREE_MODULES(X, name) X(name##_portable) X(name##_shared_f16) X(name##_shared_bf16)
#define ALL_MODULES(X, name)                                                                       \
    LAYOUT_FREE_MODULES(X, name)                                                                   \
    X(name##_rows_f16) X(name##_rows_bf16) X(name##_columns_f16) X(name##_columns_bf16)

#define DECLARE(name)                                                                              \
    extern const uint16_t vka__spirv_##name[];                                                     \
    extern const size_t vka__spirv_##name##_size;
#define DECLARE_SMALL(upper, lower) DECLARE(lower)
VKA_SMALL_SHADERS(DECLARE_SMALL)
ALL_MODULES(DECLARE, forward)
ALL_MODULES(DECLARE, backward)
LAYOUT_FREE_MODULES(DECLARE, bias_gradient)
DECLARE(probe_f16)
DECLARE(probe_bf16)
// clang-format on

typedef struct spirv {
    const char *name;
    const uint16_t *packed;
    const size_t *size; /* Unpacked. */
} spirv;

#define ROW(name) {#name, vka__spirv_##name, &vka__spirv_##name##_size},
#define SMALL_ROW(upper, lower) ROW(lower)
static const spirv small[] = {VKA_SMALL_SHADERS(SMALL_ROW)};
static const spirv forward[] = {ALL_MODULES(ROW, forward)};
static const spirv backward[] = {ALL_MODULES(ROW, backward)};
static const spirv bias_gradient[] = {LAYOUT_FREE_MODULES(ROW, bias_gradient)};
static const spirv probe[] = {ROW(probe_f16) ROW(probe_bf16)};

static const spirv *spirv_of(const vka__program *program) {
    const uint32_t variant = program->back_end == VKA_BACK_END_PORTABLE
                                 ? 0
                                 : 2 * program->back_end - 1 + program->is_bf16;
    switch (program->shader) {
    case VKA_SHADER_FORWARD: return &forward[variant];
    case VKA_SHADER_BACKWARD: return &backward[variant];
    case VKA_SHADER_BIAS_GRADIENT: return &bias_gradient[variant];
    case VKA_SHADER_PROBE: return &probe[program->is_bf16];
    default: return &small[program->shader];
    }
}

const char *vka__module_name(const vka__program *program) {
    return spirv_of(program)->name;
}

vka__compiler vka__compiler_of(const vka__abilities *abilities) {
    return (vka__compiler){abilities->float_controls,
                           abilities->driver_id == VK_DRIVER_ID_NVIDIA_PROPRIETARY};
}

/* Those that shaders/prelude.glsl declares. */
static const struct {
    uint32_t control, capability, mode;
} float_modes[] = {{VKA_ROUNDS_F16, 4467, 4462},
                   {VKA_PRESERVES_F16_DENORMALS, 4464, 4459},
                   {VKA_PRESERVES_F32_INF_NAN, 4466, 4461}};

static bool is_unsupported(const uint32_t *instruction, uint32_t float_controls) {
    const uint32_t opcode = vka__opcode(instruction);
    for (size_t i = 0; i < VKA_COUNT_OF(float_modes); i++) {
        if (float_controls & float_modes[i].control) continue;
        if (opcode == SPV_CAPABILITY && instruction[1] == float_modes[i].capability) return true;
        if (opcode == SPV_EXECUTION_MODE && instruction[2] == float_modes[i].mode) return true;
    }
    return false;
}

static void remove_unsupported(vka__spirv *module, uint32_t float_controls) {
    size_t kept = SPV_HEADER_WORDS, length = 0;
    for (size_t at = kept; at < module->count; at += length) {
        const uint32_t *instruction = module->words + at;
        length = vka__word_count(instruction);
        if (is_unsupported(instruction, float_controls)) continue;
        memmove(module->words + kept, instruction, length * sizeof *instruction);
        kept += length;
    }
    module->count = kept;
}

vka_status vka__module_words(const vka__allocator *allocator, const vka__program *program,
                             vka__compiler compiler, vka__spirv *module, vka_error *error) {
    const spirv *source = spirv_of(program);
    vka__spirv copy = {vka__allocate(allocator, 1, *source->size, error),
                       *source->size / sizeof *copy.words};
    if (!copy.words) return VKA_ERROR_OUT_OF_HOST_MEMORY;
    vka__spirv_unpack(source->packed, copy);
    remove_unsupported(&copy, compiler.float_controls);
    *module = copy;
    if (!compiler.needs_unrolling) return VKA_OK;
    const vka_status status = vka__unroll(allocator, copy, &program->constants, module, error);
    vka__free(allocator, copy.words);
    return status;
}

vka_status vka__module_create(const vka__device *device, const vka__program *program,
                              vka__compiler compiler, VkShaderModule *module, vka_error *error) {
    vka__spirv code;
    VKA_TRY(vka__module_words(&device->adapter.allocator, program, compiler, &code, error));
    const VkShaderModuleCreateInfo info = {.sType = VK_STRUCTURE_TYPE_SHADER_MODULE_CREATE_INFO,
                                           .codeSize = code.count * sizeof *code.words,
                                           .pCode = code.words};
    const VkResult result =
        device->CreateShaderModule(device->handle, &info, device->adapter.callbacks, module);
    vka__free(&device->adapter.allocator, code.words);
    return vka__vulkan_status(result, "vkCreateShaderModule", error);
}
