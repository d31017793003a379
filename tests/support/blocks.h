// Blocks of any type as the tests see them, written without any of the library's code.
#pragma once

#include "support/numeric.h"

namespace vkatest {

// From block_columns(type) values. q8_0 and q4_0 are quantised as an append does it, but values too
// large for a format give its largest finite ones. A NaN makes the whole block NaN.
void store_block(vka_type type, const double *values, uint8_t *bytes);
void load_block(vka_type type, const uint8_t *bytes, double *values);

// To what storing and loading them would give. `count` is whole blocks.
void round_row(vka_type type, double *values, int64_t count);

} // namespace vkatest
