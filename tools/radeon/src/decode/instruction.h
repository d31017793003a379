#pragma once

#include "machine/wave.h"

#include <array>
#include <functional>
#include <string>
#include <vector>

namespace radeon {

// What an instruction does to a wave. An empty one means that the instruction is unknown.
using Action = std::function<void(Wave &)>;

// The classes that instructions are counted and timed in.
enum class Unit : u8 {
    wmma,
    vector,
    transcendental,
    shared,
    memory,
    scalar,
    scalar_memory,
    branch,
    wait,
    barrier,
    hint
};
constexpr size_t unit_count = size_t(Unit::hint) + 1;

// The queues of accesses in flight that a wave can wait for.
enum Queue : u8 { memory_loads, shared_accesses, scalar_loads, queue_count };

// What the model of time needs to know.
struct Timing {
    static constexpr u8 no_wait = 0xff;
    static constexpr u32 register_count = vgpr_count + sgpr::count; // Scalars follow vectors.

    struct Registers {
        u16 first, count;
    };

    Unit unit = Unit::hint;
    u32 cycles = 1; // That it keeps its unit busy. Shared memory's depend on the addresses.
    bool is_dual = false, is_load = false;
    std::array<u8, queue_count> waits = {no_wait, no_wait, no_wait}; // Until so few are in flight.
    std::vector<Registers> sources, results;
};

struct Instruction {
    Action run;
    u32 offset = 0, size = 0; // In bytes.
    Timing timing;
    std::string text;
};

} // namespace radeon
