#include "isa/families.h"
#include "isa/transfer.h"

namespace radeon {
namespace {

// An instruction makes one of these, or two from the same address register.
struct Access {
    u32 offset, data;
};

Lanes shifted(const Lanes &bases, u32 offset) {
    Lanes addresses;
    set_lanes(addresses, [&](u32 l) { return bases[l] + offset; });
    return addresses;
}

template <u32 Size>
void move_lanes(Wave &wave, u32 half, const Transfer &transfer, const Lanes &addresses, u32 data) {
    const u32 lanes = wave.exec(half);
    if (transfer.is_load) {
        wave.shared->read<Size>(wave.id, addresses, lanes);
    } else {
        wave.shared->write<Size>(wave.id, addresses, lanes);
    }
    if (wave.bank_cycles) wave.bank_cycles->add(addresses, lanes, Size);
    u8 *const memory = wave.shared->data();
    transfer.move<Size>(&wave.vgpr(half, data), lanes,
                        [&](u32 lane) { return memory + addresses[lane]; });
}

// Loads are "data, address", and stores "address, data" with a second data for a second address.
Action transfer_action(Statement &s, std::string name) {
    const u32 stride = replace_part(name, "_stride64") ? 64 : 1;
    const bool has_two = replace_part(name, "_2addr");
    const auto parsed = Transfer::parse(name);
    if (!parsed) return {};
    const Transfer transfer = *parsed;
    const u32 address = s.operands[transfer.is_load ? 1 : 0].index;
    const u32 data = s.operands[transfer.is_load ? 0 : 1].index;
    const auto offset = [&](const char *key) { return u32(s.take_number(key).value_or(0)); };

    std::vector<Access> accesses;
    if (has_two) {
        const u32 unit = transfer.size * stride;
        const u32 second = transfer.is_load ? data + transfer.size / 4 : s.operands[2].index;
        accesses = {{offset("offset0") * unit, data}, {offset("offset1") * unit, second}};
    } else {
        accesses = {{offset("offset"), data}};
    }
    return transfer.with_size([&](auto size) -> Action {
        return [=](Wave &wave) {
            for (u32 half = 0; half < wave.halves; half++) {
                const Lanes bases = wave.vgpr(half, address); // A load may overwrite them.
                for (const Access &access : accesses)
                    move_lanes<size>(wave, half, transfer, shifted(bases, access.offset),
                                     access.data);
            }
        };
    });
}

// "result, address, value", with no result unless the name says so.
Action atomic_action(Statement &s, std::string name) {
    const size_t first = replace_part(name, "_rtn") ? 1 : 0;
    replace_part(name, "storexchg", "swap");
    replace_part(name, "cmpstore", "cmpswap");
    const bool has_expected_first = replace_part(name, "cmpst", "cmpswap");
    const auto parsed = Atomic::parse(name);
    if (!parsed) return {};

    Operand value = s.operands[first + 1], expected = s.operands.back();
    if (has_expected_first) std::swap(value, expected);
    return [value, expected, atomic = *parsed, result = first == 1 ? s.operands[0] : Operand{},
            address = s.operands[first].index,
            offset = u32(s.take_number("offset").value_or(0))](Wave &wave) {
        for (u32 half = 0; half < wave.halves; half++) {
            const Lanes addresses = shifted(wave.vgpr(half, address), offset);
            if (wave.bank_cycles) wave.bank_cycles->add(addresses, wave.exec(half), atomic.size);
            for_each_lane(wave.exec(half), [&](u32 lane) {
                wave.shared->use(Use::atomic, wave.id, addresses[lane], atomic.size);
                atomic.apply(wave, half, lane, wave.shared->data() + addresses[lane], result, value,
                             expected);
            });
        }
    };
}

} // namespace

Action shared_action(Statement &s) {
    std::string name = s.name;
    if (!remove_prefix(name, "ds_")) return {};
    // These two have no address: each lane's is its number times four, plus M0.
    if (name == "load_addtid_b32" || name == "store_addtid_b32") {
        const Transfer transfer{.is_load = name.starts_with("load"), .size = 4};
        const Access access{u32(s.take_number("offset").value_or(0)), s.operands[0].index};
        return [=](Wave &wave) {
            for (u32 half = 0; half < wave.halves; half++) {
                Lanes addresses;
                const u32 base = (wave.scalars[sgpr::m0] & 0xffff) + access.offset;
                set_lanes(addresses, [&](u32 l) { return base + 4 * (half * lane_count + l); });
                move_lanes<4>(wave, half, transfer, addresses, access.data);
            }
        };
    }
    if (Action action = transfer_action(s, name)) return action;
    return atomic_action(s, name);
}

} // namespace radeon
