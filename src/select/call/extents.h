/* The sizes of one call. */
#ifndef VKA_SELECT_CALL_EXTENTS_H
#define VKA_SELECT_CALL_EXTENTS_H

#include "select/plan/recipe.h"

/* Whether a tensor differs along these axes, rather than being broadcast. */
typedef struct vka__varies {
    bool by_batch, by_head;
} vka__varies;

/* The workspace never shrinks when one of them grows. */
typedef struct vka__extents {
    int64_t batch, q_len, k_len;
    int64_t query_entries, query_tokens; /* The batch and token axes of the tensors over queries, */
    int64_t key_entries, key_tokens;     /* and of dK and dV. */
    vka__varies mask, bias;
} vka__extents;

vka__extents vka__extents_of(const vka__recipe *recipe, const vka_call *resolved);

/* The rows of all heads of a tensor over queries, and of dK. */
uint64_t vka__query_rows(const vka__recipe *recipe, const vka__extents *extents);
uint64_t vka__key_rows(const vka__recipe *recipe, const vka__extents *extents);

#endif
