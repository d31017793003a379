// One vector register of 32 lanes. A wave of 64 has two of each, and runs an instruction twice.
// Loops over them have a fixed length and no branches, so that the compiler vectorises them.
#pragma once

#include "base/integers.h"

#include <array>
#include <cmath>

#ifdef __F16C__
#include <immintrin.h>
#endif

namespace radeon {

constexpr u32 lane_count = 32;
constexpr u32 all_lanes = ~0U;

struct alignas(64) Lanes : std::array<u32, lane_count> {};

inline float as_float(u32 bits) {
    return std::bit_cast<float>(bits);
}

inline u32 as_bits(float value) {
    return std::bit_cast<u32>(value);
}

template <class Function> void set_lanes(Lanes &to, Function value_of_lane) {
#ifndef __clang__
#pragma GCC ivdep
#endif
    for (u32 lane = 0; lane < lane_count; lane++) to[lane] = value_of_lane(lane);
}

template <class Function> void for_each_lane(u32 mask, Function visit) {
    for (; mask != 0; mask &= mask - 1) visit(u32(std::countr_zero(mask)));
}

inline constexpr Lanes lane_bits = [] {
    Lanes bits{};
    for (u32 lane = 0; lane < lane_count; lane++) bits[lane] = 1U << lane;
    return bits;
}();

// Sets the given bits of the given lanes.
inline void merge(Lanes &to, const Lanes &from, u32 lanes, u32 bits = ~0U) {
    if ((lanes & bits) == ~0U) {
        set_lanes(to, [&](u32 l) { return from[l]; });
        return;
    }
    set_lanes(to, [&](u32 l) {
        const u32 changed = (lanes & lane_bits[l]) != 0 ? bits : 0;
        return (to[l] & ~changed) | (from[l] & changed);
    });
}

// The lanes that hold 1, of lanes that hold 0 or 1.
inline u32 ballot(const Lanes &flags) {
    u32 mask = 0;
    for (u32 lane = 0; lane < lane_count; lane++) mask |= -flags[lane] & lane_bits[lane];
    return mask;
}

inline float half_to_float(u32 bits) {
    return float(std::bit_cast<_Float16>(u16(bits)));
}

inline u32 float_to_half(float value, bool truncates = false) {
    const u32 nearest = std::bit_cast<u16>(_Float16(value));
    return nearest - u32(truncates && std::abs(half_to_float(nearest)) > std::abs(value));
}

// From fp16 in bits `shift` and up of each lane, to fp32.
inline void widen_halves(Lanes &to, const Lanes &from, u32 shift = 0) {
#if defined(__AVX512F__)
    for (u32 l = 0; l < lane_count; l += 16) {
        constexpr __mmask16 all = 0xffff; // GCC 12 warns inside the forms that take no mask.
        const __m512i words = _mm512_maskz_srli_epi32(all, _mm512_load_si512(&from[l]), shift);
        _mm512_store_ps(&to[l],
                        _mm512_maskz_cvtph_ps(all, _mm512_maskz_cvtepi32_epi16(all, words)));
    }
#elif defined(__F16C__)
    alignas(64) u16 halves[lane_count];
    for (u32 l = 0; l < lane_count; l++) halves[l] = u16(from[l] >> shift);
    for (u32 l = 0; l < lane_count; l += 8)
        store_unaligned(&to[l], _mm256_cvtph_ps(load_unaligned<__m128i>(&halves[l])));
#else
    set_lanes(to, [&](u32 l) { return as_bits(half_to_float(from[l] >> shift)); });
#endif
}

// From fp32, to fp16 in the low half of each lane.
inline void narrow_floats(Lanes &to, const Lanes &from, bool truncates) {
#ifdef __F16C__
    alignas(64) u16 halves[lane_count];
    for (u32 l = 0; l < lane_count; l += 8) {
        const auto floats = load_unaligned<__m256>(&from[l]);
        store_unaligned(&halves[l], truncates ? _mm256_cvtps_ph(floats, _MM_FROUND_TO_ZERO)
                                              : _mm256_cvtps_ph(floats, _MM_FROUND_TO_NEAREST_INT));
    }
    set_lanes(to, [&](u32 l) { return halves[l]; });
#else
    set_lanes(to, [&](u32 l) { return float_to_half(as_float(from[l]), truncates); });
#endif
}

} // namespace radeon
