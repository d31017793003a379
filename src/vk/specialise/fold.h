/* SPIR-V's operations on 32-bit integers and booleans, for the specialiser to do ahead of time. */
#ifndef VKA_VK_SPECIALISE_FOLD_H
#define VKA_VK_SPECIALISE_FOLD_H

#include "vk/spirv.h"

/* False for any other operation, and for one that SPIR-V leaves undefined on these operands. */
bool vka__fold(uint32_t opcode, const uint32_t operands[3], uint32_t *result);

#endif
