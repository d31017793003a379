#include "runtime/system/settings.h"

#include "base/error.h"
#include "base/sized.h"
#include "runtime/device/device_choice.h"

#include <string.h>

enum {
    ALL_FLAGS = (VKA_RUNTIME_VALIDATE << 1) - 1,
    FOLDER_SIZE = VKA__PATH_SIZE - 96 /* Leaves room for a file's name. */
};

static vka_status read_text(const char *given, const char *field, const char *variable, char *text,
                            size_t size, vka_error *error) {
    if (given ? (size_t)snprintf(text, size, "%s", given) < size
              : vka__read_variable(variable, text, size)) {
        return VKA_OK;
    }
    return vka__invalid(error, "setting-length", "%s is too long; it must be under %zu bytes",
                        given ? field : variable, size);
}

static bool is_switched_on(const char *variable) {
    char value[8];
    return !vka__read_variable(variable, value, sizeof value) ||
           (value[0] && strcmp(value, "0") != 0);
}

bool vka__path_from_name(const char *name, uint32_t *path) {
    for (uint32_t known = VKA_PATH_AUTO; known <= VKA_PATH_PORTABLE; known++) {
        const char *known_name = vka_path_name((vka_path)known);
        if (strlen(name) == strlen(known_name) && vka__contains_any_case(known_name, name)) {
            *path = known;
            return true;
        }
    }
    return false;
}

static vka_status read_path(uint32_t *path, vka_error *error) {
    char name[64];
    VKA_TRY(read_text(NULL, NULL, "VKATTN_KERNEL", name, sizeof name, error));
    if (!name[0] || vka__path_from_name(name, path)) return VKA_OK;
    return vka__invalid(error, "path-unknown",
                        "VKATTN_KERNEL is \"%s\"; it must be auto, matrix, matrix-shared or "
                        "portable",
                        name);
}

vka_status vka__settings_read(const vka_runtime_desc *desc, vka__settings *settings,
                              vka_error *error) {
    vka_runtime_desc *ours = &settings->desc;
    *ours = (vka_runtime_desc){.struct_size = sizeof *ours};
    if (desc) VKA_TRY(vka__struct_read(ours, sizeof *ours, desc, "desc", error));
    if (ours->flags & ~(uint32_t)ALL_FLAGS) {
        return vka__fail(error, VKA_ERROR_UNSUPPORTED, "flag-unknown",
                         "desc.flags is 0x%" PRIx32 "; vkattn %s knows only the bits 0x%x",
                         ours->flags, vka_version(), (unsigned)ALL_FLAGS);
    }
    if (is_switched_on("VKATTN_NO_PIPELINE_CACHE")) ours->flags |= VKA_RUNTIME_NO_PIPELINE_CACHE;
    if (is_switched_on("VKATTN_NO_PROFILE")) ours->flags |= VKA_RUNTIME_NO_PROFILE;
    if (ours->path == VKA_PATH_AUTO) VKA_TRY(read_path(&ours->path, error));
    VKA_TRY(read_text(ours->device, "desc.device", "VKATTN_DEVICE", settings->device,
                      sizeof settings->device, error));
    VKA_TRY(read_text(ours->cache_folder, "desc.cache_folder", "VKATTN_CACHE_DIR", settings->folder,
                      FOLDER_SIZE, error));
    if (!settings->folder[0]) vka__default_cache_folder(settings->folder, FOLDER_SIZE);
    ours->device = ours->cache_folder = NULL;
    return VKA_OK;
}

static void device_file(const vka__settings *settings, const vka_device_info *device,
                        const char *stem, const char *extension, char path[VKA__PATH_SIZE]) {
    path[0] = 0;
    if (!settings->folder[0]) return;
    (void)snprintf(path, VKA__PATH_SIZE, "%.*s" VKA__SEPARATOR "%s-%04" PRIx32 "-%04" PRIx32 ".%s",
                   FOLDER_SIZE, settings->folder, stem, device->vendor_id, device->device_id,
                   extension);
}

void vka__pipeline_cache_path(const vka__settings *settings, const vka_device_info *device,
                              char path[VKA__PATH_SIZE]) {
    device_file(settings, device, "pipelines", "bin", path);
}

void vka__profile_path(const vka__settings *settings, const vka_device_info *device,
                       char path[VKA__PATH_SIZE]) {
    device_file(settings, device, "profile", "txt", path);
}
