/* Gradients that several subcalls of a call contribute to. The subcalls give them in fp32, the host
 * adds them up in the subcalls' order, and each is rounded to its own type once. */
#ifndef VKA_RUNTIME_HOST_SUMS_H
#define VKA_RUNTIME_HOST_SUMS_H

#include "base/allocator.h"
#include "runtime/host/subcalls.h"

typedef struct vka__sum {
    vka__operand target; /* The caller's gradient, */
    uint32_t type;       /* and its type. */
    float *values;       /* Dense. */
} vka__sum;

typedef struct vka__sums {
    size_t count;
    vka__sum items[4]; /* d_k, d_v, d_bias and d_sinks. */
} vka__sums;

/* Lists the call's sums, and makes their types in `problem` fp32. */
void vka__sums_find(vka__sums *sums, vka_problem *problem, const vka_call *call, vka__cut cut);

/* Points the call at zeroed values in place of each gradient. Free them also after a failure. */
vka_status vka__sums_allocate(vka__sums *sums, const vka__allocator *allocator, vka_call *call,
                              vka_error *error);
void vka__sums_free(vka__sums *sums, const vka__allocator *allocator);

bool vka__sums_have(const vka__sums *sums, const vka__operand_spec *spec);

/* Writes the values to the caller's gradients. */
void vka__sums_deliver(const vka__sums *sums);

#endif
