#include "job_memory.h"

#include <array>

namespace vkatest::tile {
namespace {

constexpr size_t capacity = 1 << 20, alignment = 16;
constexpr uint8_t nan_byte = 0xff;

uint64_t address_in(const vka__view &matrix, uint32_t row, uint32_t column) {
    return matrix.address + row * matrix.token_stride +
           column * uint64_t(element_size(vka_type(matrix.type)));
}

} // namespace

Memory::Memory(const Rig &rig) : rig_(rig), buffer_(rig.session().make_buffer(capacity)) {}

uint8_t *Memory::at(uint64_t address) {
    return &bytes_.at(address - vka_buffer_address(buffer_.get()));
}

uint64_t Memory::reserve(size_t size) {
    const size_t start = bytes_.size() + alignment;
    bytes_.resize(start + (size / alignment + 2) * alignment, nan_byte);
    return vka_buffer_address(buffer_.get()) + start;
}

vka__view Memory::matrix(vka_type type, uint32_t rows, uint32_t columns, bool aligned) {
    const auto size = uint64_t(element_size(type));
    const uint64_t stride = (columns + (aligned ? VKA_CHUNK : 1)) * size;
    return {.address = reserve(rows * stride) + (aligned ? 0 : size),
            .token_stride = stride,
            .type = type,
            .alignment = aligned ? VKA_ALIGNED_TO_CHUNKS : VKA_ALIGNED_TO_ELEMENTS};
}

void Memory::set(const vka__view &matrix, uint32_t row, uint32_t column, double value) {
    store_element(vka_type(matrix.type), value, at(address_in(matrix, row, column)));
}

void Memory::run_at(uint64_t job) {
    before_ = bytes_;
    require(vka_buffer_write, buffer_.get(), 0U, bytes_.data(), bytes_.size());
    rig_.dispatch(job);
    require(vka_buffer_read, buffer_.get(), 0U, bytes_.data(), bytes_.size());
}

void Memory::take(uint64_t address, void *value, size_t size) {
    std::memcpy(value, at(address), size);
    std::memset(at(address), nan_byte, size);
}

double Memory::take(const vka__view &matrix, uint32_t row, uint32_t column) {
    const auto type = vka_type(matrix.type);
    std::array<uint8_t, sizeof(float)> bytes{};
    take(address_in(matrix, row, column), bytes.data(), size_t(element_size(type)));
    return load_element(type, bytes.data());
}

} // namespace vkatest::tile
