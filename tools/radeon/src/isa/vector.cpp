// Joins an entry of the table of operations to a statement's operands and modifiers.
#include "isa/families.h"
#include "isa/operands.h"

namespace radeon {
namespace {

// One operation on one half of a wave.
struct Computation {
    Kernel kernel = nullptr, carry = nullptr;
    u32 source_count = 0;
    std::array<Source, 3> sources;
    std::shared_ptr<const LaneShuffle> shuffle;
    Destination destination;

    // Gives the result as it is to be written, and returns the lanes to write.
    u32 run(Wave &wave, u32 half, Lanes &result, Lanes *carries = nullptr) const {
        Lanes spares[3];
        const Lanes &a = shuffle ? sources[0].read_shuffled(wave, half, *shuffle, spares[0])
                                 : sources[0].read(wave, half, spares[0]);
        const Lanes &b = source_count > 1 ? sources[1].read(wave, half, spares[1]) : a;
        const Lanes &c = source_count > 2 ? sources[2].read(wave, half, spares[2]) : a;
        kernel(result, a, b, c);
        if (carries) carry(*carries, a, b, c);
        destination.finish(result, wave.truncates_halves());
        return shuffle ? shuffle->written_lanes(half, wave.exec(half)) : wave.exec(half);
    }
};

Part half_of_register(bool is_high) {
    return {is_high ? 16U : 0U, 16};
}

// SDWA's BYTE_n, WORD_n and DWORD.
std::optional<Part> take_part(Statement &s, const std::string &key) {
    const auto name = s.take_text(key);
    if (!name) return std::nullopt;
    const u32 width = name->starts_with("BYTE") ? 8 : name->starts_with("WORD") ? 16 : 32;
    return Part{width == 32 ? 0 : u32(name->back() - '0') * width, width};
}

bool is_float(Format format) {
    return format == Format::f32 || format == Format::f16;
}

// A statement's operation, with the operands that its short encodings leave out put back.
struct Call {
    const Operation *operation = nullptr;
    std::vector<Operand> sources;
    bool accumulates = false;
};

Call find_call(Statement &s, std::string name) {
    Call call;
    call.accumulates = replace_part(name, "fmac_", "fma_") || replace_part(name, "acc_", "_");
    replace_part(name, "fmaak_", "fma_");
    replace_part(name, "fmamk_", "fma_");
    replace_part(name, "cmpx_", "cmp_");
    if (name == "dot4_i32_iu8") name += " " + std::to_string(s.take_bits("neg_lo"));
    call.operation = Operations::find(name);
    if (!call.operation) return call;
    if (!is_float(call.operation->result) && s.has("clamp")) {
        if (const Operation *saturating = Operations::find(name + " clamp")) {
            call.operation = saturating;
            s.take_flag("clamp");
        }
    }

    std::vector<Operand> all = s.operands;
    if (call.accumulates) all.push_back(all[0]);
    if (name == "cndmask_b32" && all.size() == 3)
        all.push_back({.kind = Operand::Kind::scalar, .index = sgpr::vcc});
    const size_t count = call.operation->sources.size();
    if (all.size() < count) return {};
    call.sources.assign(all.end() - ptrdiff_t(count), all.end());
    return call;
}

// What all forms have in common.
Computation begin_computation(Statement &s, const Operation &operation) {
    Computation c{operation.kernel, operation.carry, u32(operation.sources.size())};
    if (const auto shuffle = LaneShuffle::take_from(s))
        c.shuffle = std::make_shared<LaneShuffle>(*shuffle);
    c.destination.index = s.operands[0].index;
    c.destination.format = operation.result;
    if (is_float(operation.result)) {
        c.destination.clamps = s.take_flag("clamp");
        c.destination.factor =
            float(s.take_number("mul").value_or(1)) / float(s.take_number("div").value_or(1));
    }
    return c;
}

// The modifiers of instructions on pairs. Each has a bit for every source.
struct PairModifiers {
    u32 low_is_high, high_is_high, negates_low, negates_high;

