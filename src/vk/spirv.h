/* The little of SPIR-V that the library reads. It only ever sees its own, validated modules. */
#ifndef VKA_VK_SPIRV_H
#define VKA_VK_SPIRV_H

#include "base/allocator.h"
#include "vk/spirv_pack.h"

#include <spirv.h>
#include <stdbool.h>

typedef struct vka__spirv {
    uint32_t *words;
    size_t count;
} vka__spirv;

enum { VKA_SPIRV_BOUND_WORD = 3, VKA_SPIRV_HEADER_WORDS = 5 };

/* The caller frees module->words. */
vka_status vka__spirv_unpack(const vka__allocator *allocator, const vka__embedded_spirv *embedded,
                             vka__spirv *module, vka_error *error);

static inline uint32_t vka__opcode(const uint32_t *instruction) {
    return instruction[0] & SpvOpCodeMask;
}

static inline uint32_t vka__word_count(const uint32_t *instruction) {
    return instruction[0] >> SpvWordCountShift;
}

#endif
