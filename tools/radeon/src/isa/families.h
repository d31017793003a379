// Each family of instructions turns a statement into an action, or returns none if the statement is
// not one of its own.
#pragma once

#include "decode/instruction.h"
#include "decode/statement.h"

namespace radeon {

Action control_action(Statement &);    // Branches, barriers, waits, modes and hints.
Action scalar_action(Statement &);     // Integer arithmetic on scalar registers.
Action vector_action(Statement &);     // Arithmetic in each lane, up to 32 bits; scalar floats.
Action wide_action(Statement &);       // 64-bit integers in each lane.
Action cross_lane_action(Statement &); // Moves between lanes.
Action matrix_action(Statement &);     // WMMA.
Action memory_action(Statement &);     // Global, buffer, scratch and scalar memory.
Action shared_action(Statement &);     // Shared memory.

Action dual_action(Statement &first, Statement &second);

} // namespace radeon
