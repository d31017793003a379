#pragma once

#include "decode/instruction.h"

#include "base/gpu.h"

namespace radeon {

// A pipeline's machine code, decoded once.
class Program {
public:
    // Faults if any instruction is unknown, and names them all.
    Program(AddressSpace &memory, u64 address, u32 wave_size, const Generation &generation);

    // The driver puts new pipelines where destroyed ones lay.
    bool is_at(AddressSpace &memory, u64 address) const;

    // A hash of the code, the same in every run.
    const std::string &name() const {
        return name_;
    }

    const std::vector<Instruction> &instructions() const {
        return instructions_;
    }

    // The position in `instructions` of the one that starts at a byte.
    u32 index_at(u32 offset) const {
        const u32 index = offset / 4 < indices_.size() ? indices_[offset / 4] : none;
        if (index == none) reject_jump(offset);
        return index;
    }

private:
    static constexpr u32 none = ~0U;

    [[noreturn]] static void reject_jump(u32 offset);

    std::string code_, name_;
    std::vector<Instruction> instructions_;
    std::vector<u32> indices_; // For each word.
};

} // namespace radeon
