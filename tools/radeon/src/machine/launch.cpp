#include "machine/launch.h"

#include "base/fault.h"

namespace radeon {
namespace {

// COMPUTE_*, in words from the first shader register.
enum Register : u32 {
    start_x = 0x204,
    num_thread_x = 0x207,
    pgm_lo = 0x20c,
    pgm_hi = 0x20d,
    pgm_rsrc1 = 0x212,
    pgm_rsrc2 = 0x213,
    tmpring_size = 0x218,
    pgm_rsrc3 = 0x228,
    user_data_0 = 0x240
};

enum Initiator : u32 {
    partial_groups = 1 << 1,
    starts_at_zero = 1 << 2,
    counts_threads = 1 << 5,
    wave32 = 1 << 15
};

} // namespace

Launch::Launch(const Gpu &gpu, const ShaderRegisters &registers, std::span<const u32> packet)
    : gpu(gpu), code_address(join(registers[pgm_lo], registers[pgm_hi] & 0xff) << 8) {
    const u32 initiator = packet[3], rsrc1 = registers[pgm_rsrc1], rsrc2 = registers[pgm_rsrc2];
    if (initiator & counts_threads) fault("unknown packet: a dispatch that counts threads");
    wave_size = initiator & wave32 ? 32 : 64;
    vgprs = (field(rsrc1, 0, 6) + 1) * (256 / wave_size);
    float_mode = field(rsrc1, 12, 8);
    spans_both_units = field(rsrc1, 29, 1);
    has_common_vgprs = wave_size == 64 && field(registers[pgm_rsrc3], 0, 4) != 0;
    user_data = std::span(registers).subspan(user_data_0, field(rsrc2, 1, 5));
    wants_wave_id = field(rsrc2, 10, 1);
    shared_size = field(rsrc2, 15, 9) * 512;
    const u32 wave_scratch =
        field(registers[tmpring_size], 12, 18) * gpu.generation.scratch_granule;
    scratch_size = field(rsrc2, 0, 1) ? wave_scratch / wave_size : 0;

    for (u32 axis = 0; axis < 3; axis++) {
        wants_group_id[axis] = field(rsrc2, 7 + axis, 1);
        first_workgroup[axis] = initiator & starts_at_zero ? 0 : registers[start_x + axis];
        groups[axis] = packet[axis] - first_workgroup[axis];
        const u32 threads = registers[num_thread_x + axis], partial = threads >> 16;
        group_size[axis] = field(threads, 0, 13);
        last_group_size[axis] =
            (initiator & partial_groups) && partial ? partial : group_size[axis];
    }
}

} // namespace radeon
