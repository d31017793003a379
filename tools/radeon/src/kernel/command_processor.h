#pragma once

#include "machine/device.h"

namespace radeon {

// Executes the PM4 packets that the driver submits.
class CommandProcessor {
public:
    explicit CommandProcessor(Device &device) : device_(device) {}

    void execute(u64 address, u32 words);

private:
    using Body = std::span<const u32>;

    void execute_packet(u32 opcode, Body body);
    void set_register(u32 offset, u32 value);
    void store(u64 address, u64 value, u32 size);
    void dma_data(Body body);
    void copy_data(Body body);
    void release_memory(Body body);

    Device &device_;
    ShaderRegisters registers_{};
};

} // namespace radeon
