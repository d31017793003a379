#include "isa/operations.h"

#include <algorithm>
#include <limits>

namespace radeon {
namespace {

// Towards zero and saturating. NaN gives zero.
template <class T> u32 to_integer(float x) {
    using Limits = std::numeric_limits<T>;
    return std::isnan(x) ? 0 : u32(i64(std::clamp<double>(x, Limits::min(), Limits::max())));
}

u32 pack(u32 low, u32 high) {
    return (low & 0xffff) | high << 16;
}

void pack_truncated_halves(Lanes &pair, const Lanes &a, const Lanes &b, const Lanes &) {
    Lanes low, high;
    narrow_floats(low, a, true);
    narrow_floats(high, b, true);
    set_lanes(pair, [&](u32 l) { return pack(low[l], high[l]); });
}

template <u32 Byte> void add_byte_conversion(Operations &table) {
    table.add("cvt_f32_ubyte" + std::to_string(Byte),
              [](u32 a) { return float(i32(field(a, 8 * Byte, 8))); });
}

void add_packing(Operations &table) {
    table.add("cvt_pk_rtz_f16_f32",
              Operation{pack_truncated_halves, Format::bits32, {Format::f32, Format::f32}});
    table.add("pack_b32_f16", [](u32 a, u32 b) { return pack(a, b); }).sources = {Format::f16_bits,
                                                                                  Format::f16_bits};
    table.add("cvt_pk_u16_u32",
              [](u32 a, u32 b) { return pack(std::min(a, 0xffffU), std::min(b, 0xffffU)); });
    table.add("cvt_pk_i16_i32", [](i32 a, i32 b) {
        return pack(u32(std::clamp(a, -32768, 32767)), u32(std::clamp(b, -32768, 32767)));
    });
    table.add("cvt_pk_u16_f32",
              [](float a, float b) { return pack(to_integer<u16>(a), to_integer<u16>(b)); });
    table.add("cvt_pk_i16_f32",
              [](float a, float b) { return pack(to_integer<i16>(a), to_integer<i16>(b)); });
    table.add("cvt_pk_u8_f32", [](float a, u32 byte, u32 word) {
        const u32 shift = byte % 4 * 8;
        return (word & ~(0xffU << shift)) | to_integer<u8>(__builtin_roundevenf(a)) << shift;
    });
}

} // namespace

void add_conversions(Operations &table) {
    // Between sizes, reading and writing the operands does all the work.
    const auto same = [](float a) { return a; };
    table.add("cvt_f16_f32", same).result = Format::f16;
    table.add("cvt_f32_f16", same).sources = {Format::f16};
    table.add("cvt_u32_u16", [](u32 a) { return a; }).sources = {Format::u16};
    table.add("cvt_i32_i16", [](i32 a) { return a; }).sources = {Format::i16};
    table.add("cvt_hi_f32_f16", [](u32 a) { return half_to_float(a >> 16); });

    const auto from_unsigned = [](u32 a) { return float(a); };
    const auto from_signed = [](i32 a) { return float(a); };
    table.add("cvt_f32_u32", from_unsigned);
    table.add("cvt_f32_i32", from_signed);
    table.add_narrow("cvt_f16_u16", from_unsigned);
    table.add_narrow("cvt_f16_i16", from_signed);
    table.add("cvt_off_f32_i4", [](u32 a) { return float(sign_extend(a, 4)) / 16; });
    add_byte_conversion<0>(table);
    add_byte_conversion<1>(table);
    add_byte_conversion<2>(table);
    add_byte_conversion<3>(table);

    table.add("cvt_u32_f32", [](float a) { return to_integer<u32>(a); });
    table.add("cvt_i32_f32", [](float a) { return to_integer<i32>(a); });
    table.add("cvt_floor_i32_f32", [](float a) { return to_integer<i32>(std::floor(a)); });
    table.add_narrow("cvt_u16_f16", [](float a) { return to_integer<u16>(a); });
    table.add_narrow("cvt_i16_f16", [](float a) { return to_integer<i16>(a); });
    add_packing(table);
}

} // namespace radeon
