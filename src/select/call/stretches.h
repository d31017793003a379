/* A schedule as it is recorded: stretches of workgroups, and the slices that they fall into. */
#ifndef VKA_SELECT_CALL_STRETCHES_H
#define VKA_SELECT_CALL_STRETCHES_H

#include "select/call/schedule.h"

/* A whole dispatch, or what goes with one slab. */
typedef struct vka__stretch {
    const vka__dispatch *dispatch;
    uint64_t slab;
    uint32_t first, end; /* Among the dispatch's workgroups. */
    double cost_before;
} vka__stretch;

/* Start from a stretch of zeros. False after the last. */
bool vka__next_stretch(const vka__schedule *schedule, vka__stretch *stretch);

/* The first of the stretch's workgroups that is not before slice `slice` of `count`, which may be
 * `count`. */
uint32_t vka__slice_start(const vka__schedule *schedule, const vka__stretch *stretch,
                          uint32_t slice, uint32_t count);

#endif
