/* The little of SPIR-V that the library reads. It only ever sees its own, validated modules. */
#ifndef VKA_VK_SPIRV_H
#define VKA_VK_SPIRV_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef struct vka__spirv {
    uint32_t *words;
    size_t count;
} vka__spirv;

enum { SPV_BOUND_WORD = 3, SPV_HEADER_WORDS = 5 };

enum {
    SPV_EXT_INST = 12,
    SPV_EXECUTION_MODE = 16,
    SPV_CAPABILITY = 17,
    SPV_CONSTANT_TRUE = 41,
    SPV_CONSTANT_FALSE = 42,
    SPV_CONSTANT = 43,
    SPV_SPEC_CONSTANT_OP = 52,
    SPV_FUNCTION = 54,
    SPV_LOAD = 61,
    SPV_STORE = 62,
    SPV_DECORATE = 71,
    SPV_VECTOR_SHUFFLE = 79,
    SPV_COMPOSITE_EXTRACT = 81,
    SPV_COMPOSITE_INSERT = 82,
    SPV_I_ADD = 128,
    SPV_I_SUB = 130,
    SPV_I_MUL = 132,
    SPV_U_DIV = 134,
    SPV_U_MOD = 137,
    SPV_LOGICAL_OR = 166,
    SPV_LOGICAL_AND = 167,
    SPV_LOGICAL_NOT = 168,
    SPV_SELECT = 169,
    SPV_I_EQUAL = 170,
    SPV_U_GREATER_THAN = 172,
    SPV_U_LESS_THAN = 176,
    SPV_CONTROL_BARRIER = 224,
    SPV_MEMORY_BARRIER = 225,
    SPV_LOOP_MERGE = 246,
    SPV_SELECTION_MERGE = 247,
    SPV_LABEL = 248,
    SPV_BRANCH = 249,
    SPV_BRANCH_CONDITIONAL = 250,
    SPV_UNREACHABLE = 255, /* The last of the instructions that end a block. */
    SPV_MATRIX_LOAD = 4457,
    SPV_MATRIX_STORE = 4458,
    SPV_MATRIX_MUL_ADD = 4459
};

enum { SPV_DECORATION_SPEC_ID = 1, SPV_DECORATION_NO_CONTRACTION = 42, SPV_LOOP_UNROLL = 1 };

/* Most words are small, so modules are embedded in 16-bit halves: a word below VKA_LONG_WORD in
 * one, and any other as that mark, its high half and its low half. */
enum { VKA_LONG_WORD = 0x8000 };

static inline void vka__spirv_unpack(const uint16_t *halves, vka__spirv module) {
    for (size_t i = 0; i < module.count; i++) {
        const bool is_long = halves[0] == VKA_LONG_WORD;
        module.words[i] = is_long ? (uint32_t)halves[1] << 16 | halves[2] : halves[0];
        halves += is_long ? 3 : 1;
    }
}

static inline uint32_t vka__opcode(const uint32_t *instruction) {
    return instruction[0] & 0xffff;
}

static inline uint32_t vka__word_count(const uint32_t *instruction) {
    return instruction[0] >> 16;
}

#endif
