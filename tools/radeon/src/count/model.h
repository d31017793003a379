// An uncalibrated model of time. It replays one workgroup's instructions on as many copies as fit a
// compute unit, or a pair of them, and says how long that keeps a SIMD busy.
#pragma once

#include "decode/program.h"
#include "machine/launch.h"

namespace radeon {

struct Step {
    u32 index;       // In the program.
    u32 bank_cycles; // Of an access to shared memory.
};

using Trace = std::vector<std::vector<Step>>; // For each wave.

struct Estimate {
    u32 resident_waves, simds; // So many waves at a time share so many SIMDs.
    double simd_cycles;        // For the workgroup, summed over SIMDs.
};

Estimate estimate(const Launch &launch, const Program &program, const Trace &trace);

} // namespace radeon
