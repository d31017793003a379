// What loads, stores and atomics have in common, in every kind of memory.
#pragma once

#include "decode/statement.h"

namespace radeon {

// The data that a load or store moves for each lane.
struct Transfer {
    bool is_load = false, is_signed = false;
    u32 size = 0;            // In bytes.
    bool is_in_half = false; // A short load leaves the other half of its register alone.
    u32 shift = 0;

    // From the end of a mnemonic, such as "load_b128" or "store_d16_hi_b8".
    static std::optional<Transfer> parse(std::string name);

    // Calls `make` with the size as a constant.
    template <class Make>
    auto with_size(Make make) const -> decltype(make(std::integral_constant<u32, 1>{})) {
        switch (size) {
        case 1: return make(std::integral_constant<u32, 1>{});
        case 2: return make(std::integral_constant<u32, 2>{});
        case 4: return make(std::integral_constant<u32, 4>{});
        case 8: return make(std::integral_constant<u32, 8>{});
        case 12: return make(std::integral_constant<u32, 12>{});
        case 16: return make(std::integral_constant<u32, 16>{});
        default: return {};
        }
    }

    // Between consecutive registers and `place_of(lane)`.
    template <u32 Size, class PlaceOf>
    void move(Lanes *registers, u32 lanes, PlaceOf place_of) const {
        if (is_load) {
            for_each_lane(lanes, [&](u32 lane) { load<Size>(registers, lane, place_of(lane)); });
        } else {
            for_each_lane(lanes, [&](u32 lane) { store<Size>(registers, lane, place_of(lane)); });
        }
    }

    template <u32 Size> void load(Lanes *registers, u32 lane, const u8 *from) const {
        if constexpr (Size >= 4) {
            for (size_t i = 0; i < Size / 4; i++)
                registers[i][lane] = load_unaligned<u32>(from + 4 * i);
        } else {
            u32 value = 0, &to = (*registers)[lane];
            std::memcpy(&value, from, Size);
            if (is_signed) value = u32(sign_extend(value, 8 * Size));
            to = is_in_half ? (to & ~(0xffffU << shift)) | (value & 0xffff) << shift : value;
        }
    }

    template <u32 Size> void store(const Lanes *registers, u32 lane, u8 *to) const {
        if constexpr (Size >= 4) {
            for (size_t i = 0; i < Size / 4; i++) store_unaligned(to + 4 * i, registers[i][lane]);
        } else {
            const u32 value = (*registers)[lane] >> shift;
            std::memcpy(to, &value, Size);
        }
    }
};

struct Atomic {
    u32 size;
    u64 (*combine)(u64 old, u64 value, u64 expected);

    // From a name such as "max_u32" or "cmpswap_b64".
    static std::optional<Atomic> parse(const std::string &name);

    // Updates the place, and gives the old value to `result` unless that is off.
    void apply(Wave &wave, u32 half, u32 lane, u8 *place, const Operand &result,
               const Operand &value, const Operand &expected) const;
};

} // namespace radeon
