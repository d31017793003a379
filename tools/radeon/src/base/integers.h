#pragma once

#include <bit>
#include <cstdint>
#include <cstring>

namespace radeon {

using u8 = std::uint8_t;
using u16 = std::uint16_t;
using u32 = std::uint32_t;
using u64 = std::uint64_t;
using i8 = std::int8_t;
using i16 = std::int16_t;
using i32 = std::int32_t;
using i64 = std::int64_t;

constexpr u32 low_bits(u32 count) {
    return u32((u64{1} << count) - 1);
}

constexpr u32 field(u32 word, u32 first, u32 count) {
    return word >> first & low_bits(count);
}

constexpr i32 sign_extend(u32 word, u32 bits) {
    return i32(word << (32 - bits)) >> (32 - bits);
}

constexpr u64 join(u32 low, u32 high) {
    return low | u64{high} << 32;
}

constexpr u32 round_up(u32 value, u32 unit) {
    return (value + unit - 1) / unit * unit;
}

constexpr u32 reverse_bits(u32 word) {
    u32 reversed = 0;
    for (u32 bit = 0; bit < 32; bit++) reversed |= field(word, bit, 1) << (31 - bit);
    return reversed;
}

template <class T> T load_unaligned(const void *from) {
    T value;
    std::memcpy(&value, from, sizeof value);
    return value;
}

template <class T> void store_unaligned(void *to, T value) {
    std::memcpy(to, &value, sizeof value);
}

} // namespace radeon
