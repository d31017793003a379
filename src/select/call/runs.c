#include "select/call/runs.h"

#include "base/arithmetic.h"

/* A slab's reader follows its writer, and is followed by the next slab's writer. */
static void move_on(const vka__schedule *schedule, vka__run *run) {
    const vka__dispatch *done = run->dispatch;
    const bool is_reader =
        done->slab_workgroups != 0 && done > schedule->dispatches && done[-1].slab_workgroups != 0;
    run->cost_before += (double)(run->end - run->first) * done->workgroup_cost;
    run->dispatch = is_reader && ++run->slab < schedule->slabs.count ? done - 1 : done + 1;
}

bool vka__next_run(const vka__schedule *schedule, vka__run *run) {
    if (run->dispatch) {
        move_on(schedule, run);
    } else {
        run->dispatch = schedule->dispatches;
    }
    if (run->dispatch == schedule->dispatches + schedule->dispatch_count) return false;
    const uint64_t all = run->dispatch->workgroups, each = run->dispatch->slab_workgroups;
    run->first = (uint32_t)(run->slab * each);
    run->end = (uint32_t)(each == 0 ? all : vka__min_u64(run->first + each, all));
    return true;
}

uint32_t vka__slice_start(const vka__schedule *schedule, const vka__run *run, uint32_t slice,
                          uint32_t count) {
    const double before =
        (schedule->cost * slice / count - run->cost_before) / run->dispatch->workgroup_cost;
    if (slice >= count || before >= run->end - run->first) return run->end;
    return run->first + (before <= 0 ? 0 : (uint32_t)before);
}
