#include "attention/choice.h"

bool gg_is_ggml_faster(const gg_tensor *node, const vka_problem *problem, const vka_call *call) {
    (void)problem, (void)call;
    /* ggml then gathers the few keys that each row sees, where vkattn would visit their tiles. */
    return node->parameters[GG_SPARSE_HINT].bits != 0;
}
