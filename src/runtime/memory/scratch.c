#include "runtime/memory/scratch.h"

#include "base/arithmetic.h"

enum { LEAST_SIZE = 1 << 16, LARGEST_HEADROOM = 64 << 20, KEPT_ARENA_SIZE = 512 << 20 };

static void free_arenas(vka_runtime *runtime) {
    vka__queue_drain(&runtime->queue);
    for (size_t i = 0; i < VKA_COUNT_OF(runtime->arenas); i++) {
        vka__storage_destroy(&runtime->gpu, &runtime->arenas[i]);
    }
}

void vka__scratch_free(vka_runtime *runtime) {
    free_arenas(runtime);
    vka__storage_destroy(&runtime->gpu, &runtime->workspace);
    vka__transfer_free(&runtime->transfer);
}

void vka__scratch_limit_arenas(vka_runtime *runtime) {
    uint64_t kept = 0;
    for (size_t i = 0; i < VKA_COUNT_OF(runtime->arenas); i++) kept += runtime->arenas[i].size;
    if (kept > KEPT_ARENA_SIZE) free_arenas(runtime);
}

/* With headroom, a growing sequence seldom allocates. */
static vka_status grow(vka_runtime *runtime, vka__storage *storage, uint64_t size, bool headroom,
                       vka_error *error) {
    if (storage->buffer && storage->size >= size) return VKA_OK;
    if (storage->buffer) vka__queue_drain(&runtime->queue);
    vka__storage_destroy(&runtime->gpu, storage);
    if (headroom) size = vka__max_u64(size + vka__min_u64(size, LARGEST_HEADROOM), LEAST_SIZE);
    return vka__storage_create(&runtime->gpu, VKA__STORAGE_DEVICE,
                               vka__min_u64(size, runtime->gpu.info.max_buffer_size), storage,
                               error);
}

static vka_status grow_all(vka_runtime *runtime, vka__scratch_sizes sizes, bool headroom,
                           vka_error *error) {
    if (sizes.arena_count > 0) VKA_TRY(vka__transfer_prepare(&runtime->transfer, error));
    for (size_t i = 0; i < sizes.arena_count; i++) {
        VKA_TRY(grow(runtime, &runtime->arenas[i], sizes.arenas[i], headroom, error));
    }
    return grow(runtime, &runtime->workspace, sizes.workspace, headroom, error);
}

vka_status vka__scratch_reserve(vka_runtime *runtime, vka__scratch_sizes sizes, vka_error *error) {
    vka_status status = grow_all(runtime, sizes, true, error);
    if (!vka__is_out_of_memory(status)) return status;
    vka__scratch_free(runtime);
    status = grow_all(runtime, sizes, false, error);
    /* The caller will want this memory, to recover with. */
    if (status != VKA_OK) vka__scratch_free(runtime);
    return status;
}
