#include "cli/measure/noise.h"

#include "base/blocks.h"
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

static void draw_blocks(cli_noise *noise, uint32_t type, uint64_t state) {
    const size_t blocks = 16381, size = vka__format_of(type).block_bytes;
    for (size_t i = 0; i < blocks; i++) {
        uint16_t *block = noise->narrow + i * size / 2;
        for (size_t word = 0; word < size / 2; word++) block[word] = (uint16_t)cli_random(&state);
        vka__normalise_block(type, block, 1);
        vka__decode_block(type, block, noise->values + i * VKA_QUANTISED_COLUMNS);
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
