#include "vk/spirv.h"

#include "base/error.h"

#include <string.h>

#ifdef VKA_COMPRESSES_SPIRV
#define vka__ZSTD_STATIC_LINKING_ONLY
#include <zstd.h>

static vka_status copy_out(const vka__allocator *allocator, const vka__spirv_pack *pack,
                           size_t offset, vka__spirv module, vka_error *error) {
    const size_t decoder_size = vka__ZSTD_estimateDCtxSize();
    char *memory = vka__allocate(allocator, 1, decoder_size + pack->unpacked_size, error);
    if (!memory) return VKA_ERROR_OUT_OF_HOST_MEMORY;
    char *unpacked = memory + decoder_size;
    const size_t size =
        vka__ZSTD_decompressDCtx(vka__ZSTD_initStaticDCtx(memory, decoder_size), unpacked,
                                 pack->unpacked_size, pack->bytes, pack->size);
    memcpy(module.words, unpacked + offset, module.count * sizeof *module.words);
    vka__free(allocator, memory);
    if (size == pack->unpacked_size) return VKA_OK;
    return vka__fail(error, VKA_ERROR_UNSUPPORTED, "module-missing",
                     "the shaders in this copy of vkattn are damaged; install it again");
}
#else
static vka_status copy_out(const vka__allocator *allocator, const vka__spirv_pack *pack,
                           size_t offset, vka__spirv module, vka_error *error) {
    (void)allocator, (void)error;
    memcpy(module.words, pack->bytes + offset, module.count * sizeof *module.words);
    return VKA_OK;
}
#endif

vka_status vka__spirv_unpack(const vka__allocator *allocator, const vka__embedded_spirv *embedded,
                             vka__spirv *module, vka_error *error) {
    const uint32_t *range = embedded->pack->offsets + embedded->index;
    module->count = (range[1] - range[0]) / sizeof *module->words;
    module->words = vka__allocate(allocator, module->count, sizeof *module->words, error);
    if (!module->words) return VKA_ERROR_OUT_OF_HOST_MEMORY;
    const vka_status status = copy_out(allocator, embedded->pack, range[0], *module, error);
    if (status != VKA_OK) vka__free(allocator, module->words);
    return status;
}
