// The disassembler's text for one instruction, taken apart.
#pragma once

#include "base/gpu.h"
#include "machine/wave.h"

#include <map>
#include <optional>
#include <string>
#include <vector>

namespace radeon {

struct Operand {
    enum class Kind : u8 { off, vector, scalar, integer, real };

    Kind kind = Kind::off;
    bool is_negated = false, is_absolute = false, is_sign_extended = false, is_high_half = false;
    u32 index = 0, words = 1; // Of registers.
    i64 integer = 0;
    double real = 0;

    bool is_vector() const {
        return kind == Kind::vector;
    }

    // Of any operand but a vector register. A real constant counts as fp32.
    u64 value(const Wave &wave) const {
        if (kind != Kind::scalar) return kind == Kind::real ? as_bits(float(real)) : u64(integer);
        return join(wave.scalars[index], words > 1 ? wave.scalars[index + 1] : 0);
    }

    u64 value(Wave &wave, u32 half, u32 lane) const {
        if (!is_vector()) return value(wave);
        return join(wave.vgpr(half, index)[lane], words > 1 ? wave.vgpr(half, index + 1)[lane] : 0);
    }
};

// Whoever implements an instruction takes the modifiers that it honours. One that is left over
// makes the instruction unknown, so that none is ever ignored by accident.
class Statement {
public:
    Statement(std::string_view line, u32 first_word, const Generation &generation);

    const Generation &generation;
    std::string name; // As on RDNA3, and without the encoding's suffix.
    std::vector<Operand> operands;
    u16 immediate; // The low bits of the instruction, which some print in ways of their own.

    bool has(const std::string &key) const;
    std::optional<std::string> take_text(const std::string &key);
    bool take_flag(const std::string &key);
    std::optional<i32> take_number(const std::string &key);
    std::vector<u32> take_list(const std::string &key);       // key:[3,2,1,0]
    u32 take_bits(const std::string &key, u32 otherwise = 0); // key:[1,1,0] is 3.
    void take_all();

    bool has_modifiers() const {
        return !modifiers_.empty();
    }

private:
    std::map<std::string, std::string> modifiers_;
};

// Remove a part of a name, and say whether it was there.
bool remove_prefix(std::string &name, std::string_view prefix);
bool remove_suffix(std::string &name, std::string_view suffix);
bool replace_part(std::string &name, std::string_view part, std::string_view replacement = "");

} // namespace radeon
