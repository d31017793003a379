#include "machine/address_space.h"

#include "base/fault.h"

#include <cinttypes>

namespace radeon {

void AddressSpace::map(u64 address, u64 size, u8 *memory, std::shared_ptr<void> owner) {
    address &= address_bits;
    Buffer &buffer = buffers_[address];
    buffer = {{address, size}, std::move(owner)};
    buffer.range.memory = memory;
    recent_ = {};
}

void AddressSpace::unmap(u64 address) {
    buffers_.erase(address & address_bits);
    recent_ = {};
}

u8 *AddressSpace::search(u64 address, u64 size) {
    std::string neighbour;
    if (const auto after = buffers_.upper_bound(address); after != buffers_.begin()) {
        const Range &range = std::prev(after)->second.range;
        const u64 offset = address - range.address;
        if (offset + size <= range.size) {
            recent_ = range;
            return range.memory + offset;
        }
        neighbour = text(", which end %" PRIu64 " bytes past a buffer of %" PRIu64,
                         offset + size - range.size, range.size);
    }
    fault("access outside every buffer: %" PRIu64 " bytes at 0x%" PRIx64 "%s", size, address,
          neighbour.c_str());
}

} // namespace radeon
