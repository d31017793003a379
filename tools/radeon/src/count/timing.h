#pragma once

#include "decode/instruction.h"
#include "decode/statement.h"

namespace radeon {

// The class, cost and registers of an instruction, from its one or two statements.
Timing timing_of(const std::vector<Statement> &parts, u32 wave_size);

} // namespace radeon
