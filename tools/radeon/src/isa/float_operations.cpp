#include "isa/operations.h"

#include <algorithm>
#include <cfloat>
#include <numbers>

namespace radeon {
namespace {

// A NaN loses to a number, and -0 is less than +0.
float greater(float a, float b) {
    const u32 chosen = a > b || std::isnan(b) ? as_bits(a) : as_bits(b);
    return as_float(a == b ? as_bits(a) & as_bits(b) : chosen);
}

float lesser(float a, float b) {
    const u32 chosen = a < b || std::isnan(b) ? as_bits(a) : as_bits(b);
    return as_float(a == b ? as_bits(a) | as_bits(b) : chosen);
}

// A NaN wins.
float maximum(float a, float b) {
    return std::isunordered(a, b) ? NAN : greater(a, b);
}

float minimum(float a, float b) {
    return std::isunordered(a, b) ? NAN : lesser(a, b);
}

// Transcendental instructions flush fp32 denormals in every mode.
float flushed(float x) {
    return as_float(as_bits(x) & (std::abs(x) < FLT_MIN ? 0x80000000 : ~0U));
}

// To fp32, with the last bit set if any was lost. Rounding that to fp16 is as good as rounding
// once.
float round_to_odd(double exact) {
    const auto nearest = float(exact);
    if (nearest == exact || !std::isfinite(nearest)) return nearest;
    return as_float((as_bits(nearest) - u32(std::abs(nearest) > std::abs(exact))) | 1);
}

void add_arithmetic(Operations &table) {
    table.add_sizes("add_f", [](float a, float b) { return a + b; });
    table.add_sizes("sub_f", [](float a, float b) { return a - b; });
    table.add_sizes("subrev_f", [](float a, float b) { return b - a; });
    table.add_sizes("mul_f", [](float a, float b) { return a * b; });
    table.add("fma_f32", [](float a, float b, float c) { return std::fma(a, b, c); });
    table.add_narrow("fma_f16",
                     [](float a, float b, float c) { return round_to_odd(double{a} * b + c); });
    // Zero times anything is zero.
    table.add("mul_dx9_zero_f32", [](float a, float b) { return a == 0 || b == 0 ? 0 : a * b; });
    table.add("fma_dx9_zero_f32", [](float a, float b, float c) {
        return a == 0 || b == 0 ? c + 0.0F : std::fma(a, b, c);
    });

    table.add_sizes("floor_f", [](float a) { return std::floor(a); });
    table.add_sizes("ceil_f", [](float a) { return std::ceil(a); });
    table.add_sizes("trunc_f", [](float a) { return std::trunc(a); });
    table.add_sizes("rndne_f", [](float a) { return __builtin_roundevenf(a); });
    table.add("fract_f32", [](float a) { return std::min(a - std::floor(a), 1 - 0x1p-24F); });
    table.add_narrow("fract_f16",
                     [](float a) { return std::min(a - std::floor(a), 1 - 0x1p-11F); });

    table.add_sizes("ldexp_f", [](float a, i32 exponent) {
        // In double, where the CPU's flushing sees only the final result.
        const u64 biased = u64(std::clamp(exponent, -400, 400)) + 1023;
        return float(a * std::bit_cast<double>(biased << 52));
    });
    table.add_sizes("frexp_mant_f", [](float a) {
        int exponent = 0;
        return float(std::frexp(double{a}, &exponent));
    });
    const auto exponent_of = [](float a) {
        return std::isfinite(a) && a != 0 ? std::ilogb(a) + 1 : 0;
    };
    table.add("frexp_exp_i32_f32", exponent_of);
    table.add_narrow("frexp_exp_i16_f16", exponent_of);
}

template <auto Lesser, auto Greater>
void add_extremes(Operations &table, const std::string &min, const std::string &max) {
    table.add_sizes(min + "_f", [](float a, float b) { return Lesser(a, b); });
    table.add_sizes(max + "_f", [](float a, float b) { return Greater(a, b); });
    table.add_sizes(min + "3_f", [](float a, float b, float c) { return Lesser(Lesser(a, b), c); });
    table.add_sizes(max + "3_f",
                    [](float a, float b, float c) { return Greater(Greater(a, b), c); });
    table.add_sizes(min + max + "_f",
                    [](float a, float b, float c) { return Greater(Lesser(a, b), c); });
    table.add_sizes(max + min + "_f",
                    [](float a, float b, float c) { return Lesser(Greater(a, b), c); });
}

// These are as exact as the C library's. The hardware's are good to about one unit.
void add_transcendentals(Operations &table) {
    table.add_sizes("exp_f", [](float a) { return flushed(std::exp2(a)); });
    table.add_sizes("log_f", [](float a) { return std::log2(flushed(a)); });
    table.add_sizes("rcp_f", [](float a) { return flushed(1 / flushed(a)); });
    table.add_sizes("rsq_f", [](float a) { return float(1 / std::sqrt(double{flushed(a)})); });
    table.add_sizes("sqrt_f", [](float a) { return std::sqrt(flushed(a)); });
    table.add_sizes("sin_f",
                    [](float turns) { return float(std::sin(2 * std::numbers::pi * turns)); });
    table.add_sizes("cos_f",
                    [](float turns) { return float(std::cos(2 * std::numbers::pi * turns)); });
    table.alias("rcp_iflag_f32", "rcp_f32");
}

void dot_of_halves(Lanes &sum, const Lanes &a, const Lanes &b, const Lanes &c) {
    Lanes a_low, a_high, b_low, b_high;
    widen_halves(a_low, a, 0);
    widen_halves(a_high, a, 16);
    widen_halves(b_low, b, 0);
    widen_halves(b_high, b, 16);
    set_lanes(sum, [&](u32 l) {
        const float low = as_float(a_low[l]) * as_float(b_low[l]);
        const float high = as_float(a_high[l]) * as_float(b_high[l]);
        return as_bits(as_float(c[l]) + low + high);
    });
}

void add_dot_products(Operations &table) {
    using enum Format;
    table.add("dot2_f32_f16", Operation{dot_of_halves, f32, {f16_pair, f16_pair, f32}});
    table.add("dot2_f16_f16", Operation{dot_of_halves, f16, {f16_pair, f16_pair, f16}});
    const auto dot_of_bf16 = [](std::uint32_t a, std::uint32_t b, float c) {
        const float low = as_float(a << 16) * as_float(b << 16);
        return c + low + as_float(a & 0xffff0000) * as_float(b & 0xffff0000);
    };
    table.add("dot2_f32_bf16", dot_of_bf16).sources = {bf16_pair, bf16_pair, f32};
}

} // namespace

void add_float_operations(Operations &table) {
    add_arithmetic(table);
    add_extremes<lesser, greater>(table, "min", "max");
    add_extremes<minimum, maximum>(table, "minimum", "maximum");
    table.add_sizes("med3_f", [](float a, float b, float c) {
        const bool has_nan = std::isunordered(a, b) || std::isnan(c);
        return has_nan ? lesser(lesser(a, b), c) : greater(lesser(a, b), lesser(greater(a, b), c));
    });
    add_transcendentals(table);
    add_dot_products(table);
}

} // namespace radeon
