// Leaves unmapped addresses after each buffer, so that an overrun cannot land in the next one.
#include <amdgpu.h>
#include <dlfcn.h>

extern "C" [[gnu::visibility("default")]] int
amdgpu_va_range_alloc(amdgpu_device_handle dev, amdgpu_gpu_va_range va_range_type, uint64_t size,
                      uint64_t va_base_alignment, uint64_t va_base_required,
                      uint64_t *va_base_allocated, amdgpu_va_handle *va_range_handle,
                      uint64_t flags) {
    // The Vulkan loader opens the driver privately, which hides its libraries from RTLD_NEXT.
    static auto *const allocate = reinterpret_cast<decltype(&amdgpu_va_range_alloc)>(
        dlsym(dlopen("libdrm_amdgpu.so.1", RTLD_LAZY), __func__));
    // The range of 32-bit addresses is small, and holds only the driver's own buffers.
    const uint64_t gap = va_base_required != 0 || (flags & AMDGPU_VA_RANGE_32_BIT) ? 0 : 16 << 20;
    return allocate(dev, va_range_type, size + gap, va_base_alignment, va_base_required,
                    va_base_allocated, va_range_handle, flags);
}
