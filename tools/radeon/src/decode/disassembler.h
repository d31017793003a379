#pragma once

#include "base/gpu.h"

#include <memory>
#include <string>

namespace radeon {

// LLVM's disassembler for one generation and wave size.
class Disassembler {
public:
    static constexpr u32 longest_instruction = 12;

    struct Line {
        std::string text;
        u32 size; // In bytes. 0: these are no instruction.
    };

    Disassembler(const Generation &generation, u32 wave_size);

    Line read(const u8 *code) const;

private:
    Line ask_llvm(const u8 *code) const;

    std::shared_ptr<void> context_;
};

} // namespace radeon
