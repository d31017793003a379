/* From the objects that Vulkan and ggml pass to the layer, to what the layer keeps for them. Any
 * thread may call these. */
#ifndef VKA_GGML_LAYER_TABLE_H
#define VKA_GGML_LAYER_TABLE_H

#include <stdbool.h>

/* False if there is no memory. */
bool gg_remember(const void *key, void *value);
/* NULL if it is unknown. */
void *gg_recall(const void *key);
void gg_forget(const void *key);

/* An instance shares its key with its physical devices, and a device with its queues and command
 * buffers. */
static inline const void *gg_dispatch_key(const void *handle) {
    return *(const void *const *)handle;
}

#endif
