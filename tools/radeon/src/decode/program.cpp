#include "decode/program.h"

#include "base/fault.h"
#include "count/timing.h"
#include "decode/disassembler.h"
#include "isa/families.h"

#include <algorithm>

namespace radeon {
namespace {

constexpr u32 s_code_end = 0xbf9f0000;

Action implement(Statement &statement) {
    using Family = Action(Statement &);
    for (Family *family : {control_action, scalar_action, vector_action, wide_action,
                           cross_lane_action, matrix_action, memory_action, shared_action}) {
        if (Action action = family(statement)) return action;
    }
    return {};
}

// One statement, or the two of a dual instruction.
std::vector<Statement> parse(std::string_view line, u32 first_word, const Generation &generation) {
    const std::string_view separator = " :: ";
    const size_t middle = line.find(separator);
    std::vector<Statement> statements{{line.substr(0, middle), first_word, generation}};
    if (middle != std::string_view::npos)
        statements.emplace_back(line.substr(middle + separator.size()), first_word, generation);
    return statements;
}

} // namespace

Program::Program(AddressSpace &memory, u64 address, u32 wave_size, const Generation &generation) {
    const Disassembler disassembler(generation, wave_size);
    std::map<std::string, std::string> unknown; // An example of each name.
    for (u32 offset = 0;;) {
        const u8 *const code = memory.find(address + offset, Disassembler::longest_instruction);
        const u32 word = load_unaligned<u32>(code);
        if (word == s_code_end) break;
        const auto [line, size] = disassembler.read(code);
        if (size == 0) {
            fault("unknown instruction: LLVM cannot decode %08x %08x, at 0x%x", word,
                  load_unaligned<u32>(code + 4), offset);
        }

        std::vector<Statement> parts = parse(line, word, generation);
        Instruction instruction{
            .offset = offset, .size = size, .timing = timing_of(parts, wave_size), .text = line};
        instruction.run = parts.size() == 2 ? dual_action(parts[0], parts[1]) : implement(parts[0]);
        if (!instruction.run || std::ranges::any_of(parts, &Statement::has_modifiers))
            unknown.emplace(parts.front().name + parts.back().name, line);

        indices_.resize(offset / 4, none);
        indices_.push_back(u32(instructions_.size()));
        instructions_.push_back(std::move(instruction));
        code_.append(reinterpret_cast<const char *>(code), size);
        offset += size;
    }
    name_ = text("%08x", u32(std::hash<std::string>{}(code_)));

    std::string examples;
    for (const auto &[name, line] : unknown) examples += "\n    " + line;
    if (!unknown.empty()) throw Fault("unknown instruction in pipeline " + name_ + ":" + examples);
}

bool Program::is_at(AddressSpace &memory, u64 address) const {
    // Word by word, since shorter code may lie at the end of its buffer.
    for (size_t offset = 0; offset < code_.size(); offset += 4)
        if (std::memcmp(memory.find(address + offset, 4), &code_[offset], 4) != 0) return false;
    return load_unaligned<u32>(memory.find(address + code_.size(), 4)) == s_code_end;
}

void Program::reject_jump(u32 offset) {
    fault("jump to 0x%x, where no instruction starts", offset);
}

} // namespace radeon
