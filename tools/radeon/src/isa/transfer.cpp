#include "isa/transfer.h"

#include <algorithm>

namespace radeon {
namespace {

using Atomics = std::map<std::string, Atomic>;

template <class T> void add_integer_atomics(Atomics &atomics) {
    using Signed = std::make_signed_t<T>;
    const auto add = [&](const std::string &stem, u64 (*combine)(u64, u64, u64)) {
        atomics[stem + std::to_string(8 * sizeof(T))] = {sizeof(T), combine};
    };
    add("swap_b", [](u64, u64 value, u64) { return value; });
    add("cmpswap_b",
        [](u64 old, u64 value, u64 expected) { return old == expected ? value : old; });
    add("add_u", [](u64 old, u64 value, u64) { return old + value; });
    add("sub_u", [](u64 old, u64 value, u64) { return old - value; });
    add("and_b", [](u64 old, u64 value, u64) { return old & value; });
    add("or_b", [](u64 old, u64 value, u64) { return old | value; });
    add("xor_b", [](u64 old, u64 value, u64) { return old ^ value; });
    add("min_u", [](u64 old, u64 value, u64) { return std::min(old, value); });
    add("max_u", [](u64 old, u64 value, u64) { return std::max(old, value); });
    add("min_i", [](u64 old, u64 value, u64) { return Signed(old) < Signed(value) ? old : value; });
    add("max_i", [](u64 old, u64 value, u64) { return Signed(old) > Signed(value) ? old : value; });
    add("inc_u", [](u64 old, u64 limit, u64) { return old >= limit ? 0 : old + 1; });
    add("dec_u", [](u64 old, u64 limit, u64) { return old == 0 || old > limit ? limit : old - 1; });
}

template <class Function> Atomic float_atomic(Function) {
    return {4, [](u64 old, u64 value, u64) -> u64 {
                return as_bits(Function{}(as_float(u32(old)), as_float(u32(value))));
            }};
}

} // namespace

std::optional<Transfer> Transfer::parse(std::string name) {
    Transfer transfer;
    transfer.is_load = remove_prefix(name, "load");
    if (!transfer.is_load && !remove_prefix(name, "store")) return std::nullopt;
    transfer.shift = replace_part(name, "_d16_hi") ? 16 : 0;
    transfer.is_in_half = transfer.shift != 0 || replace_part(name, "_d16");
    transfer.is_signed = remove_prefix(name, "_i");
    if (!transfer.is_signed && !remove_prefix(name, "_b") && !remove_prefix(name, "_u"))
        return std::nullopt;
    if (name.empty() || name.find_first_not_of("0123456789") != name.npos) return std::nullopt;
    transfer.size = u32(std::stoul(name)) / 8;
    return transfer;
}

std::optional<Atomic> Atomic::parse(const std::string &name) {
    static const Atomics *const atomics = [] {
        auto *const all = new Atomics{
            {"add_f32", float_atomic([](float a, float b) { return a + b; })},
            {"min_f32", float_atomic([](float a, float b) { return std::fmin(a, b); })},
            {"max_f32", float_atomic([](float a, float b) { return std::fmax(a, b); })}};
        add_integer_atomics<u32>(*all);
        add_integer_atomics<u64>(*all);
        return all;
    }();
    const auto found = atomics->find(name);
    return found == atomics->end() ? std::nullopt : std::optional(found->second);
}

void Atomic::apply(Wave &wave, u32 half, u32 lane, u8 *place, const Operand &result,
                   const Operand &value, const Operand &expected) const {
    u64 old = 0;
    std::memcpy(&old, place, size);
    const u64 updated =
        combine(old, value.value(wave, half, lane), expected.value(wave, half, lane));
    std::memcpy(place, &updated, size);
    for (u32 word = 0; result.is_vector() && word < size / 4; word++)
        wave.vgpr(half, result.index + word)[lane] = u32(old >> 32 * word);
}

} // namespace radeon
