/* The dispatches of one call, in order. Making a schedule allocates nothing. */
#ifndef VKA_SELECT_CALL_SCHEDULE_H
#define VKA_SELECT_CALL_SCHEDULE_H

#include "problem/problem.h"
#include "select/call/splits.h"
#include "select/call/workspace.h"

typedef struct vka__stage {
    int slot;  /* Of its program in the recipe. */
    int phase; /* A stage waits for those of earlier phases. */
    uint64_t groups;
    double group_cost;
    vka__launch launch; /* Its addresses are offsets into the workspace. */
} vka__stage;

enum { VKA_MAX_STAGES = 28 };

typedef struct vka__schedule {
    vka__kernel kernel; /* The main one, unless the call is a merge. */
    vka__splits splits;
    double cost;
    vka__workspace workspace;
    int stage_count;
    vka__stage stages[VKA_MAX_STAGES];
} vka__schedule;

/* Fails only for a call with more workgroups than can be numbered. */
vka_status vka__schedule_make(const vka__recipe *recipe, const vka__listed_call *listed,
                              vka__schedule *schedule, vka_error *error);

/* How many of a stage's workgroups come before slice `slice` of `count`, which may be `count`. */
uint32_t vka__groups_before_slice(const vka__schedule *schedule, int stage, uint32_t slice,
                                  uint32_t count);

#endif
