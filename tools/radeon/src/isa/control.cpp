#include "isa/families.h"

#include <set>

namespace radeon {
namespace {

// Every instruction is complete before the next starts, and there are no caches.
bool has_no_effect(const Statement &s) {
    static const std::set<std::string> names = {
        "s_nop",          "v_nop",          "s_clause",
        "s_delay_alu",    "s_setprio",      "s_set_inst_prefetch_distance",
        "s_sleep",        "s_dcache_inv",   "s_gl1_inv",
        "buffer_gl0_inv", "buffer_gl1_inv", "global_inv",
        "global_wb",      "global_wbinv",   "s_barrier_signal"};
    return s.name.starts_with("s_wait") || names.contains(s.name);
}

Action branch(const Statement &s) {
    using Condition = bool (*)(const Wave &);
    static const std::map<std::string, Condition> conditions = {
        {"s_branch", [](const Wave &) { return true; }},
        {"s_cbranch_scc0", [](const Wave &w) { return w.scalars[sgpr::scc] == 0; }},
        {"s_cbranch_scc1", [](const Wave &w) { return w.scalars[sgpr::scc] != 0; }},
        {"s_cbranch_vccz", [](const Wave &w) { return w.lane_mask(sgpr::vcc) == 0; }},
        {"s_cbranch_vccnz", [](const Wave &w) { return w.lane_mask(sgpr::vcc) != 0; }},
        {"s_cbranch_execz", [](const Wave &w) { return w.lane_mask(sgpr::exec) == 0; }},
        {"s_cbranch_execnz", [](const Wave &w) { return w.lane_mask(sgpr::exec) != 0; }}};
    const auto found = conditions.find(s.name);
    if (found == conditions.end()) return {};
    return [is_taken = found->second, distance = u32(4 * i16(s.immediate))](Wave &wave) {
        if (is_taken(wave)) wave.pc += distance;
    };
}

Action set_float_mode(u32 first, u32 count, const Operand &value) {
    return [=](Wave &wave) {
        const u32 bits = low_bits(count) << first & 0xff;
        wave.float_mode = (wave.float_mode & ~bits) | (u32(value.value(wave)) << first & bits);
        wave.apply_float_mode();
    };
}

Action set_hardware_register(Statement &s) {
    enum : u32 { mode = 1, scratch_base_low = 20, scratch_base_high = 21 };
    s.take_flag("hwreg");
    const u32 id = field(s.immediate, 0, 6), first = field(s.immediate, 6, 5);
    const u32 count = field(s.immediate, 11, 5) + 1;
    // Each wave's scratch lies apart here, wherever the program would like it.
    if (id == scratch_base_low || id == scratch_base_high) return [](Wave &) {};
    if (id == mode && first + count <= 8) return set_float_mode(first, count, s.operands.back());
    return {};
}

} // namespace

Action control_action(Statement &s) {
    const std::string &name = s.name;
    if (has_no_effect(s)) {
        s.take_all();
        return [](Wave &) {};
    }
    if (name == "s_sendmsg" && s.take_text("sendmsg") == "MSG_DEALLOC_VGPRS)") return [](Wave &) {};
    if (name == "s_endpgm") return [](Wave &wave) { wave.state = Wave::State::ended; };
    if (name == "s_barrier" || name == "s_barrier_wait")
        return [](Wave &wave) { wave.state = Wave::State::at_barrier; };
    if (name == "s_round_mode") return set_float_mode(0, 4, s.operands[0]);
    if (name == "s_denorm_mode") return set_float_mode(4, 4, s.operands[0]);
    if (name == "s_setreg_b32" || name == "s_setreg_imm32_b32") return set_hardware_register(s);
    if (name == "s_getpc_b64") {
        return [to = s.operands[0].index](Wave &wave) {
            wave.set_scalar(to, 2, wave.code_address + wave.pc);
        };
    }
    if (name == "s_setpc_b64") {
        return [target = s.operands[0]](Wave &wave) {
            wave.pc = u32(target.value(wave) - wave.code_address);
        };
    }
    return branch(s);
}

} // namespace radeon
