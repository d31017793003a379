#include "isa/operations.h"

#include <functional>

namespace radeon {
namespace {

template <class Compare> void add_integer(Operations &table, const std::string &relation) {
    table.add_sizes("cmp_" + relation + "_u", [](u32 a, u32 b) { return Compare{}(a, b); });
    table.add_sizes("cmp_" + relation + "_i", [](i32 a, i32 b) { return Compare{}(a, b); });
}

template <class Compare> void add_relation(Operations &table, const std::string &relation) {
    add_integer<Compare>(table, relation);
    table.add_sizes("cmp_" + relation + "_f", [](float a, float b) { return Compare{}(a, b); });
    table.add_sizes("cmp_n" + relation + "_f", [](float a, float b) { return !Compare{}(a, b); });
}

// `classes` has a bit for each of: signalling NaN, quiet NaN, -inf, -normal, -denormal, -0, +0,
// +denormal, +normal and +inf.
template <u32 Size, u32 FractionBits> bool is_in_class(u32 bits, u32 classes) {
    constexpr u32 least_normal = 1U << FractionBits, infinity = (1U << (Size - 1)) - least_normal;
    const u32 magnitude = field(bits, 0, Size - 1);
    const u32 rank =
        u32(magnitude != 0) + u32(magnitude >= least_normal) + u32(magnitude >= infinity);
    const u32 of_number = field(bits, Size - 1, 1) != 0 ? 5 - rank : 6 + rank;
    return (classes >> (magnitude > infinity ? field(bits, FractionBits - 1, 1) : of_number) & 1) !=
           0;
}

} // namespace

void add_comparisons(Operations &table) {
    add_relation<std::less<>>(table, "lt");
    add_relation<std::less_equal<>>(table, "le");
    add_relation<std::greater<>>(table, "gt");
    add_relation<std::greater_equal<>>(table, "ge");
    add_relation<std::equal_to<>>(table, "eq");
    add_integer<std::not_equal_to<>>(table, "ne");
    table.add_sizes("cmp_lg_f", [](float a, float b) { return std::islessgreater(a, b); });
    table.add_sizes("cmp_nlg_f", [](float a, float b) { return !std::islessgreater(a, b); });
    table.add_sizes("cmp_o_f", [](float a, float b) { return !std::isunordered(a, b); });
    table.add_sizes("cmp_u_f", [](float a, float b) { return std::isunordered(a, b); });
    table.add("cmp_class_f32", [](u32 a, u32 classes) { return is_in_class<32, 23>(a, classes); });
    table.add("cmp_class_f16", [](u32 a, u32 classes) { return is_in_class<16, 10>(a, classes); })
        .sources = {Format::f16_bits, Format::u16};
}

} // namespace radeon
