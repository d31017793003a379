#include "attention/files.h"

#include "attention/device.h"
#include "runtime/profile_file.h"
#include "runtime/settings.h"

#include <string.h>

vka_status gg_files_locate(gg_files *files, const VkPhysicalDeviceProperties *properties,
                           vka_error *error) {
    const vka_device_info device = {.vendor_id = properties->vendorID,
                                    .device_id = properties->deviceID};
    vka__settings settings;
    VKA_TRY(vka__settings_read(NULL, &settings, error));
    files->path = settings.desc.path;
    files->checks_always = settings.check == VKA__ON;
    files->checks_never = settings.check == VKA__OFF;
    if (!(settings.desc.flags & VKA_RUNTIME_NO_PIPELINE_CACHE)) {
        memcpy(files->folder, settings.folder, sizeof files->folder);
        vka__pipeline_cache_path(&settings, &device, files->cache.path);
    }
    if (!(settings.desc.flags & VKA_RUNTIME_NO_PROFILE)) {
        vka__profile_path(&settings, &device, files->profile_file);
    }
    return VKA_OK;
}

void gg_files_open_cache(vka_ggml *ggml) {
    const vka__cache_owner owner = {.logger = &ggml->logger,
                                    .properties = &ggml->properties,
                                    .device = ggml->device,
                                    .create = ggml->CreatePipelineCache,
                                    .get_data = ggml->GetPipelineCacheData,
                                    .destroy = ggml->DestroyPipelineCache};
    (void)vka__disk_cache_open(&ggml->files.cache, &owner);
}

void gg_files_read_profile(vka_ggml *ggml) {
    vka__pick_up_profile(ggml->context, ggml->files.profile_file, NULL, &ggml->logger);
}
