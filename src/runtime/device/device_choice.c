#include "runtime/device/device_choice.h"

#include "base/error.h"
#include "base/text.h"

#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static int kind_rank(uint32_t kind) {
    switch (kind) {
    case VKA_DEVICE_DISCRETE: return 4;
    case VKA_DEVICE_INTEGRATED: return 3;
    case VKA_DEVICE_VIRTUAL: return 2;
    case VKA_DEVICE_CPU: return 0;
    default: return 1;
    }
}

static bool outranks(const vka__device_candidate *a, const vka__device_candidate *b) {
    if (a->info.usable != b->info.usable) return a->info.usable != 0;
    if (a->info.kind != b->info.kind) return kind_rank(a->info.kind) > kind_rank(b->info.kind);
    if (a->has_matrices != b->has_matrices) return a->has_matrices != 0;
    return a->info.memory_size > b->info.memory_size;
}

/* One or two digits are an index. Longer numbers are model names, such as "7900". */
static bool matches(const vka_device_info *device, size_t index, const char *wanted) {
    if (!wanted || !*wanted) return true;
    size_t length = strlen(wanted);
    if (length <= 2 && strspn(wanted, "0123456789") == length)
        return strtoul(wanted, NULL, 10) == index;
    return vka__contains_any_case(device->name, wanted);
}

static vka_status refuse_unmatched(const vka__device_candidate *devices, size_t count,
                                   const char *wanted, vka_error *error) {
    char names[320] = "";
    size_t used = 0;
    for (size_t i = 0; i < count && used < sizeof names; i++)
        used += (size_t)snprintf(names + used, sizeof names - used, "%s%u: %s", i ? "; " : "",
                                 (unsigned)i, devices[i].info.name);
    return vka__fail(error, VKA_ERROR_NO_DEVICE, "device-match",
                     "no device has the index or name \"%s\" (from `device` or VKATTN_DEVICE). "
                     "There are %s",
                     wanted, names);
}

vka_status vka__choose_device(const vka__device_candidate *devices, size_t count,
                              const char *wanted, size_t *chosen, vka_error *error) {
    if (count == 0)
        return vka__fail(error, VKA_ERROR_NO_DEVICE, "no-device",
                         "the Vulkan driver found no device. " VKA__INSTALL_A_DRIVER);
    size_t best = count;
    for (size_t i = 0; i < count; i++) {
        if (!matches(&devices[i].info, i, wanted)) continue;
        if (best == count || outranks(&devices[i], &devices[best])) best = i;
    }
    if (best == count) return refuse_unmatched(devices, count, wanted, error);
    if (!devices[best].info.usable)
        return vka__fail(error, VKA_ERROR_NO_DEVICE, "device-unusable",
                         "%s cannot run vkattn: %s. A newer graphics driver may help",
                         devices[best].info.name, devices[best].info.unusable_reason);
    *chosen = best;
    return VKA_OK;
}
