/* The formats that a tensor's elements can have, for C and GLSL alike. A format stores each row as
 * blocks of adjacent columns; memory/formats.glsl has a decode_NAME for each. */
#ifndef VKA_ABI_FORMATS_H
#define VKA_ABI_FORMATS_H

/* The values of vka_type. */
#define VKA_ABI_F16 1
#define VKA_ABI_BF16 2
#define VKA_ABI_F32 3

/* Which tensors may have a format. */
#define VKA_FOR_KEYS_AND_VALUES 0x1U
#define VKA_FOR_ANY_TENSOR 0x3U

/* X(name, elements in a block, bytes in a block, least alignment in bytes, tensors) */
// clang-format off
#define VKA_FORMATS(X)                                                                             \
    X(F16,  1, 2, 2, VKA_FOR_ANY_TENSOR)                                                           \
    X(BF16, 1, 2, 2, VKA_FOR_ANY_TENSOR)                                                           \
    X(F32,  1, 4, 4, VKA_FOR_ANY_TENSOR)
// clang-format on

#ifndef GL_core_profile
#include <stdint.h>

typedef struct vka__format {
    uint32_t block_elements, block_bytes, alignment, tensors;
} vka__format;

/* All zero for a value that is no format. */
static inline vka__format vka__format_of(uint32_t type) {
#define VKA_RETURN_FORMAT(name, elements, bytes, alignment, tensors)                               \
    if (type == VKA_ABI_##name) {                                                                  \
        const vka__format format = {elements, bytes, alignment, tensors};                          \
        return format;                                                                             \
    }
    VKA_FORMATS(VKA_RETURN_FORMAT)
#undef VKA_RETURN_FORMAT
    const vka__format none = {0, 0, 0, 0};
    return none;
}
#endif

#endif
