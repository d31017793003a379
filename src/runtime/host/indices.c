#include "runtime/host/indices.h"

#include "base/arithmetic.h"
#include "base/error.h"
#include "runtime/memory/host_view.h"

#include <stdlib.h>

static int64_t element(vka_array array, int64_t index) {
    return ((const int32_t *)vka__host_pointer(array.address))[index];
}

static int64_t element_or(vka_array array, int64_t index, int64_t absent) {
    return array.address != 0 ? element(array, index) : absent;
}

typedef struct named_array {
    const char *name;
    vka_array array;
    const char *rule;
} named_array;

/* An absent array passes. `why` tells where the bounds come from. */
static vka_status check_range(named_array values, int64_t index, int64_t least, int64_t most,
                              const char *why, vka_error *error) {
    if (values.array.address == 0) return VKA_OK;
    const int64_t value = element(values.array, index);
    if (least <= value && value <= most) return VKA_OK;
    return vka__invalid(error, values.rule,
                        "call.%s[%" PRId64 "] is %" PRId64 "; it must be from %" PRId64
                        " to %" PRId64 ", %s",
                        values.name, index, value, least, most, why);
}

/* The queries or the keys of a batch. */
typedef struct ragged {
    named_array offsets, lengths;
    int64_t total, longest;
} ragged;

static vka_status check_sequence(const ragged *side, int64_t sequence, vka_error *error) {
    int64_t tokens = side->longest;
    if (side->offsets.array.address != 0) {
        const char *why = "as offsets rise from where the first sequence starts to where the last "
                          "ends, within the total";
        VKA_TRY(check_range(side->offsets, sequence, 0, side->total, why, error));
        const int64_t first = element(side->offsets.array, sequence);
        VKA_TRY(check_range(side->offsets, sequence + 1, first, side->total, why, error));
        tokens = vka__min(tokens, element(side->offsets.array, sequence + 1) - first);
        if (side->lengths.array.address == 0) {
            return check_range(side->offsets, sequence + 1, first, first + side->longest,
                               "as no sequence may be longer than q_len or k_len", error);
        }
    }
    return check_range(side->lengths, sequence, 0, tokens, "the tokens that the sequence has",
                       error);
}

static vka_status check_pages(const vka_problem *problem, const vka_call *call, int64_t sequence,
                              int64_t first_slot, int64_t end_slot, vka_error *error) {
    const named_array table = {"page_table", call->page_table, "index-range"};
    for (int64_t slot = first_slot; slot < end_slot;
         slot += problem->page_size - slot % problem->page_size) {
        VKA_TRY(check_range(table, sequence * call->page_table_stride + slot / problem->page_size,
                            0, call->cache_entries - 1, "the last page", error));
    }
    return VKA_OK;
}

static vka_status check_cache(const vka_problem *problem, const vka_call *call, int64_t sequence,
                              vka_error *error) {
    const named_array lengths = {"k_lengths", call->k_lengths, "lengths-range"};
    VKA_TRY(check_range(lengths, sequence, 0, call->k_len - call->new_len,
                        "to leave room for new_len more in k_len slots", error));
    if (problem->rotary_size != 0) {
        const bool at_one = (problem->features & VKA_FEATURE_ROTARY_SAME_POSITION) != 0;
        const int64_t queries = element_or(call->q_lengths, sequence, call->q_len);
        const int64_t rotated = vka__max(call->new_len, at_one ? vka__min(queries, 1) : queries);
        VKA_TRY(check_range(lengths, sequence, 0, call->rotary_positions - rotated,
                            "so that every position is within rotary_positions", error));
    }
    const int64_t filled = element_or(call->k_lengths, sequence, call->k_len);
    const int64_t end = filled + call->new_len;
    VKA_TRY(check_range((named_array){"k_starts", call->k_starts, "lengths-range"}, sequence, 0,
                        end, "the end of the sequence's keys", error));
    if (end == 0) return VKA_OK;
    VKA_TRY(check_range((named_array){"cache_index", call->cache_index, "index-range"}, sequence, 0,
                        call->cache_entries - 1, "the last entry", error));
    if (problem->page_size == 0) return VKA_OK;

    /* A server may give up the pages that its window or its mask hides. */
    const bool hides =
        problem->has_window_left || (problem->features & (VKA_FEATURE_MASK | VKA_FEATURE_BIAS));
    const int64_t start = hides ? filled : element_or(call->k_starts, sequence, 0);
    return check_pages(problem, call, sequence, vka__min(start, filled), end, error);
}

/* Where one new token goes, counted over the whole pool. */
typedef struct destination {
    int64_t slot, sequence;
} destination;

static int by_slot(const void *a, const void *b) {
    const int64_t difference = ((const destination *)a)->slot - ((const destination *)b)->slot;
    return (difference > 0) - (difference < 0);
}

static int64_t slot_in_pool(const vka_problem *problem, const vka_call *call, int64_t sequence,
                            int64_t slot) {
    const int64_t size = problem->page_size;
    if (size == 0) return element(call->cache_index, sequence) * call->k_len + slot;
    return element(call->page_table, sequence * call->page_table_stride + slot / size) * size +
           slot % size;
}

static vka_status check_appends_apart(const vka__allocator *allocator, const vka_problem *problem,
                                      const vka_call *call, vka_error *error) {
    const int64_t count = call->batch * call->new_len;
    destination *tokens = vka__allocate(allocator, (size_t)count, sizeof *tokens, error);
    if (!tokens) return VKA_ERROR_OUT_OF_HOST_MEMORY;
    for (int64_t i = 0; i < count; i++) {
        const int64_t sequence = i / call->new_len;
        const int64_t slot = element(call->k_lengths, sequence) + i % call->new_len;
        tokens[i] = (destination){slot_in_pool(problem, call, sequence, slot), sequence};
    }
    qsort(tokens, (size_t)count, sizeof *tokens, by_slot);
    vka_status status = VKA_OK;
    for (int64_t i = 1; i < count && status == VKA_OK; i++) {
        if (tokens[i].slot != tokens[i - 1].slot) continue;
        status = vka__invalid(error, "append-collision",
                              "call.%s sends new tokens of sequences %" PRId64 " and %" PRId64
                              " to the same slot; each must have its own",
                              problem->page_size != 0 ? "page_table" : "cache_index",
                              tokens[i - 1].sequence, tokens[i].sequence);
    }
    vka__free(allocator, tokens);
    return status;
}

vka_status vka__check_indices(const vka__allocator *allocator, const vka_problem *problem,
                              const vka_call *call, vka_error *error) {
    if (call->pass == VKA_PASS_MERGE) return VKA_OK;
    const ragged queries = {{"q_offsets", call->q_offsets, "offsets-range"},
                            {"q_lengths", call->q_lengths, "lengths-range"},
                            call->q_total,
                            call->q_len};
    const ragged keys = {{"k_offsets", call->k_offsets, "offsets-range"},
                         {"k_lengths", call->k_lengths, "lengths-range"},
                         call->k_total,
                         call->k_len};
    for (int64_t sequence = 0; sequence < call->batch; sequence++) {
        VKA_TRY(check_sequence(&queries, sequence, error));
        VKA_TRY(check_sequence(&keys, sequence, error));
        VKA_TRY(check_cache(problem, call, sequence, error));
    }
    if (call->new_len == 0 || call->cache_entries == 0) return VKA_OK;
    return check_appends_apart(allocator, problem, call, error);
}
