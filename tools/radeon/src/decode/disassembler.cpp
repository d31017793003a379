#include "decode/disassembler.h"

#include "base/fault.h"
#include "base/settings.h"

#include <array>
#include <dlfcn.h>

namespace radeon {
namespace {

// LLVM is loaded privately and late. The driver brings another version, and most processes that
// the simulator is preloaded into never use the GPU.
template <class Function> Function *llvm(const char *name) {
    static void *const library = dlopen(settings().disassembler.c_str(), RTLD_LAZY | RTLD_LOCAL);
    void *const symbol = library ? dlsym(library, name) : nullptr;
    if (!symbol) fault("cannot load LLVM's disassembler: %s", dlerror());
    return reinterpret_cast<Function *>(symbol);
}

} // namespace

Disassembler::Disassembler(const Generation &generation, u32 wave_size) {
    llvm<void()>("LLVMInitializeAMDGPUTargetInfo")();
    llvm<void()>("LLVMInitializeAMDGPUTargetMC")();
    llvm<void()>("LLVMInitializeAMDGPUDisassembler")();
    using Create = void *(const char *, const char *, const char *, void *, int, void *, void *);
    const std::string features = text("+wavefrontsize%u,%s", wave_size, generation.llvm_features);
    void *const context = llvm<Create>("LLVMCreateDisasmCPUFeatures")(
        "amdgcn-mesa-mesa3d", generation.llvm_cpu, features.c_str(), nullptr, 0, nullptr, nullptr);
    if (!context) fault("LLVM cannot disassemble for %s", generation.llvm_cpu);
    context_ = {context, llvm<void(void *)>("LLVMDisasmDispose")};
}

Disassembler::Line Disassembler::ask_llvm(const u8 *code) const {
    static auto *const disassemble =
        llvm<size_t(void *, const u8 *, u64, u64, char *, size_t)>("LLVMDisasmInstruction");
    char line[512] = "";
    const size_t size =
        disassemble(context_.get(), code, longest_instruction, 0, line, sizeof line);
    return {line + std::strspn(line, " \t"), u32(size)};
}

// RADV lets a scalar load's registers run on into vcc, for which LLVM has no name. Such a load is
// read as one into the first registers, and then given its own numbers.
Disassembler::Line Disassembler::read(const u8 *code) const {
    constexpr u32 scalar_memory = 0x3d, target_shift = 6, target_mask = 0x7f;
    Line line = ask_llvm(code);
    const u32 word = load_unaligned<u32>(code);
    if (line.size != 0 || word >> 26 != scalar_memory) return line;

    std::array<u32, longest_instruction / 4> words{word & ~(target_mask << target_shift),
                                                   load_unaligned<u32>(code + 4)};
    line = ask_llvm(reinterpret_cast<const u8 *>(words.data()));
    const size_t begin = line.text.find(" s[0:");
    if (begin == std::string::npos) return {};
    const u32 first = word >> target_shift & target_mask;
    const u32 last = first + u32(std::stoul(line.text.substr(begin + 5)));
    line.text.replace(begin, line.text.find(']') - begin, text(" s[%u:%u", first, last));
    return line;
}

} // namespace radeon
