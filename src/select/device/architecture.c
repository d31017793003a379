#include "select/device/architecture.h"

#include "base/arithmetic.h"

#include <stddef.h>

typedef struct id_range {
    uint16_t first, last;
} id_range;

/* PCI ids of AMD's GPUs without matrix units. AMD's own drivers emulate matrices on them, rightly
 * but slowly, so no check on the device can tell. */
static const id_range without_matrix_units[] = {
    {0x1304, 0x131d}, /* Kaveri */
    {0x13c0, 0x13c0}, /* Granite Ridge */
    {0x13db, 0x143f}, /* Cyan Skillfish, and the Steam Deck OLED */
    {0x1506, 0x1506}, /* Mendocino */
    {0x15d8, 0x15e7}, /* Picasso, Raven, Barcelo */
    {0x1636, 0x164e}, /* Renoir, Cezanne, Van Gogh, Lucienne, Raphael */
    {0x1681, 0x1681}, /* Rembrandt */
    {0x6600, 0x737f}, /* GCN, Vega and RDNA1 cards */
    {0x73a0, 0x73ff}, /* Navi 21 to 23 */
    {0x7420, 0x743f}, /* Navi 24 */
    {0x9830, 0x98e4}, /* Kabini to Stoney */
};

static const id_range rdna3[] = {
    {0x1114, 0x1114}, /* Krackan */
    {0x150e, 0x150e}, /* Strix Point */
    {0x1586, 0x1586}, /* Strix Halo */
    {0x15bf, 0x15c8}, /* Phoenix */
    {0x164f, 0x164f}, /* Phoenix */
    {0x1900, 0x1902}, /* Hawk Point, Krackan */
    {0x73f0, 0x73f0}, /* Navi 33 */
    {0x7440, 0x749f}, /* Navi 31 to 33 */
};

static const id_range with_large_register_file[] = {
    {0x1586, 0x1586}, /* Strix Halo */
    {0x7440, 0x747f}, /* Navi 31 and 32 */
    {0x7550, 0x759f}, /* Navi 48 and 44 */
};

static bool is_among(uint32_t id, const id_range *ranges, size_t count) {
    for (size_t i = 0; i < count; i++) {
        if (ranges[i].first <= id && id <= ranges[i].last) return true;
    }
    return false;
}

static vka__architecture amd_architecture(const vka__abilities *abilities) {
    const uint32_t id = abilities->device_id;
    if (is_among(id, rdna3, VKA_COUNT_OF(rdna3))) return VKA_ARCH_RDNA3;
    const bool is_old = is_among(id, without_matrix_units, VKA_COUNT_OF(without_matrix_units)) &&
                        !abilities->has_fast_mixed_dot;
    if (is_old || abilities->f16_shapes == 0) return VKA_ARCH_RDNA2;
    if (abilities->min_subgroup_size == 64) return VKA_ARCH_CDNA;
    /* A guess, until the probe has seen the layout. RDNA3's tiles are the safer ones. */
    return abilities->bf16_shapes != 0 || id >= 0x7500 ? VKA_ARCH_RDNA4 : VKA_ARCH_RDNA3;
}

vka__architecture vka__architecture_of(const vka__abilities *abilities) {
    if (abilities->is_cpu) return VKA_ARCH_CPU;
    if (abilities->vendor_id == VKA_VENDOR_AMD) return amd_architecture(abilities);
    return abilities->vendor_id == VKA_VENDOR_NVIDIA ? VKA_ARCH_NVIDIA : VKA_ARCH_GENERIC;
}

bool vka__has_large_register_file(const vka__abilities *abilities) {
    return abilities->vendor_id == VKA_VENDOR_AMD &&
           is_among(abilities->device_id, with_large_register_file,
                    VKA_COUNT_OF(with_large_register_file));
}

vka__architecture vka__architecture_with_layout(vka__architecture guess,
                                                const vka__layout *layout) {
    if (guess != VKA_ARCH_RDNA3 && guess != VKA_ARCH_RDNA4) return guess;
    return layout->sharers > 1 ? VKA_ARCH_RDNA3 : VKA_ARCH_RDNA4;
}

const char *vka__architecture_name(vka__architecture architecture) {
    static const char *const names[VKA_ARCH_COUNT] = {"generic", "cpu",   "nvidia", "rdna2",
                                                      "rdna3",   "rdna4", "cdna"};
    return names[architecture];
}
