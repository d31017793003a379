#include "isa/operations.h"

#include <algorithm>
#include <limits>

namespace radeon {
namespace {

using std::max, std::min;

template <class T> auto saturate(i64 value) {
    using Wide = std::conditional_t<std::is_signed_v<T>, i32, u32>;
    return Wide(
        std::clamp<i64>(value, std::numeric_limits<T>::min(), std::numeric_limits<T>::max()));
}

// `Narrow` is the type of the instruction, and `T` that in which its operands arrive.
template <class Narrow, class T> void add_sums(Operations &table, const std::string &type) {
    const auto add = [&](const std::string &name, auto function) {
        if constexpr (sizeof(Narrow) == 2) {
            table.add_narrow(name, function);
        } else {
            table.add(name, function);
        }
    };
    add("add_nc_" + type, [](T a, T b) { return u32(a) + u32(b); });
    add("sub_nc_" + type, [](T a, T b) { return u32(a) - u32(b); });
    add("subrev_nc_" + type, [](T a, T b) { return u32(b) - u32(a); });
    add("add_nc_" + type + " clamp", [](T a, T b) { return saturate<Narrow>(i64{a} + b); });
    add("sub_nc_" + type + " clamp", [](T a, T b) { return saturate<Narrow>(i64{a} - b); });
    add("subrev_nc_" + type + " clamp", [](T a, T b) { return saturate<Narrow>(i64{b} - a); });
    if constexpr (sizeof(Narrow) == 2) {
        // The packed forms have no "_nc".
        for (const char *clamp : {"", " clamp"}) {
            table.alias("add_" + type + clamp, "add_nc_" + type + clamp);
            table.alias("sub_" + type + clamp, "sub_nc_" + type + clamp);
        }
        const auto multiply_add = [](T a, T b, T c) { return u32(a) * u32(b) + u32(c); };
        add("mad_" + type, multiply_add);
        add("mad_" + type + " clamp",
            [](T a, T b, T c) { return saturate<Narrow>(i64{a} * b + c); });
        Operation &widening =
            table.add_narrow("mad_" + type.substr(0, 1) + "32_" + type, multiply_add);
        widening.result = widening.sources[2] = Format::bits32;
    }
}

void add_carries(Operations &table) {
    const auto add = [&](const std::string &name, auto sum, auto carry) {
        table.add(name, sum).carry = Operations::kernel_of(carry);
    };
    const auto overflows = [](u32 a, u32 b) { return a + b < a; };
    const auto borrows = [](u32 a, u32 b) { return a < b; };
    const auto borrows_reversed = [](u32 a, u32 b) { return b < a; };
    add("add_co_u32", [](u32 a, u32 b) { return a + b; }, overflows);
    add("sub_co_u32", [](u32 a, u32 b) { return a - b; }, borrows);
    add("subrev_co_u32", [](u32 a, u32 b) { return b - a; }, borrows_reversed);
    add("add_co_u32 clamp", [](u32 a, u32 b) { return a + min(b, ~a); }, overflows);
    add("sub_co_u32 clamp", [](u32 a, u32 b) { return a - min(a, b); }, borrows);
    add("subrev_co_u32 clamp", [](u32 a, u32 b) { return b - min(a, b); }, borrows_reversed);
    add(
        "add_co_ci_u32", [](u32 a, u32 b, bool c) { return a + b + c; },
        [](u32 a, u32 b, u32 c) { return u32((u64{a} + b + c) >> 32); });
    add(
        "sub_co_ci_u32", [](u32 a, u32 b, bool c) { return a - b - c; },
        [](u32 a, u32 b, u32 c) { return a < u64{b} + c; });
    add(
        "subrev_co_ci_u32", [](u32 a, u32 b, bool c) { return b - a - c; },
        [](u32 a, u32 b, u32 c) { return b < u64{a} + c; });
}

u64 product_u24(u32 a, u32 b) {
    return u64{field(a, 0, 24)} * field(b, 0, 24);
}

i64 product_i24(u32 a, u32 b) {
    return i64{sign_extend(a, 24)} * sign_extend(b, 24);
}

// Of elements of type A and B, packed into a word each.
template <class A, class B> i64 dot_product(u32 a, u32 b) {
    i64 sum = 0;
    for (u32 bit = 0; bit < 32; bit += 8 * sizeof(A)) sum += i64{A(a >> bit)} * B(b >> bit);
    return sum;
}

template <class Sum, class A, class B> void add_dot(Operations &table, const std::string &name) {
    table.add(name, [](u32 a, u32 b, Sum c) { return Sum(dot_product<A, B>(a, b) + c); });
    table.add(name + " clamp",
              [](u32 a, u32 b, Sum c) { return saturate<Sum>(dot_product<A, B>(a, b) + c); });
}

void add_products(Operations &table) {
    const auto product = [](u32 a, u32 b) { return a * b; };
    table.add_sizes("mul_lo_u", product);
    table.add("mul_hi_u32", [](u32 a, u32 b) { return u32(u64{a} * b >> 32); });
    table.add("mul_hi_i32", [](i32 a, i32 b) { return i32(i64{a} * b >> 32); });
    table.add("mul_u32_u24", [](u32 a, u32 b) { return u32(product_u24(a, b)); });
    table.add("mul_i32_i24", [](u32 a, u32 b) { return u32(product_i24(a, b)); });
    table.add("mul_hi_u32_u24", [](u32 a, u32 b) { return u32(product_u24(a, b) >> 32); });
    table.add("mul_hi_i32_i24", [](u32 a, u32 b) { return u32(product_i24(a, b) >> 32); });
    table.add("mad_u32_u24", [](u32 a, u32 b, u32 c) { return u32(product_u24(a, b)) + c; });
    table.add("mad_i32_i24", [](u32 a, u32 b, u32 c) { return u32(product_i24(a, b)) + c; });

    add_dot<u32, u8, u8>(table, "dot4_u32_u8");
    add_dot<i32, i8, i8>(table, "dot4_i32_i8");
    add_dot<u32, u16, u16>(table, "dot2_u32_u16");
    add_dot<i32, i16, i16>(table, "dot2_i32_i16");
    // v_dot4_i32_iu8, by which of its operands are signed.
    add_dot<i32, u8, u8>(table, "dot4_i32_iu8 0");
    add_dot<i32, i8, u8>(table, "dot4_i32_iu8 1");
    add_dot<i32, u8, i8>(table, "dot4_i32_iu8 2");
    add_dot<i32, i8, i8>(table, "dot4_i32_iu8 3");
}

template <class T> void add_extremes(Operations &table, const std::string &type) {
    table.add_sizes("min_" + type, [](T a, T b) { return min(a, b); });
    table.add_sizes("max_" + type, [](T a, T b) { return max(a, b); });
    table.add_sizes("min3_" + type, [](T a, T b, T c) { return min(min(a, b), c); });
    table.add_sizes("max3_" + type, [](T a, T b, T c) { return max(max(a, b), c); });
    table.add_sizes("med3_" + type,
                    [](T a, T b, T c) { return max(min(a, b), min(max(a, b), c)); });
    table.add("minmax_" + type + "32", [](T a, T b, T c) { return max(min(a, b), c); });
    table.add("maxmin_" + type + "32", [](T a, T b, T c) { return min(max(a, b), c); });
}

void add_logic(Operations &table) {
    table.add_sizes("mov_b", [](u32 a) { return a; });
    table.add_sizes("cndmask_b", [](u32 a, u32 b, bool takes_b) { return takes_b ? b : a; });
    table.add_sizes("not_b", [](u32 a) { return ~a; });
    table.add_sizes("and_b", [](u32 a, u32 b) { return a & b; });
    table.add_sizes("or_b", [](u32 a, u32 b) { return a | b; });
    table.add_sizes("xor_b", [](u32 a, u32 b) { return a ^ b; });
    table.add("xnor_b32", [](u32 a, u32 b) { return ~(a ^ b); });
    table.add("or3_b32", [](u32 a, u32 b, u32 c) { return a | b | c; });
    table.add("xor3_b32", [](u32 a, u32 b, u32 c) { return a ^ b ^ c; });
    table.add("and_or_b32", [](u32 a, u32 b, u32 c) { return (a & b) | c; });
    table.add("bfi_b32", [](u32 a, u32 b, u32 c) { return (a & b) | (~a & c); });
    table.add("add3_u32", [](u32 a, u32 b, u32 c) { return a + b + c; });
    table.add("xad_u32", [](u32 a, u32 b, u32 c) { return (a ^ b) + c; });
    table.add("sad_u32", [](u32 a, u32 b, u32 c) { return max(a, b) - min(a, b) + c; });
}

void add_shifts(Operations &table) {
    table.add("lshlrev_b32", [](u32 by, u32 a) { return a << by % 32; });
    table.add("lshrrev_b32", [](u32 by, u32 a) { return a >> by % 32; });
    table.add("ashrrev_i32", [](u32 by, i32 a) { return a >> by % 32; });
    table.add_narrow("lshlrev_b16", [](u32 by, u32 a) { return a << by % 16; });
    table.add_narrow("lshrrev_b16", [](u32 by, u32 a) { return a >> by % 16; });
    table.add_narrow("ashrrev_i16", [](u32 by, i32 a) { return a >> by % 16; });
    table.add("lshl_add_u32", [](u32 a, u32 by, u32 c) { return (a << by % 32) + c; });
    table.add("lshl_or_b32", [](u32 a, u32 by, u32 c) { return a << by % 32 | c; });
    table.add("add_lshl_u32", [](u32 a, u32 b, u32 by) { return (a + b) << by % 32; });
    table.add("alignbit_b32", [](u32 a, u32 b, u32 by) { return u32(join(b, a) >> by % 32); });
    table.add("alignbyte_b32", [](u32 a, u32 b, u32 by) { return u32(join(b, a) >> by % 4 * 8); });
}

// Each byte of `selectors` picks a byte of the pair, a sign of one of its halves, 0 or 0xff.
u32 permute_bytes(u32 high, u32 low, u32 selectors) {
    u32 result = 0;
#pragma GCC unroll 4
    for (u32 bit = 0; bit < 32; bit += 8) {
        const u32 selector = selectors >> bit & 0xff;
        const u32 byte = ((selector & 4) != 0 ? high : low) >> selector % 4 * 8;
        const u32 sign = -(((selector & 2) != 0 ? high : low) >> (selector % 2 * 16 + 15) & 1);
        const u32 filler = selector < 12 ? sign : -u32(selector > 12);
        result |= ((selector < 8 ? byte : filler) & 0xff) << bit;
    }
    return result;
}

void add_bit_fields(Operations &table) {
    table.add("bfe_u32", [](u32 a, u32 first, u32 width) {
        return a >> first % 32 & ((1U << width % 32) - 1);
    });
    table.add("bfe_i32", [](i32 a, u32 first, u32 width) {
        return width % 32 == 0 ? 0 : sign_extend(u32(a >> first % 32), width % 32);
    });
    table.add("bfm_b32", [](u32 width, u32 first) { return low_bits(width % 32) << first % 32; });
    table.add("perm_b32", [](u32 a, u32 b, u32 c) { return permute_bytes(a, b, c); });
    table.add("bfrev_b32", [](u32 a) { return reverse_bits(a); });
    table.add("bcnt_u32_b32", [](u32 a, u32 b) { return u32(std::popcount(a)) + b; });
    table.add("ctz_i32_b32", [](u32 a) { return a ? std::countr_zero(a) : -1; });
    table.add("clz_i32_u32", [](u32 a) { return a ? std::countl_zero(a) : -1; });
    table.add("cls_i32", [](i32 a) {
        const auto rest = u32(a < 0 ? ~a : a);
        return rest ? std::countl_zero(rest) : -1;
    });
}

} // namespace

void add_integer_operations(Operations &table) {
    add_sums<u32, u32>(table, "u32");
    add_sums<i32, i32>(table, "i32");
    add_sums<u16, u32>(table, "u16");
    add_sums<i16, i32>(table, "i16");
    add_carries(table);
    add_products(table);
    add_extremes<u32>(table, "u");
    add_extremes<i32>(table, "i");
    add_logic(table);
    add_shifts(table);
    add_bit_fields(table);
}

} // namespace radeon
