// Runs shaders/products.comp, and checks every dot and sum.
//
// The inputs are small integers, each row times a power of two, so every result has one exact value
// whatever the order of the additions.
#pragma once

#include "rig.h"

#include <array>

namespace vkatest::tile {

constexpr size_t qk = 0, v = 1; // The sides.

// Each exponent is that of every third row. The other rows have 0.
struct Inputs {
    std::array<int, 2> held_exponents{};
    std::array<int, 2> streamed_exponents{}; // The weights of those rows make up for them.
    int weight_exponent = 0;                 // After the first step it grows a little.
    float sign = 1;
    bool starts_carefully = false;
    bool needs_retry = false; // Where the operands are fp16.
};

void check_products(const Rig &rig, const Inputs &inputs = {});

} // namespace vkatest::tile
