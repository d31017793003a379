/* A schedule as it is recorded: runs of workgroups, and the slices that they fall into. */
#ifndef VKA_SELECT_CALL_RUNS_H
#define VKA_SELECT_CALL_RUNS_H

#include "select/call/schedule.h"

/* A whole dispatch, or what goes with one slab. */
typedef struct vka__run {
    const vka__dispatch *dispatch;
    uint64_t slab;
    uint32_t first, end; /* Among the dispatch's workgroups. */
    double cost_before;
} vka__run;

/* Start from a run of zeros. False after the last. */
bool vka__next_run(const vka__schedule *schedule, vka__run *run);

/* The first of the run's workgroups that is not before slice `slice` of `count`, which may be
 * `count`. */
uint32_t vka__slice_start(const vka__schedule *schedule, const vka__run *run, uint32_t slice,
                          uint32_t count);

#endif
