// One dispatch's memory. Whatever holds no input is NaN, so that a stray read shows in the results.
#pragma once

#include "rig.h"

#include <cstring>
#include <span>

namespace vkatest::tile {

class Memory {
public:
    explicit Memory(const Rig &rig);

    // Room for a matrix, with a gap after each row.
    vka__view matrix(vka_type type, uint32_t rows, uint32_t columns, bool aligned = true);
    void set(const vka__view &matrix, uint32_t row, uint32_t column, double value);

    uint64_t reserve(size_t size);
    template <class T> uint64_t put(std::span<const T> values) {
        const uint64_t address = reserve(values.size_bytes());
        std::memcpy(at(address), values.data(), values.size_bytes());
        return address;
    }

    template <class Job> void run(const Job &job) {
        run_at(put(std::span(&job, 1)));
    }

    // These read results, and leave what was there before the run.
    double take(const vka__view &matrix, uint32_t row, uint32_t column);
    void take(uint64_t address, void *value, size_t size);

    // Whether the run wrote anything that has not been taken.
    [[nodiscard]] bool has_stray_writes() const {
        return bytes_ != before_;
    }

private:
    uint8_t *at(uint64_t address);
    void run_at(uint64_t job);

    const Rig &rig_;
    Buffer buffer_;
    std::vector<uint8_t> bytes_, before_;
};

} // namespace vkatest::tile
