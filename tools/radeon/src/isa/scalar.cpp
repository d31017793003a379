#include "isa/families.h"

#include <algorithm>

namespace radeon {
namespace {

// Where an operation's a and b come from, and where its result goes.
enum class Form {
    plain,         // result, a, b. With one source, a and b are both that.
    flags_nonzero, // The same, and SCC says whether the result is not zero.
    update,        // a is also the result.
    test,          // a, b. The result goes to SCC.
    save_exec,     // b is EXEC. The result goes to EXEC, and the old EXEC to the first operand.
    write_exec     // The same, but the first operand gets the new EXEC.
};

struct ScalarOperation {
    Form form;
    u64 (*function)(u64 a, u64 b, u32 &scc);
};

class ScalarTable {
public:
    ScalarTable();

    const ScalarOperation *find(const std::string &name) const {
        const auto found = operations_.find(name);
        return found == operations_.end() ? nullptr : &found->second;
    }

private:
    // The function takes two of T, and SCC if it wants it.
    template <class T, class Function> void add(const std::string &name, Form form, Function) {
        operations_["s_" + name] = {form, [](u64 a, u64 b, u32 &scc) -> u64 {
                                        if constexpr (std::is_invocable_v<Function, T, T>) {
                                            return std::make_unsigned_t<T>(Function{}(T(a), T(b)));
                                        } else {
                                            return std::make_unsigned_t<T>(
                                                Function{}(T(a), T(b), scc));
                                        }
                                    }};
    }

    template <class T, class Function> void add_logic(const std::string &stem, Function function);
    template <class Function> void add_comparison(const std::string &stem, Function function);
    template <class T> void add_bit_operations();
    template <u32 Shift> void add_shifted_sum();
    void add_arithmetic();
    void add_halves();

