#include "attention/choice.h"

/* Up to so many queries ggml reads the cache once for each, and that is what takes its time. */
enum { FEW_QUERIES = 8 };

/* A call of vkattn's has more dispatches, which only so much work on each compute unit repays. */
static const double LEAST_ELEMENTS_READ = 250e3, LEAST_OPERATIONS = 8e6;

bool gg_is_ggml_faster(const gg_tensor *node, const vka_problem *problem, const vka_call *call,
                       uint32_t compute_units) {
    /* ggml then gathers the few keys that each row sees, where vkattn would visit their tiles. */
    if (node->parameters[GG_SPARSE_HINT].bits != 0) return true;

    const double for_each_head = (double)call->batch * (double)call->q_len * (double)call->k_len *
                                 (double)(problem->head_size + problem->v_head_size) /
                                 compute_units;
    return call->q_len <= FEW_QUERIES
               ? for_each_head * (double)problem->kv_heads < LEAST_ELEMENTS_READ
               : 2 * for_each_head * (double)problem->q_heads < LEAST_OPERATIONS;
}
