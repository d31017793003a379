/* Blocks of the quantised types on the host, for making up inputs whose values are known. */
#ifndef VKA_BASE_BLOCKS_H
#define VKA_BASE_BLOCKS_H

#include "abi/formats.h"

void vka__decode_block(uint32_t type, const uint16_t *block, float values[VKA_QUANTISED_COLUMNS]);

/* Gives a block of random bytes the scale, and any offset, with which its values have this standard
 * deviation. The scale's sign stays random. */
void vka__normalise_block(uint32_t type, uint16_t *block, float deviation);

#endif