    explicit PairModifiers(Statement &s)
        : low_is_high(s.take_bits("op_sel")), high_is_high(s.take_bits("op_sel_hi", 7)),
          negates_low(s.take_bits("neg_lo")), negates_high(s.take_bits("neg_hi")) {}
};

// Two pairs, and a sum in fp32.
Computation dot_computation(Statement &s, const Call &call) {
    Computation c = begin_computation(s, *call.operation);
    const PairModifiers pair(s);
    for (u32 i = 0; i < 2; i++) {
        c.sources[i] = Source(call.sources[i], call.operation->sources[i], {});
        c.sources[i].arrange_pair(field(pair.low_is_high, i, 1), field(pair.high_is_high, i, 1),
                                  field(pair.negates_low, i, 1), field(pair.negates_high, i, 1));
    }
    Operand sum = call.sources[2];
    sum.is_negated = field(pair.negates_low, 2, 1);
    sum.is_absolute = field(pair.negates_high, 2, 1);
    c.sources[2] = Source(sum, Format::f32, {});
    return c;
}

Computation plain_computation(Statement &s, const Call &call) {
    const Operation &operation = *call.operation;
    if (s.name.starts_with("v_dot2") && operation.result == Format::f32)
        return dot_computation(s, call);

    Computation c = begin_computation(s, operation);
    // op_sel has an entry for each source, and a last one for the result.
    std::vector<u32> selects = s.take_list("op_sel");
    const bool writes_high = s.operands[0].is_high_half || (!selects.empty() && selects.back());
    selects.resize(4);
    if (call.accumulates) selects[2] = writes_high;
    for (u32 i = 0; i < c.source_count; i++) {
        const Operand &operand = call.sources[i];
        const Format format = operation.sources[i];
        const Part usual =
            has_16_bits(format) ? half_of_register(operand.is_high_half || selects[i]) : Part{};
        const Part part = take_part(s, "src" + std::to_string(i) + "_sel").value_or(usual);
        c.sources[i] = Source(operand, format, part);
    }

    Destination &to = c.destination;
    if (const auto part = take_part(s, "dst_sel")) {
        const auto rest = s.take_text("dst_unused");
        to.part = *part;
        to.keeps_rest = rest == "UNUSED_PRESERVE";
        to.extends_sign = rest == "UNUSED_SEXT";
        if (has_16_bits(to.format) && to.part.width == 32) {
            to.part.width = 16;
            to.keeps_rest = false;
        }
    } else if (has_16_bits(to.format)) {
        to.part = half_of_register(writes_high);
    }
    return c;
}

Action single_action(const Computation &c) {
    return [c](Wave &wave) {
        for (u32 half = 0; half < wave.halves; half++) {
            Lanes result;
            const u32 lanes = c.run(wave, half, result);
            c.destination.write(wave, half, result, lanes);
        }
    };
}

// Both read their sources before either writes.
Action paired_action(const Computation &first, const Computation &second) {
    return [first, second](Wave &wave) {
        for (u32 half = 0; half < wave.halves; half++) {
            Lanes results[2];
            const u32 lanes = first.run(wave, half, results[0]);
            second.run(wave, half, results[1]);
            first.destination.write(wave, half, results[0], lanes);
            second.destination.write(wave, half, results[1], lanes);
        }
    };
}

// A comparison, or a sum with its carry. The mask is written last, as it may replace a source.
Action mask_action(const Computation &c, u32 mask_index) {
    return [c, mask_index](Wave &wave) {
        u64 mask = 0;
        for (u32 half = 0; half < wave.halves; half++) {
            Lanes result, carries;
            const u32 lanes = c.run(wave, half, result, c.carry ? &carries : nullptr);
            if (c.carry) c.destination.write(wave, half, result, lanes);
            mask |= u64{ballot(c.carry ? carries : result) & lanes} << half * lane_count;
        }
        wave.set_scalar(mask_index, wave.halves, mask);
    };
}

Action packed_action(Statement &s, const Call &call) {
    const Computation common = begin_computation(s, *call.operation);
    PairModifiers pair(s);
    if (call.accumulates && s.generation.repeats_pair_constants &&
        call.sources[0].kind == Operand::Kind::real) {
        pair.high_is_high &= ~1U;
    }
    const auto half = [&](bool is_high, u32 selects, u32 negations) {
        Computation c = common;
        c.destination.part = half_of_register(is_high);
        for (u32 i = 0; i < c.source_count; i++) {
            Operand operand = call.sources[i];
            operand.is_negated = field(negations, i, 1);
            c.sources[i] =
                Source(operand, call.operation->sources[i], half_of_register(field(selects, i, 1)));
        }
        return c;
    };
    return paired_action(half(false, pair.low_is_high, pair.negates_low),
                         half(true, pair.high_is_high, pair.negates_high));
}

// An fp32 FMA, each of whose sources may be either half of a register.
Action mixed_action(Statement &s) {
    const Call call = find_call(s, "fma_f32");
    Computation c = begin_computation(s, *call.operation);
    const u32 is_high = s.take_bits("op_sel"), is_half = s.take_bits("op_sel_hi");
    for (u32 i = 0; i < 3; i++) {
        c.sources[i] = field(is_half, i, 1) != 0 ? Source(call.sources[i], Format::f16,
                                                          half_of_register(field(is_high, i, 1)))
                                                 : Source(call.sources[i], Format::f32, {});
    }
    if (s.name != "v_fma_mix_f32") {
        c.destination.format = Format::f16;
        c.destination.part = half_of_register(s.name == "v_fma_mixhi_f16");
    }
    return single_action(c);
}

// Floating point on scalar registers is any one lane of the vector form.
Action uniform_action(Statement &s, const std::string &name) {
    const Call call = find_call(s, name);
    if (!call.operation) return {};
    const u32 index = call.operation->result == Format::lane_bit ? sgpr::scc : s.operands[0].index;
    return [c = plain_computation(s, call), index](Wave &wave) {
        Lanes result;
        c.run(wave, 0, result);
        wave.set_scalar(index, 1, result[0]);
    };
}

} // namespace

Action vector_action(Statement &s) {
    std::string name = s.name;
    const bool has_floats = name.find("_f32") != name.npos || name.find("_f16") != name.npos;
    if (has_floats && (remove_prefix(name, "v_s_") || remove_prefix(name, "s_")))
        return uniform_action(s, name);
    if (name == "v_fma_mix_f32" || name == "v_fma_mixlo_f16" || name == "v_fma_mixhi_f16")
        return mixed_action(s);
    if (!remove_prefix(name, "v_")) return {};

    const bool is_packed = remove_prefix(name, "pk_");
    const Call call = find_call(s, name);
    if (!call.operation) return {};
    if (is_packed) return packed_action(s, call);
    const Computation c = plain_computation(s, call);
    if (c.carry) return mask_action(c, s.operands[1].index);
    if (call.operation->result != Format::lane_bit) return single_action(c);
    return mask_action(c, name.starts_with("cmpx_") ? sgpr::exec : s.operands[0].index);
}

Action dual_action(Statement &first, Statement &second) {
    const Call x = find_call(first, first.name.substr(2)),
               y = find_call(second, second.name.substr(2));
    if (!x.operation || !y.operation) return {};
    return paired_action(plain_computation(first, x), plain_computation(second, y));
}

} // namespace radeon
