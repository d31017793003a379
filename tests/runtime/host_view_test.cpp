extern "C" {
#include "runtime/memory/host_view.h"
}

#include <gtest/gtest.h>

#include <algorithm>
#include <numeric>
#include <random>
#include <vector>

namespace {

// The index of each element, in the order of the axes.
std::vector<size_t> indices_of(const vka__operand &operand) {
    std::vector<size_t> indices{0};
    for (int axis = 0; axis < VKA_AXIS_COUNT; axis++) {
        std::vector<size_t> longer;
        for (const size_t start : indices)
            for (int64_t i = 0; i < operand.shape[axis]; i++)
                longer.push_back(start + static_cast<size_t>(i * operand.strides[axis]));
        indices = longer;
    }
    return indices;
}

// With strides that broadcast, overlap, nest or leave gaps.
vka__operand draw_operand(std::mt19937 &random) {
    vka__operand operand{};
    operand.element_size = sizeof(uint16_t);
    for (int axis = 0; axis < VKA_AXIS_COUNT; axis++) {
        operand.shape[axis] = 1 + static_cast<int64_t>(random() % 4);
        const auto stride = static_cast<int64_t>(random() % 5 << random() % 6);
        operand.strides[axis] = operand.shape[axis] == 1 ? 0 : stride;
    }
    operand.strides[VKA_AXIS_COLUMN] = 1;
    operand.span = (indices_of(operand).back() + 1) * sizeof(uint16_t);
    return operand;
}

TEST(HostView, CarriesEveryElementBothWaysInAnyChunks) {
    std::mt19937 random(1); // NOLINT(bugprone-random-generator-seed)
    for (int round = 0; round < 3000; round++) {
        SCOPED_TRACE(round);
        vka__operand operand = draw_operand(random);
        const std::vector<size_t> on_host = indices_of(operand);
        std::vector<uint16_t> host(on_host.back() + 1);
        std::iota(host.begin(), host.end(), 1);
        operand.address = reinterpret_cast<uintptr_t>(host.data());

        const vka__host_view view = vka__host_view_of_operand(&operand);
        ASSERT_LE(operand.size, std::min(host.size(), on_host.size()) * sizeof(uint16_t));
        std::vector<uint16_t> packed(operand.size / sizeof(uint16_t));
        char *bytes = reinterpret_cast<char *>(packed.data());
        const uint64_t chunk = 1 + random() % 40;
        for (uint64_t at = 0; at < operand.size; at += chunk)
            vka__host_view_pack(&view, at, std::min(chunk, operand.size - at), bytes + at);
        const std::vector<size_t> on_device = indices_of(operand);
        for (size_t i = 0; i < on_host.size(); i++)
            ASSERT_EQ(packed.at(on_device[i]), on_host[i] + 1);

        // Only an operand that does not overlap itself can be an output.
        std::vector<uint16_t> expected(host.size());
        for (const size_t index : on_host) expected[index] = host[index];
        if (std::ranges::count(expected, 0) + on_host.size() != host.size()) continue;
        std::ranges::fill(host, 0);
        for (uint64_t at = 0; at < operand.size; at += chunk)
            vka__host_view_unpack(&view, at, std::min(chunk, operand.size - at), bytes + at);
        ASSERT_EQ(host, expected);
    }
}

} // namespace
