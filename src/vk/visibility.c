#include "vk/visibility.h"

#include <string.h>

enum { MARKS = SpvMemoryAccessMakePointerAvailableMask | SpvMemoryAccessMakePointerVisibleMask };

/* Which word of an instruction holds its memory operands' mask. 0: it is no access. */
static size_t mask_word(uint32_t opcode) {
    switch (opcode) {
    case SpvOpStore: return 3;
    case SpvOpLoad: return 4;
    case SpvOpCooperativeMatrixStoreKHR: return 5;
    case SpvOpCooperativeMatrixLoadKHR: return 6;
    default: return 0;
    }
}

void vka__leave_visibility_to_barriers(vka__spirv *module) {
    size_t kept = VKA_SPIRV_HEADER_WORDS, length = 0;
    for (size_t at = kept; at < module->count; at += length) {
        uint32_t *instruction = module->words + at;
        length = vka__word_count(instruction);
        const size_t mask = mask_word(vka__opcode(instruction));
        if (mask != 0 && mask < length && (instruction[mask] & MARKS)) {
            instruction[mask] &= ~(uint32_t)MARKS;
            instruction[0] -= 1U << SpvWordCountShift; /* The last word is the mark's scope. */
        }
        const size_t new_length = vka__word_count(instruction);
        memmove(module->words + kept, instruction, new_length * sizeof *instruction);
        kept += new_length;
    }
    module->count = kept;
}
