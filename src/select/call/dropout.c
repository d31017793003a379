#include "select/call/dropout.h"

#include "abi/dropout.h"
#include "base/arithmetic.h"
#include "base/sized.h"
#include "problem/problem.h"
#include "problem/rules.h"

uint32_t vka__dropout_call_key(const vka_call *call) {
    const uint64_t words[] = {call->dropout_seed, call->dropout_offset};
    uint32_t key = 0x766b6174; /* Any start but 0, which folding 0 would leave as it is. */
    for (size_t i = 0; i < VKA_COUNT_OF(words); i++) {
        key = vka__dropout_fold(vka__dropout_fold(key, (uint32_t)words[i]),
                                (uint32_t)(words[i] >> 32));
    }
    return key;
}

uint32_t vka__dropout_threshold(float probability) {
    return (uint32_t)((double)probability * UINT32_MAX);
}

static vka_status check_sizes(const vka_call *call, int64_t heads, size_t keep_size, uint64_t *rows,
                              vka_error *error) {
    VKA_CHECK_RANGE(call, batch, 0, VKA_MAX_BATCH, "batch-range");
    VKA_CHECK_RANGE(call, q_len, 0, VKA_MAX_LENGTH, "length-range");
    VKA_CHECK_RANGE(call, k_len, 0, VKA_MAX_LENGTH, "length-range");
    VKA_CHECK_RANGE(call, dropout_first_batch, 0, VKA_MAX_BATCH, "batch-range");
    VKA_CHECK_RANGE(call, dropout_first_head, 0, VKA_MAX_HEADS, "heads-range");
    *rows = call->k_len == 0
                ? 0
                : vka__saturating_mul((uint64_t)(call->batch * heads), (uint64_t)call->q_len);
    const uint64_t needed = vka__saturating_mul(*rows, (uint64_t)call->k_len);
    if (needed <= keep_size && needed != UINT64_MAX) return VKA_OK;
    return vka__invalid(error, "tensor-size",
                        "keep_size is %" PRIu64 "; the call needs %" PRIu64 " bytes",
                        (uint64_t)keep_size, needed);
}

vka_status vka_dropout_keep_mask(const vka_problem *problem, const vka_call *call, uint8_t *keep,
                                 size_t keep_size, vka_error *error) {
    vka_problem resolved;
    vka_call sizes;
    uint64_t rows;
    VKA_TRY(vka__problem_resolve(problem, &resolved, error));
    VKA_TRY(vka__struct_read(&sizes, sizeof sizes, call, "call", error));
    VKA_TRY(check_sizes(&sizes, resolved.q_heads, keep_size, &rows, error));
    if (rows != 0) VKA_TRY(vka__require(keep, "keep", error));

    const uint32_t call_key = vka__dropout_call_key(&sizes);
    const uint32_t threshold = vka__dropout_threshold(resolved.dropout);
    for (int64_t row = 0; row < (int64_t)rows; row++) {
        const int64_t plane = row / sizes.q_len;
        const uint32_t row_key = vka__dropout_row_key(
            call_key, (uint32_t)(sizes.dropout_first_batch + plane / resolved.q_heads),
            (uint32_t)(sizes.dropout_first_head + plane % resolved.q_heads),
            (uint32_t)(row % sizes.q_len));
        for (uint32_t key = 0; key < sizes.k_len; key++) {
            *keep++ = resolved.dropout == 0 || VKA_DROPOUT_KEEPS(row_key, key, threshold);
        }
    }
    return VKA_OK;
}
