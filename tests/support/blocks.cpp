#include "support/blocks.h"

#include <algorithm>
#include <array>
#include <cmath>

namespace vkatest {
namespace {

constexpr size_t columns = 32;
constexpr double largest_half = 65504;
constexpr std::array<int, 16> iq4_levels = {-127, -104, -83, -65, -49, -35, -22, -10,
                                            1,    13,   25,  38,  53,  69,  89,  113};

using Floats = std::array<float, columns>;

struct Block {
    float d = 0;
    float m = 0;
    std::array<int, columns> codes{};
};

bool has_m(vka_type type) {
    return type == q4_1 || type == q5_1;
}

bool has_fifth_bits(vka_type type) {
    return type == q5_0 || type == q5_1;
}

int level_of(vka_type type, int code) {
    if (type == iq4_nl) return iq4_levels.at(static_cast<size_t>(code));
    return code - (type == q4_0 ? 8 : type == q5_0 ? 16 : 0);
}

int code_of(vka_type type, float level) {
    const int last = has_fifth_bits(type) ? 31 : 15;
    if (type == q8_0) return static_cast<int>(std::round(level));
    if (type == iq4_nl) {
        const auto distance = [&](int entry) {
            return std::abs(static_cast<float>(entry) - level);
        };
        return static_cast<int>(std::ranges::min_element(iq4_levels, {}, distance) -
                                iq4_levels.begin());
    }
    return std::min(static_cast<int>(level + (0.5F - static_cast<float>(level_of(type, 0)))), last);
}

Block quantise(vka_type type, const Floats &values) {
    Block block;
    if (std::ranges::any_of(values, [](float value) { return std::isnan(value); })) {
        block.d = std::nanf("");
        return block;
    }
    const float extreme =
        *std::ranges::max_element(values, {}, [](float value) { return std::abs(value); });
    if (has_m(type)) {
        block.m = std::ranges::min(values);
        block.d = (std::ranges::max(values) - block.m) / (has_fifth_bits(type) ? 31.0F : 15.0F);
    } else {
        block.d = type == q8_0 ? std::abs(extreme) / 127
                               : extreme / static_cast<float>(level_of(type, 0));
    }
    const float inverse = std::abs(block.d) > 1e-35F ? 1 / block.d : 0;
    for (size_t n = 0; n < columns; ++n) {
        // The compiler must not fuse this product with the sum that follows.
        const volatile float level = (values[n] - block.m) * inverse;
        block.codes[n] = code_of(type, level);
    }
    return block;
}

} // namespace

void store_block(vka_type type, const double *values, uint8_t *bytes) {
    if (!is_quantised(type)) {
        store_element(type, *values, bytes);
        return;
    }
    Floats floats{};
    for (size_t n = 0; n < columns; ++n) floats[n] = static_cast<float>(values[n]);
    const Block block = quantise(type, floats);
    std::fill_n(bytes, element_size(type), 0);
    store_element(f16, std::clamp<double>(block.d, -largest_half, largest_half), bytes);
    if (has_m(type))
        store_element(f16, std::clamp<double>(block.m, -largest_half, largest_half), bytes + 2);
    uint8_t *nibbles = bytes + element_size(type) - columns / 2;
    for (size_t n = 0; n < columns; ++n) {
        const int code = block.codes[n];
        if (type == q8_0) {
            bytes[2 + n] = static_cast<uint8_t>(code);
            continue;
        }
        nibbles[n % 16] |= static_cast<uint8_t>((code & 15) << (n / 16 * 4));
        if (has_fifth_bits(type)) (nibbles - 4)[n / 8] |= static_cast<uint8_t>(code >> 4 << n % 8);
    }
}

void load_block(vka_type type, const uint8_t *bytes, double *values) {
    if (!is_quantised(type)) {
        *values = load_element(type, bytes);
        return;
    }
    const double d = load_element(f16, bytes);
    const double m = has_m(type) ? load_element(f16, bytes + 2) : 0;
    const uint8_t *nibbles = bytes + element_size(type) - columns / 2;
    for (size_t n = 0; n < columns; ++n) {
        int code = nibbles[n % 16] >> (n / 16 * 4) & 15;
        if (has_fifth_bits(type)) code += 16 * ((nibbles - 4)[n / 8] >> n % 8 & 1);
        if (type == q8_0) code = (bytes[2 + n] ^ 128) - 128;
        values[n] = d * level_of(type, code) + m;
    }
}

void round_row(vka_type type, double *values, int64_t count) {
    std::array<uint8_t, 2 + columns> bytes{};
    for (int64_t n = 0; n < count; n += block_columns(type)) {
        if (is_quantised(type)) {
            store_block(type, values + n, bytes.data());
            load_block(type, bytes.data(), values + n);
        } else {
            values[n] = round_to(type, values[n]);
        }
    }
}

} // namespace vkatest
