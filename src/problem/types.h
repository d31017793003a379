/* The rules on a problem's types. */
#ifndef VKA_PROBLEM_TYPES_H
#define VKA_PROBLEM_TYPES_H

#include <vkattn/attention.h>

/* Fills in the defaults, and checks that each tensor may have its type. */
vka_status vka__resolve_types(vka_problem *problem, vka_error *error);

/* What quantised keys and values ask of the rest. The head sizes must have been resolved. */
vka_status vka__check_quantised(const vka_problem *problem, vka_error *error);

/* Refuses a backward pass if K or V is quantised. */
vka_status vka__check_differentiable(const vka_problem *problem, vka_error *error);

/* The strides of a quantised K or V are whole blocks. The call's sizes must have been checked. */
vka_status vka__check_whole_blocks(const vka_problem *problem, const vka_call *call,
                                   vka_error *error);

#endif
