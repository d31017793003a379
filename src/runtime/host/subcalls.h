/* Cuts a call into subcalls by batch and head. Problems and calls here are resolved. */
#ifndef VKA_RUNTIME_HOST_SUBCALLS_H
#define VKA_RUNTIME_HOST_SUBCALLS_H

#include "problem/operands.h"

/* The most sequences and query heads that a subcall has. `heads` is either a multiple of the heads
 * that share a KV head, or fewer than those. */
typedef struct vka__cut {
    int64_t batch;
    int64_t heads;
} vka__cut;

/* A call over some sequences and heads of another, in the same memory. Points into itself. */
typedef struct vka__subcall {
    vka_problem problem;
    vka_call call;
    vka_part parts[VKA_MAX_MERGE_PARTS];
} vka__subcall;

/* Makes the subcalls about half as large. False if they cannot be smaller. */
bool vka__cut_finer(const vka_problem *problem, const vka_call *call, vka__cut *cut);

uint64_t vka__subcall_count(const vka_problem *problem, const vka_call *call, vka__cut cut);

/* Subcall 0 is the largest. */
void vka__subcall_make(const vka_problem *problem, const vka_call *call, vka__cut cut,
                       uint64_t index, vka__subcall *subcall);

/* Whether an operand of the whole call is a gradient to which several subcalls contribute. */
bool vka__is_summed_over_subcalls(const vka_problem *problem, const vka_call *call, vka__cut cut,
                                  const vka__operand *operand);

#endif
