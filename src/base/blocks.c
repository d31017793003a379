#include "base/blocks.h"

#include "base/elements.h"

enum { COLUMNS = VKA_QUANTISED_COLUMNS };

/* What a column's code stands for, before the block's scale. The codes are the last bytes. */
static float level_of(uint32_t type, const uint8_t *end, int column) {
    static const int8_t iq4[] = {-127, -104, -83, -65, -49, -35, -22, -10,
                                 1,    13,   25,  38,  53,  69,  89,  113};
    if (type == VKA_TYPE_Q8_0) return (int8_t)end[column - 32];
    int code = end[column % 16 - 16] >> (column / 16 * 4) & 15;
    if (type == VKA_TYPE_Q5_0 || type == VKA_TYPE_Q5_1)
        code += 16 * (end[column / 8 - 20] >> column % 8 & 1);
    if (type == VKA_TYPE_IQ4_NL) return iq4[code];
    return (float)(code - (type == VKA_TYPE_Q4_0 ? 8 : type == VKA_TYPE_Q5_0 ? 16 : 0));
}

static bool has_offset(uint32_t type) {
    return type == VKA_TYPE_Q4_1 || type == VKA_TYPE_Q5_1;
}

void vka__decode_block(uint32_t type, const uint16_t *block, float values[COLUMNS]) {
    const uint8_t *end = (const uint8_t *)block + vka__format_of(type).block_bytes;
    const float d = vka__f16_to_float(block[0]);
    const float m = has_offset(type) ? vka__f16_to_float(block[1]) : 0;
    for (int i = 0; i < COLUMNS; i++) values[i] = d * level_of(type, end, i) + m;
}

void vka__normalise_block(uint32_t type, uint16_t *block, float deviation) {
    const uint8_t *end = (const uint8_t *)block + vka__format_of(type).block_bytes;
    float mean = 0, square = 0;
    for (int i = 0; i < COLUMNS; i++) {
        const float level = level_of(type, end, i);
        mean += has_offset(type) ? level / COLUMNS : 0;
        square += level * level / COLUMNS;
    }
    block[0] =
        vka__float_to_f16((block[0] & 1 ? -deviation : deviation) / sqrtf(square - mean * mean));
    if (has_offset(type)) block[1] = vka__float_to_f16(-vka__f16_to_float(block[0]) * mean);
}
