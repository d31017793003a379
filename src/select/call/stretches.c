#include "select/call/stretches.h"

#include "base/arithmetic.h"

/* A slab's reader follows its writer, and is followed by the next slab's writer. */
static void move_on(const vka__schedule *schedule, vka__stretch *stretch) {
    const vka__dispatch *done = stretch->dispatch;
    const bool is_reader =
        done->slab_workgroups != 0 && done > schedule->dispatches && done[-1].slab_workgroups != 0;
    stretch->cost_before += (double)(stretch->end - stretch->first) * done->workgroup_cost;
    stretch->dispatch = is_reader && ++stretch->slab < schedule->slabs.count ? done - 1 : done + 1;
}

bool vka__next_stretch(const vka__schedule *schedule, vka__stretch *stretch) {
    if (stretch->dispatch) {
        move_on(schedule, stretch);
    } else {
        stretch->dispatch = schedule->dispatches;
    }
    if (stretch->dispatch == schedule->dispatches + schedule->dispatch_count) return false;
    const uint64_t all = stretch->dispatch->workgroups, each = stretch->dispatch->slab_workgroups;
    stretch->first = (uint32_t)(stretch->slab * each);
    stretch->end = (uint32_t)(each == 0 ? all : vka__min_u64(stretch->first + each, all));
    return true;
}

uint32_t vka__slice_start(const vka__schedule *schedule, const vka__stretch *stretch,
                          uint32_t slice, uint32_t count) {
    const double before =
        (schedule->cost * slice / count - stretch->cost_before) / stretch->dispatch->workgroup_cost;
    if (slice >= count || before >= stretch->end - stretch->first) return stretch->end;
    return stretch->first + (before <= 0 ? 0 : (uint32_t)before);
}
