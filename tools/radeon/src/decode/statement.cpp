#include "decode/statement.h"

#include <cctype>
#include <cstdlib>

namespace radeon {
namespace {

using Kind = Operand::Kind;

// At spaces and commas, except inside brackets.
std::vector<std::string> split_words(std::string_view line) {
    std::vector<std::string> words(1);
    int depth = 0;
    for (const char c : line) {
        depth += int(c == '(' || c == '[') - int(c == ')' || c == ']');
        if (depth > 0 || (c != ' ' && c != ',')) {
            words.back() += c;
        } else if (!words.back().empty()) {
            words.emplace_back();
        }
    }
    if (words.size() > 1 && words.back().empty()) words.pop_back();
    return words;
}

bool unwrap(std::string &word, std::string_view opening, std::string_view closing) {
    return remove_prefix(word, opening) && remove_suffix(word, closing);
}

bool starts_with_digit(std::string_view word) {
    return !word.empty() && std::isdigit(u8(word[0]));
}

bool parse_number(const std::string &word, Operand &operand) {
    if (!starts_with_digit(std::string_view(word).substr(word.starts_with('-')))) return false;
    if (word.find('.') == std::string::npos) {
        operand.kind = Kind::integer;
        operand.integer = i64(std::strtoull(word.c_str(), nullptr, 0));
    } else {
        // The inline constants. strtod would follow the program's locale.
        static const std::map<std::string, double> magnitudes = {
            {"0.5", 0.5}, {"1.0", 1}, {"2.0", 2}, {"4.0", 4}, {"0.15915494", 0.15915494309189532}};
        const auto found = magnitudes.find(word.substr(word.starts_with('-')));
        if (found == magnitudes.end()) return false;
        operand.kind = Kind::real;
        operand.real = word.starts_with('-') ? -found->second : found->second;
    }
    return true;
}

bool parse_register(std::string word, Operand &operand) {
    static const std::map<std::string, std::pair<u32, u32>> named = {
        {"vcc", {sgpr::vcc, 2}},   {"vcc_lo", {sgpr::vcc, 1}},   {"vcc_hi", {sgpr::vcc + 1, 1}},
        {"exec", {sgpr::exec, 2}}, {"exec_lo", {sgpr::exec, 1}}, {"exec_hi", {sgpr::exec + 1, 1}},
        {"m0", {sgpr::m0, 1}},     {"null", {sgpr::null, 1}},    {"src_scc", {sgpr::scc, 1}}};
    operand.kind = Kind::scalar;
    if (const auto found = named.find(word); found != named.end()) {
        std::tie(operand.index, operand.words) = found->second;
        return true;
    }

    u32 base = 0;
    if (remove_prefix(word, "ttmp")) {
        base = sgpr::ttmp;
    } else if (remove_prefix(word, "v")) {
        operand.kind = Kind::vector;
    } else if (!remove_prefix(word, "s")) {
        return false;
    }
    const bool is_range = remove_prefix(word, "[");
    if (!starts_with_digit(word)) return false;
    char *rest = nullptr;
    const u32 first = u32(std::strtoul(word.c_str(), &rest, 10));
    operand.index = base + first;
    operand.words = is_range ? u32(std::strtoul(rest + 1, nullptr, 10)) - first + 1 : 1;
    operand.is_high_half = word.ends_with(".h");
    return true;
}

std::optional<Operand> parse_operand(std::string word) {
    Operand operand;
    if (word == "off") return operand;
    operand.is_sign_extended = unwrap(word, "sext(", ")");
    operand.is_negated =
        unwrap(word, "neg(", ")") ||
        (word.size() > 1 && !starts_with_digit(&word[1]) && remove_prefix(word, "-"));
    operand.is_absolute = unwrap(word, "|", "|");
    unwrap(word, "lit(", ")");
    if (parse_number(word, operand) || parse_register(word, operand)) return operand;
    return std::nullopt;
}

std::string usual_name(std::string name, const Generation &generation) {
    for (const char *encoding : {"_dpp", "_sdwa", "_e32", "_e64"}) remove_suffix(name, encoding);
    replace_part(name, "v_dual_", "v_");
    for (const Respelling &respelling : generation.respellings)
        replace_part(name, respelling.from, respelling.to);
    return name;
}

} // namespace

Statement::Statement(std::string_view line, u32 first_word, const Generation &generation)
    : generation(generation), immediate(u16(first_word)) {
    const std::vector<std::string> words = split_words(line);
    name = usual_name(words[0], generation);
    for (const std::string &word : std::span(words).subspan(1)) {
        if (const auto operand = parse_operand(word)) {
            operands.push_back(*operand);
        } else {
            const size_t end = word.find_first_of(":(");
            modifiers_[word.substr(0, end)] = end == std::string::npos ? "" : word.substr(end + 1);
        }
    }
}

bool Statement::has(const std::string &key) const {
    return modifiers_.contains(key);
}

std::optional<std::string> Statement::take_text(const std::string &key) {
    auto node = modifiers_.extract(key);
    return node ? std::optional(std::move(node.mapped())) : std::nullopt;
}

bool Statement::take_flag(const std::string &key) {
    return modifiers_.erase(key) != 0;
}

std::optional<i32> Statement::take_number(const std::string &key) {
    const auto value = take_text(key);
    return value ? std::optional(i32(std::strtol(value->c_str(), nullptr, 0))) : std::nullopt;
}

std::vector<u32> Statement::take_list(const std::string &key) {
    std::vector<u32> digits;
    for (const char c : take_text(key).value_or(""))
        if (std::isdigit(u8(c))) digits.push_back(u32(c - '0'));
    return digits;
}

u32 Statement::take_bits(const std::string &key, u32 otherwise) {
    const std::vector<u32> list = take_list(key);
    u32 bits = 0;
    for (size_t i = 0; i < list.size(); i++) bits |= list[i] << i;
    return list.empty() ? otherwise : bits;
}

void Statement::take_all() {
    modifiers_.clear();
}

bool remove_prefix(std::string &name, std::string_view prefix) {
    if (!name.starts_with(prefix)) return false;
    name.erase(0, prefix.size());
    return true;
}

bool remove_suffix(std::string &name, std::string_view suffix) {
    if (!name.ends_with(suffix)) return false;
    name.resize(name.size() - suffix.size());
    return true;
}

bool replace_part(std::string &name, std::string_view part, std::string_view replacement) {
    const size_t at = name.find(part);
    if (at == std::string::npos) return false;
    name.replace(at, part.size(), replacement);
    return true;
}

} // namespace radeon
