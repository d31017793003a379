/* A runtime's description, with the environment filling what it leaves at its default. */
#ifndef VKA_RUNTIME_SETTINGS_H
#define VKA_RUNTIME_SETTINGS_H

#include "base/system.h"
#include "runtime/environment.h"
#include "select/device/quirks.h"

#include <vkattn/runtime.h>

enum { VKA__MAX_PROFILE_FILE_SIZE = 1 << 20 };

typedef struct vka__settings {
    vka_runtime_desc desc; /* Its two strings are in the arrays below instead. */
    char device[256];
    char folder[VKA__PATH_SIZE]; /* Empty if the user has no cache folder. */
    vka__switch check;
    bool has_form;
    vka__form form;
} vka__settings;

/* `desc` may be NULL. */
vka_status vka__settings_read(const vka_runtime_desc *desc, vka__settings *settings,
                              vka_error *error);

/* Where a device's files lie; empty if there is no folder. */
void vka__pipeline_cache_path(const vka__settings *settings, const vka_device_info *device,
                              char path[VKA__PATH_SIZE]);
void vka__profile_path(const vka__settings *settings, const vka_device_info *device,
                       char path[VKA__PATH_SIZE]);

/* From a name that vka_path_name gives, in any case. False if there is no such path. */
bool vka__path_from_name(const char *name, uint32_t *path);

#endif
