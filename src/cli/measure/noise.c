#include "cli/measure/noise.h"

#include "abi/formats.h"
#include "base/elements.h"

uint64_t cli_random(uint64_t *state) {
    uint64_t bits = *state += UINT64_C(0x9E3779B97F4A7C15);
    bits = (bits ^ bits >> 30) * UINT64_C(0xBF58476D1CE4E5B9);
    bits = (bits ^ bits >> 27) * UINT64_C(0x94D049BB133111EB);
    return bits ^ bits >> 31;
}

/* By the Box-Muller transform. */
static float draw_normal(uint64_t *state) {
    const uint64_t bits = cli_random(state);
    const float radius = (float)((bits >> 40) + 1) * 0x1p-24F;
    const float turn = (float)(bits & 0xFFFFFF) * 0x1p-24F;
    return sqrtf(-2 * logf(radius)) * cosf(6.2831853F * turn);
}

static void draw_floats(cli_noise *noise, uint32_t type, uint64_t state) {
    void *typed = type == VKA_TYPE_F32 ? (void *)noise->values : (void *)noise->narrow;
    for (int64_t i = 0; i < CLI_NOISE_PERIOD; i++) {
        vka__store_element(typed, type, i, draw_normal(&state));
        noise->values[i] = vka__load_element(typed, type, i);
    }
    noise->typed = typed;
    noise->period = CLI_NOISE_PERIOD;
}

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

/* Random codes, with the scale d and any offset m that give them a variance of 1. */
static void draw_block(uint32_t type, uint16_t *block, size_t size, float *values,
                       uint64_t *state) {
    const bool has_m = type == VKA_TYPE_Q4_1 || type == VKA_TYPE_Q5_1;
    const int count = VKA_QUANTISED_COLUMNS;
    for (size_t i = 0; i < size / 2; i++) block[i] = (uint16_t)cli_random(state);
    float mean = 0;
    float square = 0;
    for (int i = 0; i < count; i++) {
        values[i] = level_of(type, (const uint8_t *)block + size, i);
        mean += has_m ? values[i] / (float)count : 0;
        square += values[i] * values[i] / (float)count;
    }
    block[0] = vka__float_to_f16((block[0] & 1 ? -1.0F : 1.0F) / sqrtf(square - mean * mean));
    const float d = vka__f16_to_float(block[0]);
    if (has_m) block[1] = vka__float_to_f16(-d * mean);
    for (int i = 0; i < count; i++)
        values[i] = d * values[i] + (has_m ? vka__f16_to_float(block[1]) : 0);
}

static void draw_blocks(cli_noise *noise, uint32_t type, uint64_t state) {
    const size_t blocks = 16381, size = vka__format_of(type).block_bytes;
    for (size_t i = 0; i < blocks; i++) {
        draw_block(type, noise->narrow + i * size / 2, size,
                   noise->values + i * VKA_QUANTISED_COLUMNS, &state);
    }
    noise->typed = noise->narrow;
    noise->period = (int64_t)(blocks * VKA_QUANTISED_COLUMNS);
}

const cli_noise *cli_get_noise(uint32_t type, int stream) {
    static cli_noise all[VKA_TYPE_IQ4_NL][CLI_NOISE_STREAMS];
    cli_noise *noise = &all[type - VKA_TYPE_F16][stream];
    if (noise->typed) return noise;
    (vka__is_quantised(type) ? draw_blocks : draw_floats)(noise, type, (uint64_t)stream);
    memcpy(noise->values + noise->period, noise->values, VKA_MAX_HEAD_SIZE * sizeof(float));
    return noise;
}
