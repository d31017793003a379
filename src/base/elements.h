/* Reads and writes single elements of any vka_type on the host, rounding to nearest even. */
#ifndef VKA_BASE_ELEMENTS_H
#define VKA_BASE_ELEMENTS_H

#include <math.h>
#include <string.h>
#include <vkattn/attention.h>

static inline uint32_t vka__float_bits(float value) {
    uint32_t bits;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

static inline float vka__bits_float(uint32_t bits) {
    float value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

/* Drops the `count` low bits; a carry moves on into the exponent, as it should. */
static inline uint32_t vka__round_off_bits(uint32_t bits, int count) {
    return (bits + (1U << (count - 1)) - 1 + (bits >> count & 1)) >> count;
}

static inline uint16_t vka__float_to_bf16(float value) {
    return isnan(value) ? 0x7FC0 : (uint16_t)vka__round_off_bits(vka__float_bits(value), 16);
}

static inline uint16_t vka__float_to_f16(float value) {
    if (isnan(value)) return 0x7E00;
    const uint32_t sign = vka__float_bits(value) >> 16 & 0x8000;
    const float size = fabsf(value);
    if (size >= 65520.0F) return (uint16_t)(sign | 0x7C00);
    if (size < 0x1p-14F) return (uint16_t)(sign | (uint32_t)lrintf(size * 0x1p24F));
    return (uint16_t)(sign | vka__round_off_bits(vka__float_bits(size) - (112U << 23), 13));
}

static inline float vka__f16_to_float(uint16_t bits) {
    const uint32_t rest = bits & 0x7FFFU;
    const uint32_t rebias = rest >= 0x7C00 ? 224 : 112;
    const float size =
        rest < 0x400 ? (float)rest * 0x1p-24F : vka__bits_float((rest << 13) + (rebias << 23));
    return vka__bits_float(vka__float_bits(size) | (bits & 0x8000U) << 16);
}

static inline float vka__load_element(const void *array, uint32_t type, int64_t index) {
    if (type == VKA_TYPE_F32) return ((const float *)array)[index];
    const uint16_t bits = ((const uint16_t *)array)[index];
    return type == VKA_TYPE_F16 ? vka__f16_to_float(bits) : vka__bits_float((uint32_t)bits << 16);
}

static inline void vka__store_element(void *array, uint32_t type, int64_t index, float value) {
    if (type == VKA_TYPE_F32) {
        ((float *)array)[index] = value;
    } else {
        ((uint16_t *)array)[index] =
            type == VKA_TYPE_F16 ? vka__float_to_f16(value) : vka__float_to_bf16(value);
    }
}

#endif
