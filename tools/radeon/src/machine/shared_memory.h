#pragma once

#include "machine/lanes.h"

#include <vector>

namespace radeon {

enum class Use { read, write, atomic };

// A workgroup's shared memory, which checks every access for races and for unwritten bytes.
//
// Between two barriers the waves run one after another, in order. So it is enough to know, for each
// byte, which wave wrote it since the last barrier and which was the first to read it: of two
// accesses that race, the later one finds the mark of the earlier.
class SharedMemory {
public:
    void start_workgroup(u32 size);
    void pass_barrier();

    u8 *data() {
        return bytes_.data();
    }

    // Checks and marks `Size` bytes at each of the lanes' addresses.
    template <u32 Size> void read(u32 wave, const Lanes &addresses, u32 lanes);
    template <u32 Size> void write(u32 wave, const Lanes &addresses, u32 lanes);

    // The same for one address, byte by byte. It is what reports a fault.
    void use(Use kind, u32 wave, u32 address, u32 size);

private:
    // A writer's mark is one of these, or a wave's number plus one of the last two.
    enum : u8 { unwritten, settled, several_atomics, by_store = 0x40, by_atomic = 0x80 };
    static constexpr u8 unread = 0xff;

    bool are_inside(const Lanes &addresses, u32 lanes, u32 size) const;
    void use_all(Use kind, u32 wave, const Lanes &addresses, u32 lanes, u32 size);

    u32 size_ = 0;
    std::vector<u8> bytes_, writers_, first_readers_;
    bool has_writers_ = false, has_readers_ = false;
};

// The cycles that an access takes on 32 banks of 4 bytes, which serve consecutive lanes together,
// 128 bytes' worth at a time.
struct BankCycles {
    u32 actual = 0, without_conflicts = 0;

    void add(const Lanes &addresses, u32 lanes, u32 size);
};

} // namespace radeon
