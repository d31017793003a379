// Integers of 64 bits. They are rare, and mostly make addresses, so they run lane by lane.
#include "isa/families.h"

namespace radeon {
namespace {

using u128 = unsigned __int128;

// Bit 64 of a result is its carry.
using Function = u128 (*)(u64 a, u64 b, u64 c);

Action arithmetic(const Statement &s, Function function) {
    const bool has_carry = s.operands.size() == 5;
    const u32 carry_index = has_carry ? s.operands[1].index : sgpr::null;
    return [function, carry_index, to = s.operands[0].index, a = s.operands[1 + has_carry],
            b = s.operands[2 + has_carry], c = s.operands.back()](Wave &wave) {
        u64 carries = 0;
        for (u32 half = 0; half < wave.halves; half++) {
            for_each_lane(wave.exec(half), [&](u32 lane) {
                const u128 result = function(a.value(wave, half, lane), b.value(wave, half, lane),
                                             c.value(wave, half, lane));
                wave.vgpr(half, to)[lane] = u32(result);
                wave.vgpr(half, to + 1)[lane] = u32(result >> 32);
                carries |= u64(result >> 64 & 1) << (half * lane_count + lane);
            });
        }
        wave.set_scalar(carry_index, wave.halves, carries);
    };
}

Action comparison(const Statement &s) {
    enum : u32 { less = 1, equal = 2, greater = 4 };
    static const std::map<std::string, u32> relations = {
        {"lt", less},    {"le", less | equal},    {"eq", equal},
        {"gt", greater}, {"ge", greater | equal}, {"ne", less | greater}};
    std::string name = s.name;
    const bool writes_exec = remove_prefix(name, "v_cmpx_"),
               is_signed = remove_suffix(name, "_i64");
    if (!(writes_exec || remove_prefix(name, "v_cmp_")) ||
        !(is_signed || remove_suffix(name, "_u64")))
        return {};
    const auto found = relations.find(name);
    if (found == relations.end()) return {};

    return [accepted = found->second, bias = u64{is_signed} << 63,
            to = writes_exec ? u32{sgpr::exec} : s.operands[0].index, a = s.operands.end()[-2],
            b = s.operands.back()](Wave &wave) {
        u64 mask = 0;
        for (u32 half = 0; half < wave.halves; half++) {
            for_each_lane(wave.exec(half), [&](u32 lane) {
                const u64 x = a.value(wave, half, lane) ^ bias,
                          y = b.value(wave, half, lane) ^ bias;
                const u32 outcome = x < y ? less : x == y ? equal : greater;
                mask |= u64{(outcome & accepted) != 0} << (half * lane_count + lane);
            });
        }
        wave.set_scalar(to, wave.halves, mask);
    };
}

} // namespace

Action wide_action(Statement &s) {
    static const std::map<std::string, Function> functions = {
        {"v_lshlrev_b64", [](u64 by, u64 a, u64) -> u128 { return a << by % 64; }},
        {"v_lshrrev_b64", [](u64 by, u64 a, u64) -> u128 { return a >> by % 64; }},
        {"v_ashrrev_i64", [](u64 by, u64 a, u64) -> u128 { return u64(i64(a) >> by % 64); }},
        {"v_mad_u64_u32", [](u64 a, u64 b, u64 c) { return u128{u32(a)} * u32(b) + c; }},
        {"v_mad_i64_i32",
         [](u64 a, u64 b, u64 c) { return u128(i64{i32(a)} * i32(b)) + u128(i64(c)); }},
    };
    if (!s.name.starts_with("v_")) return {};
    // In these an inline real is a double.
    for (Operand &operand : s.operands) {
        if (operand.kind == Operand::Kind::real && s.name.ends_with("64"))
            operand = {.kind = Operand::Kind::integer, .integer = std::bit_cast<i64>(operand.real)};
    }
    const auto found = functions.find(s.name);
    return found == functions.end() ? comparison(s) : arithmetic(s, found->second);
}

} // namespace radeon
