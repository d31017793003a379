#pragma once

#include "base/gpu.h"

#include <array>
#include <span>

namespace radeon {

using ShaderRegisters = std::array<u32, 1024>;
using Extent = std::array<u32, 3>;

// A dispatch, as its packet and the shader registers describe it.
struct Launch {
    Launch(const Gpu &gpu, const ShaderRegisters &registers, std::span<const u32> packet);

    const Gpu &gpu;
    u64 code_address;
    u32 wave_size, vgprs, float_mode;
    u32 shared_size, scratch_size; // Bytes for a workgroup, and for a lane.
    bool has_common_vgprs;
    bool spans_both_units; // A workgroup may use all four SIMDs of a pair of compute units.
    std::span<const u32> user_data;
    std::array<bool, 3> wants_group_id;
    bool wants_wave_id;
    Extent first_workgroup, groups;
    Extent group_size, last_group_size;

    u64 group_count() const {
        return u64{groups[0]} * groups[1] * groups[2];
    }

    u32 waves_in(const Extent &size) const {
        return (size[0] * size[1] * size[2] + wave_size - 1) / wave_size;
    }
};

} // namespace radeon
