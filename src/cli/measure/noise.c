#include "cli/measure/noise.h"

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

const cli_noise *cli_get_noise(uint32_t type, int stream) {
    static cli_noise all[VKA_TYPE_F32][CLI_NOISE_STREAMS];
    cli_noise *noise = &all[type - VKA_TYPE_F16][stream];
    if (noise->typed) return noise;

    void *typed = type == VKA_TYPE_F32 ? (void *)noise->values : (void *)noise->narrow;
    uint64_t state = (uint64_t)stream;
    for (int64_t i = 0; i < CLI_NOISE_PERIOD + VKA_MAX_HEAD_SIZE; i++) {
        vka__store_element(typed, type, i,
                           i < CLI_NOISE_PERIOD ? draw_normal(&state)
                                                : noise->values[i - CLI_NOISE_PERIOD]);
        noise->values[i] = vka__load_element(typed, type, i);
    }
    noise->typed = typed;
    return noise;
}
