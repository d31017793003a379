#include "select/call/extents.h"

#include "base/arithmetic.h"

static vka__varies varies(const vka_tensor *tensor) {
    return (vka__varies){tensor->batch_stride != 0, tensor->head_stride != 0};
}

vka__extents vka__extents_of(const vka__recipe *recipe, const vka_call *resolved) {
    const bool packed =
        (recipe->problem.features & VKA_FEATURE_PACKED_Q) && resolved->pass != VKA_PASS_MERGE;
    const bool packed_keys = (recipe->problem.features & VKA_FEATURE_PACKED_K) != 0;
    return (vka__extents){.batch = resolved->batch,
                          .q_len = resolved->q_len,
                          .k_len = resolved->k_len,
                          .query_entries = packed ? 1 : resolved->batch,
                          .query_tokens = packed ? resolved->q_total : resolved->q_len,
                          .key_entries = packed_keys ? 1 : resolved->batch,
                          .key_tokens = packed_keys ? resolved->k_total : resolved->k_len,
                          .mask = varies(&resolved->mask),
                          .bias = varies(&resolved->bias)};
}

uint64_t vka__query_rows(const vka__recipe *recipe, const vka__extents *extents) {
    return vka__saturating_product((uint64_t)extents->query_entries,
                                   (uint64_t)recipe->problem.q_heads,
                                   (uint64_t)extents->query_tokens);
}

uint64_t vka__key_rows(const vka__recipe *recipe, const vka__extents *extents) {
    return vka__saturating_product((uint64_t)extents->key_entries,
                                   (uint64_t)recipe->problem.kv_heads,
                                   (uint64_t)extents->key_tokens);
}
