#pragma once

#include "count/tally.h"
#include "decode/program.h"
#include "machine/launch.h"

namespace radeon {

struct Totals {
    u64 dispatches = 0, instructions = 0, wmmas = 0;
};

// The waves and the shared memory on which workgroups run, one after another.
class Workgroup {
public:
    Workgroup(AddressSpace &memory, Totals &totals) : memory_(memory), totals_(totals) {}

    // Runs the workgroup with that number in the launch. `tally` may be null.
    void run(const Launch &launch, const Program &program, u64 number, Tally *tally);

private:
    void start_wave(Wave &wave, const Launch &launch, const Extent &id, const Extent &size);
    void run_to_barrier(Wave &wave, const Program &program, Tally *tally);

    AddressSpace &memory_;
    Totals &totals_;
    SharedMemory shared_;
    std::vector<Wave> waves_;
    const Instruction *current_ = nullptr;
};

} // namespace radeon
