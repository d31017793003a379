/* The variables, the pipeline cache and the tuning profile, which are the same as the runtime's.
 * Trouble with a file is logged, and costs only time. */
#ifndef VKA_GGML_ATTENTION_FILES_H
#define VKA_GGML_ATTENTION_FILES_H

#include "runtime/run/pipeline_cache.h"

#include <vkattn/ggml.h>

typedef struct gg_files {
    uint32_t path; /* vka_path */
    bool checks_always, checks_never;
    /* Each is empty where there is to be none. */
    char folder[VKA__PATH_SIZE], profile_file[VKA__PATH_SIZE];
    vka__disk_cache cache;
} gg_files;

vka_status gg_files_locate(gg_files *files, const VkPhysicalDeviceProperties *properties,
                           vka_error *error);
void gg_files_open_cache(vka_ggml *ggml);
void gg_files_read_profile(vka_ggml *ggml);

#endif
