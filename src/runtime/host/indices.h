/* Lengths, offsets and indices that lie on the host, where a mistake can be named. */
#ifndef VKA_RUNTIME_HOST_INDICES_H
#define VKA_RUNTIME_HOST_INDICES_H

#include "base/allocator.h"

/* For a resolved call whose addresses are host pointers. Refuses what the kernels would clamp. */
vka_status vka__check_indices(const vka__allocator *allocator, const vka_problem *problem,
                              const vka_call *call, vka_error *error);

#endif
