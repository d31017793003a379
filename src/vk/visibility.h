/* Under Vulkan's memory model, glslang makes every access to shared memory available or visible by
 * itself. The kernels' barriers do that for all of them, so the marks can go. With them, Mesa 25.0
 * splits each load into words, and waits for every one. */
#ifndef VKA_VK_VISIBILITY_H
#define VKA_VK_VISIBILITY_H

#include "vk/spirv.h"

void vka__leave_visibility_to_barriers(vka__spirv *module);

#endif
