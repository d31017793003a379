/* A call, in the form that the kernels read. */
#ifndef VKA_SELECT_CALL_PARAMETERS_H
#define VKA_SELECT_CALL_PARAMETERS_H

#include "select/call/schedule.h"

/* The push constants that all of a call's dispatches share. */
vka__launch vka__launch_of(const vka__recipe *recipe, const vka_call *resolved);

/* For a workspace at `address`. Returns how many of the bytes the call can read. */
size_t vka__parameters_fill(const vka__recipe *recipe, const vka_call *resolved,
                            const vka__schedule *schedule, uint64_t address,
                            vka__parameters *parameters);

#endif
