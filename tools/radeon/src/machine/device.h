#pragma once

#include "machine/workgroup.h"

#include <map>
#include <memory>

namespace radeon {

// The simulated GPU: its memory, and the dispatches that run on it.
class Device {
public:
    AddressSpace memory;

    void dispatch(const Launch &launch);

    // Timestamps count instructions, so they are the same in every run and mean nothing.
    u64 read_clock() {
        return totals_.instructions + ++clock_readings_;
    }

    const Totals &totals() const {
        return totals_;
    }

private:
    const Program &program_for(const Launch &launch);
    void run_groups(const Launch &launch, const Program &program, Tally *tally);

    Totals totals_;
    u64 clock_readings_ = 0;
    Workgroup workgroup_{memory, totals_};
    std::map<std::pair<u64, u32>, std::unique_ptr<Program>> programs_; // By address and wave size.
};

} // namespace radeon
