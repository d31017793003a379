// The simulator's way in. Mesa's no-op shim stands in for the kernel's driver: its buffers are real
// memory, but it drops what is submitted. This library is preloaded ahead of it, notes where each
// buffer lies for the GPU, and executes a submission before the call returns. So no fence ever
// waits.
#include "kernel/command_processor.h"

#include "base/fault.h"
#include "base/settings.h"

#include <cerrno>
#include <cinttypes>
#include <cstdarg>
#include <cstdio>
#include <mutex>

#include <amdgpu_drm.h>
#include <dlfcn.h>
#include <sys/mman.h>
#include <unistd.h>

namespace radeon {
namespace {

constexpr int exit_status_of_fault = 70;
constexpr u64 page_size = 4096;

int pass_on(int file, unsigned long request, void *argument) {
    static auto *const next =
        reinterpret_cast<int (*)(int, unsigned long, ...)>(dlsym(RTLD_NEXT, "ioctl"));
    return next(file, request, argument);
}

class KernelDriver {
public:
    int handle(int file, unsigned long request, void *argument);
    void print_totals() const;

private:
    int import_host_memory(int file, drm_amdgpu_gem_userptr &request);
    void change_mapping(int file, const drm_amdgpu_gem_va &request);
    void submit(const drm_amdgpu_cs_in &request);

    std::mutex mutex_;
    Device device_;
    CommandProcessor processor_{device_};
    std::map<std::pair<int, u32>, u8 *> host_memory_; // By file and handle.
    pid_t process_ = getpid();
};

int KernelDriver::handle(int file, unsigned long request, void *argument) {
    const std::lock_guard lock(mutex_);
    // By number alone, since the structures grow from one version of the kernel to the next.
    switch (_IOC_NR(request)) {
    case DRM_COMMAND_BASE + DRM_AMDGPU_GEM_CREATE: {
        // The kernel rounds up, and the driver relies on it.
        auto &size = static_cast<drm_amdgpu_gem_create *>(argument)->in.bo_size;
        size = (size + page_size - 1) / page_size * page_size;
        break;
    }
    case DRM_COMMAND_BASE + DRM_AMDGPU_GEM_USERPTR:
        return import_host_memory(file, *static_cast<drm_amdgpu_gem_userptr *>(argument));
    case _IOC_NR(DRM_IOCTL_GEM_CLOSE):
        host_memory_.erase({file, static_cast<drm_gem_close *>(argument)->handle});
        break;
    case DRM_COMMAND_BASE + DRM_AMDGPU_GEM_VA:
        change_mapping(file, *static_cast<drm_amdgpu_gem_va *>(argument));
        break;
    case DRM_COMMAND_BASE + DRM_AMDGPU_CS:
        submit(static_cast<drm_amdgpu_cs *>(argument)->in);
        break;
    }
    return pass_on(file, request, argument);
}

// The shim cannot import, so a small buffer of its own supplies the handle.
int KernelDriver::import_host_memory(int file, drm_amdgpu_gem_userptr &request) {
    drm_amdgpu_gem_create create{.in = {.bo_size = page_size}};
    if (const int failure = pass_on(file, DRM_IOCTL_AMDGPU_GEM_CREATE, &create)) return failure;
    request.handle = create.out.handle;
    host_memory_[{file, request.handle}] = reinterpret_cast<u8 *>(request.addr);
    return 0;
}

void KernelDriver::change_mapping(int file, const drm_amdgpu_gem_va &request) {
    AddressSpace &memory = device_.memory;
    if (request.operation == AMDGPU_VA_OP_UNMAP) return memory.unmap(request.va_address);
    if (request.operation != AMDGPU_VA_OP_MAP || request.handle == 0)
        fault("unknown request: a sparse mapping, operation %u", request.operation);
    if (const auto found = host_memory_.find({file, request.handle}); found != host_memory_.end())
        return memory.map(request.va_address, request.map_size,
                          found->second + request.offset_in_bo, {});

    drm_amdgpu_gem_mmap where{.in = {.handle = request.handle}};
    const size_t size = request.offset_in_bo + request.map_size;
    void *const start = pass_on(file, DRM_IOCTL_AMDGPU_GEM_MMAP, &where) != 0
                            ? MAP_FAILED
                            : mmap64(nullptr, size, PROT_READ | PROT_WRITE, MAP_SHARED, file,
                                     off64_t(where.out.addr_ptr));
    if (start == MAP_FAILED)
        fault("cannot map a buffer of %zu bytes: %s", size, std::strerror(errno));
    memory.map(request.va_address, request.map_size,
               static_cast<u8 *>(start) + request.offset_in_bo,
               {start, [size](void *mapped) { munmap(mapped, size); }});
}

void KernelDriver::submit(const drm_amdgpu_cs_in &request) {
    const auto *const *chunks =
        reinterpret_cast<const drm_amdgpu_cs_chunk *const *>(request.chunks);
    for (const drm_amdgpu_cs_chunk *chunk : std::span(chunks, request.num_chunks)) {
        if (chunk->chunk_id != AMDGPU_CHUNK_ID_IB) continue;
        const auto &commands = *reinterpret_cast<const drm_amdgpu_cs_chunk_ib *>(chunk->chunk_data);
        if (commands.ip_type != AMDGPU_HW_IP_GFX && commands.ip_type != AMDGPU_HW_IP_COMPUTE)
            fault("unknown packet: a submission to engine %u", commands.ip_type);
        processor_.execute(commands.va_start, commands.ib_bytes / 4);
    }
}

void KernelDriver::print_totals() const {
    const Totals &totals = device_.totals();
    if (totals.dispatches == 0 || process_ != getpid() || settings().is_quiet) return;
    (void)std::fprintf(stderr,
                       "radeon: simulated %s ran %" PRIu64 " dispatches: %" PRIu64
                       " instructions, of which %" PRIu64 " WMMAs\n",
                       settings().gpu.name, totals.dispatches, totals.instructions, totals.wmmas);
}

KernelDriver &kernel_driver() {
    // Never destroyed: a program may free its buffers while it exits.
    static KernelDriver *const driver = [] {
        (void)std::atexit([] { kernel_driver().print_totals(); });
        return new KernelDriver;
    }();
    return *driver;
}

} // namespace
} // namespace radeon

extern "C" [[gnu::visibility("default")]] int ioctl(int file, unsigned long request, ...) {
    va_list arguments;
    va_start(arguments, request);
    void *const argument = va_arg(arguments, void *);
    va_end(arguments);
    if (_IOC_TYPE(request) != DRM_IOCTL_BASE) return radeon::pass_on(file, request, argument);
    try {
        return radeon::kernel_driver().handle(file, request, argument);
    } catch (const std::exception &fault) {
        (void)std::fflush(stdout);
        (void)std::fprintf(stderr, "radeon: %s\n", fault.what());
        std::_Exit(radeon::exit_status_of_fault);
    }
}