    std::map<std::string, ScalarOperation> operations_;
};

template <class T> constexpr u32 bits_in = 8 * sizeof(T);

template <class T> std::string sized(const std::string &stem) {
    return stem + std::to_string(bits_in<T>);
}

template <class T, class Function>
void ScalarTable::add_logic(const std::string &stem, Function f) {
    add<T>(sized<T>(stem + "_b"), Form::flags_nonzero, f);
    add<T>(sized<T>(stem + "_saveexec_b"), Form::save_exec, f);
    add<T>(sized<T>(stem + "_wrexec_b"), Form::write_exec, f);
}

template <class Function> void ScalarTable::add_comparison(const std::string &stem, Function f) {
    add<u32>("cmp_" + stem + "_u32", Form::test, f);
    add<i32>("cmp_" + stem + "_i32", Form::test, f);
    add<u64>("cmp_" + stem + "_u64", Form::test, f);
    add<u32>("cmpk_" + stem + "_u32", Form::test,
             [](u32 a, u32 b) { return Function{}(a, b & 0xffff); });
    add<i32>("cmpk_" + stem + "_i32", Form::test,
             [](i32 a, i32 b) { return Function{}(a, i16(b)); });
}

// `place` has the field's first bit at bit 0, and its width at bit 16.
template <class T> T extract_field(T word, T place) {
    const u32 first = u32(place) % bits_in<T>,
              width = std::min(field(u32(place), 16, 7), bits_in<T>);
    const u32 unused = bits_in<T> - width;
    return width == 0 ? 0 : T(word >> first << unused) >> unused;
}

template <class T> void ScalarTable::add_bit_operations() {
    using Signed = std::make_signed_t<T>;
    constexpr u32 bits = bits_in<T>;
    add_logic<T>("and", [](T a, T b) { return a & b; });
    add_logic<T>("or", [](T a, T b) { return a | b; });
    add_logic<T>("xor", [](T a, T b) { return a ^ b; });
    add_logic<T>("nand", [](T a, T b) { return ~(a & b); });
    add_logic<T>("nor", [](T a, T b) { return ~(a | b); });
    add_logic<T>("xnor", [](T a, T b) { return ~(a ^ b); });
    add_logic<T>("and_not0", [](T a, T b) { return ~a & b; });
    add_logic<T>("and_not1", [](T a, T b) { return a & ~b; });
    add_logic<T>("or_not0", [](T a, T b) { return ~a | b; });
    add_logic<T>("or_not1", [](T a, T b) { return a | ~b; });

    using enum Form;
    add<T>(sized<T>("mov_b"), plain, [](T a, T) { return a; });
    add<T>(sized<T>("cmov_b"), update, [](T a, T b, u32 &scc) { return scc ? b : a; });
    add<T>(sized<T>("cselect_b"), plain, [](T a, T b, u32 &scc) { return scc ? a : b; });
    add<T>(sized<T>("not_b"), flags_nonzero, [](T a, T) { return ~a; });
    add<T>(sized<T>("lshl_b"), flags_nonzero, [](T a, T b) { return a << b % bits; });
    add<T>(sized<T>("lshr_b"), flags_nonzero, [](T a, T b) { return a >> b % bits; });
    add<T>(sized<T>("ashr_i"), flags_nonzero, [](T a, T b) { return Signed(a) >> b % bits; });
    add<T>(sized<T>("bfm_b"), plain, [](T a, T b) { return ((T{1} << a % bits) - 1) << b % bits; });
    add<T>(sized<T>("bfe_u"), flags_nonzero, [](T a, T b) { return extract_field(a, b); });
    add<T>(sized<T>("bfe_i"), flags_nonzero,
           [](T a, T b) { return extract_field(Signed(a), Signed(b)); });
    add<T>(sized<T>("bitcmp0_b"), test, [](T a, T b) { return ~a >> b % bits & 1; });
    add<T>(sized<T>("bitcmp1_b"), test, [](T a, T b) { return a >> b % bits & 1; });
    add<T>(sized<T>("bitset0_b"), update, [](T a, T b) { return a & ~(T{1} << b % bits); });
    add<T>(sized<T>("bitset1_b"), update, [](T a, T b) { return a | T{1} << b % bits; });
    add<T>(sized<T>("bcnt0_i32_b"), flags_nonzero, [](T a, T) { return std::popcount(T(~a)); });
    add<T>(sized<T>("bcnt1_i32_b"), flags_nonzero, [](T a, T) { return std::popcount(a); });
    add<T>(sized<T>("ctz_i32_b"), plain, [](T a, T) { return a ? std::countr_zero(a) : -1; });
    add<T>(sized<T>("clz_i32_u"), plain, [](T a, T) { return a ? std::countl_zero(a) : -1; });
    add<T>(bits == 32 ? "cls_i32" : "cls_i32_i64", plain, [](T a, T) {
        const T rest = Signed(a) < 0 ? ~a : a;
        return rest ? std::countl_zero(rest) : -1;
    });
    add<T>(sized<T>("brev_b"), plain, [](T a, T) {
        return join(reverse_bits(u32(u64{a} >> 32)), reverse_bits(u32(a))) >> (64 - bits);
    });
}

u32 with_carry(u64 sum, u32 &scc) {
    scc = sum >> 32 != 0;
    return u32(sum);
}

i32 with_overflow(i64 sum, u32 &scc) {
    scc = sum != i32(sum);
    return i32(sum);
}

template <class T> T choose(bool takes_first, T a, T b, u32 &scc) {
    scc = takes_first;
    return takes_first ? a : b;
}

template <u32 Shift> void ScalarTable::add_shifted_sum() {
    add<u32>("lshl" + std::to_string(Shift) + "_add_u32", Form::plain,
             [](u64 a, u64 b, u32 &scc) { return with_carry((a << Shift) + b, scc); });
}

void ScalarTable::add_arithmetic() {
    using enum Form;
    add<u32>("add_u32", plain, [](u64 a, u64 b, u32 &scc) { return with_carry(a + b, scc); });
    add<u32>("sub_u32", plain, [](u64 a, u64 b, u32 &scc) { return with_carry(a - b, scc); });
    add<u32>("addc_u32", plain, [](u64 a, u64 b, u32 &c) { return with_carry(a + b + c, c); });
    add<u32>("subb_u32", plain, [](u64 a, u64 b, u32 &c) { return with_carry(a - b - c, c); });
    add<i32>("add_i32", plain, [](i64 a, i64 b, u32 &scc) { return with_overflow(a + b, scc); });
    add<i32>("sub_i32", plain, [](i64 a, i64 b, u32 &scc) { return with_overflow(a - b, scc); });
    add<i32>("addk_i32", update, [](i64 a, i64 b, u32 &c) { return with_overflow(a + i16(b), c); });
    add<u64>("add_nc_u64", plain, [](u64 a, u64 b) { return a + b; });
    add<u64>("sub_nc_u64", plain, [](u64 a, u64 b) { return a - b; });
    add_shifted_sum<1>();
    add_shifted_sum<2>();
    add_shifted_sum<3>();
    add_shifted_sum<4>();

    add<u32>("mul_i32", plain, [](u32 a, u32 b) { return a * b; });
    add<i32>("mulk_i32", update, [](i64 a, i64 b) { return a * i16(b); });
    add<u32>("mul_hi_u32", plain, [](u64 a, u64 b) { return a * b >> 32; });
    add<i32>("mul_hi_i32", plain, [](i64 a, i64 b) { return a * b >> 32; });
    add<u64>("mul_u64", plain, [](u64 a, u64 b) { return a * b; });

    add<i32>("abs_i32", flags_nonzero, [](i64 a, i64) { return std::abs(a); });
    add<i32>("absdiff_i32", flags_nonzero, [](i64 a, i64 b) { return std::abs(i64{i32(a - b)}); });
    add<u32>("min_u32", plain, [](u32 a, u32 b, u32 &scc) { return choose(a < b, a, b, scc); });
    add<i32>("min_i32", plain, [](i32 a, i32 b, u32 &scc) { return choose(a < b, a, b, scc); });
    add<u32>("max_u32", plain, [](u32 a, u32 b, u32 &scc) { return choose(a >= b, a, b, scc); });
    add<i32>("max_i32", plain, [](i32 a, i32 b, u32 &scc) { return choose(a >= b, a, b, scc); });
}

void ScalarTable::add_halves() {
    using enum Form;
    add<u32>("movk_i32", plain, [](u32 a, u32) { return sign_extend(a, 16); });
    add<u32>("cmovk_i32", update,
             [](u32 a, u32 b, u32 &c) { return c ? sign_extend(b, 16) : i32(a); });
    add<u64>("bitreplicate_b64_b32", plain, [](u64 a, u64) {
        u64 doubled = 0;
        for (u32 bit = 0; bit < 32; bit++) doubled |= (a >> bit & 1) * 3 << 2 * bit;
        return doubled;
    });
    add<u32>("sext_i32_i8", plain, [](u32 a, u32) { return sign_extend(a, 8); });
    add<u32>("sext_i32_i16", plain, [](u32 a, u32) { return sign_extend(a, 16); });
    add<u32>("pack_ll_b32_b16", plain, [](u32 a, u32 b) { return (a & 0xffff) | b << 16; });
    add<u32>("pack_lh_b32_b16", plain, [](u32 a, u32 b) { return (a & 0xffff) | b >> 16 << 16; });
    add<u32>("pack_hl_b32_b16", plain, [](u32 a, u32 b) { return a >> 16 | b << 16; });
    add<u32>("pack_hh_b32_b16", plain, [](u32 a, u32 b) { return a >> 16 | b >> 16 << 16; });
}

ScalarTable::ScalarTable() {
    add_bit_operations<u32>();
    add_bit_operations<u64>();
    add_arithmetic();
    add_halves();
    add_comparison("eq", std::equal_to{});
    add_comparison("lg", std::not_equal_to{});
    add_comparison("lt", std::less{});
    add_comparison("le", std::less_equal{});
    add_comparison("gt", std::greater{});
    add_comparison("ge", std::greater_equal{});
}

// In a 64-bit operation, an inline real is a double.
Operand as_integer(Operand operand, bool is_wide) {
    if (operand.kind != Operand::Kind::real) return operand;
    operand.kind = Operand::Kind::integer;
    operand.integer = is_wide ? std::bit_cast<i64>(operand.real) : as_bits(float(operand.real));
    return operand;
}

} // namespace

Action scalar_action(Statement &s) {
    static const ScalarTable *const table = new ScalarTable;
    const ScalarOperation *const operation = table->find(s.name);
    if (!operation) return {};

    const auto [form, function] = *operation;
    const bool is_wide = s.name.ends_with("64");
    const Operand first = s.operands[0];
    const Operand a =
        as_integer(s.operands[form == Form::update || form == Form::test ? 0 : 1], is_wide);
    const Operand b = as_integer(s.operands.back(), is_wide);
    if (form == Form::save_exec || form == Form::write_exec) {
        const Operand exec{
            .kind = Operand::Kind::scalar, .index = sgpr::exec, .words = 1U + is_wide};
        return [=, form = form, function = function](Wave &wave) {
            u32 &scc = wave.scalars[sgpr::scc];
            const u64 before = exec.value(wave), after = function(a.value(wave), before, scc);
            wave.set_scalar(exec.index, exec.words, after);
            wave.set_scalar(first.index, first.words, form == Form::save_exec ? before : after);
            scc = after != 0;
        };
    }
    return [=, form = form, function = function](Wave &wave) {
        u32 &scc = wave.scalars[sgpr::scc];
        const u64 result = function(a.value(wave), b.value(wave), scc);
        if (form != Form::test) wave.set_scalar(first.index, first.words, result);
        if (form == Form::test || form == Form::flags_nonzero) scc = result != 0;
    };
}

} // namespace radeon
