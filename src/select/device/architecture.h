/* Families of GPUs. A family picks a tuning table, and never a lane layout or a result. */
#ifndef VKA_SELECT_DEVICE_ARCHITECTURE_H
#define VKA_SELECT_DEVICE_ARCHITECTURE_H

#include "select/device/abilities.h"
#include "select/device/layout.h"

typedef enum vka__architecture {
    VKA_ARCH_GENERIC,
    VKA_ARCH_CPU,
    VKA_ARCH_NVIDIA,
    VKA_ARCH_RDNA2, /* And every older Radeon: no matrix units, whatever the driver advertises. */
    VKA_ARCH_RDNA3,
    VKA_ARCH_RDNA4,
    VKA_ARCH_CDNA,
    VKA_ARCH_COUNT
} vka__architecture;

vka__architecture vka__architecture_of(const vka__abilities *abilities);

/* 1536 vector registers for each SIMD, where other Radeons have 1024. */
bool vka__has_large_register_file(const vka__abilities *abilities);

/* RDNA3's operands take twice RDNA4's registers, and the layout tells the two apart for certain. */
vka__architecture vka__architecture_with_layout(vka__architecture guess, const vka__layout *layout);

const char *vka__architecture_name(vka__architecture architecture);

#endif
