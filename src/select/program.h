/* One pipeline, described without Vulkan: a module and its specialisation constants. */
#ifndef VKA_SELECT_PROGRAM_H
#define VKA_SELECT_PROGRAM_H

#include "abi/constants.h"

#include <stdbool.h>

/* The kernels without tiles, which have one module each, as X(enumerator, file name). */
// clang-format off
#define VKA_SMALL_SHADERS(X)                                                                       \
    X(ADD_PARTS, add_parts)                                                                        \
    X(APPEND, append)                                                                              \
    X(CLEAR, clear)                                                                                \
    X(COMBINE, combine)                                                                            \
    X(MAGNITUDE, magnitude)                                                                        \
    X(SINK_GRADIENT, sink_gradient)                                                                \
    X(STATISTICS, statistics)                                                                      \
    X(SUMMARISE, summarise)

#define VKA_SHADER_ENUMERATOR(upper, lower) VKA_SHADER_##upper,
typedef enum vka__shader {
    VKA_SMALL_SHADERS(VKA_SHADER_ENUMERATOR)
    VKA_SHADER_FORWARD,
    VKA_SHADER_BACKWARD,
    VKA_SHADER_BIAS_GRADIENT,
    VKA_SHADER_PROBE,
    VKA_SMALL_SHADER_COUNT = VKA_SHADER_FORWARD
} vka__shader;
// clang-format on

typedef enum vka__back_end {
    VKA_BACK_END_PORTABLE,
    VKA_BACK_END_SHARED,
    VKA_BACK_END_ROWS, /* The `matrix` path, in its two orientations. */
    VKA_BACK_END_COLUMNS
} vka__back_end;

/* All words, so that two compare as bytes. */
typedef struct vka__program {
    uint32_t shader;
    uint32_t back_end;
    uint32_t is_bf16;
    uint32_t required_subgroup_size; /* 0: none. */
    vka__constants constants;        /* Zero for a small shader. */
} vka__program;

/* Forward finds its scales as it goes. */
static inline bool vka__needs_magnitudes(const vka__program *program) {
    return program->constants.scaled && program->shader != VKA_SHADER_FORWARD;
}

#endif
