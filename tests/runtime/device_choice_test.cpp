#include "runtime/device/device_choice.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <cstdio>
#include <string>
#include <vector>

namespace {

using Devices = std::vector<vka__device_candidate>;

vka__device_candidate device(const char *name, vka_device_kind kind, uint64_t gibibytes,
                             bool matrices, bool usable = true) {
    vka__device_candidate made{};
    std::snprintf(made.info.name, sizeof made.info.name, "%s", name);
    std::snprintf(made.info.unusable_reason, sizeof made.info.unusable_reason, "it is too old");
    made.info.kind = kind;
    made.info.memory_size = gibibytes << 30;
    made.info.usable = usable;
    made.has_matrices = matrices;
    return made;
}

// From the most capable to the least.
Devices ranked() {
    return {device("Radeon RX 7900 XTX", VKA_DEVICE_DISCRETE, 24, true),
            device("Radeon RX 7600", VKA_DEVICE_DISCRETE, 8, true),
            device("Radeon RX 6800", VKA_DEVICE_DISCRETE, 16, false),
            device("Radeon 890M", VKA_DEVICE_INTEGRATED, 64, true),
            device("llvmpipe", VKA_DEVICE_CPU, 128, true),
            device("Radeon R9 280", VKA_DEVICE_DISCRETE, 3, false, false)};
}

// The device's name, or the rule and message of the refusal.
std::string choose(const Devices &devices, const char *wanted) {
    size_t chosen = 0;
    vka_error error{};
    if (vka__choose_device(devices.data(), devices.size(), wanted, &chosen, &error) == VKA_OK)
        return devices[chosen].info.name;
    EXPECT_EQ(error.status, VKA_ERROR_NO_DEVICE);
    return std::string(error.rule) + ": " + error.message;
}

TEST(DeviceChoice, TakesTheMostCapableInEveryOrder) {
    const auto by_name = [](const auto &a, const auto &b) {
        return std::string(a.info.name) < b.info.name;
    };
    for (Devices left = ranked(); left.size() > 1; left.erase(left.begin())) {
        Devices listed = left;
        std::ranges::sort(listed, by_name);
        do {
            ASSERT_EQ(choose(listed, nullptr), left.front().info.name);
        } while (std::ranges::next_permutation(listed, by_name).found);
    }
}

TEST(DeviceChoice, TakesAnIndexOrPartOfAName) {
    EXPECT_EQ(choose(ranked(), "4"), "llvmpipe");
    EXPECT_EQ(choose(ranked(), "LLVM"), "llvmpipe");
    EXPECT_EQ(choose(ranked(), "6800"), "Radeon RX 6800");
    EXPECT_EQ(choose(ranked(), "radeon"), "Radeon RX 7900 XTX");
    EXPECT_EQ(choose(ranked(), ""), "Radeon RX 7900 XTX");
}

TEST(DeviceChoice, SaysWhyThereIsNone) {
    EXPECT_TRUE(choose(ranked(), "6").starts_with("device-match"));
    EXPECT_NE(choose(ranked(), "GeForce").find("3: Radeon 890M"), std::string::npos);
    EXPECT_TRUE(
        choose(ranked(), "R9")
            .starts_with("device-unusable: Radeon R9 280 cannot run vkattn: it is too old"));
    EXPECT_NE(choose({}, nullptr).find("Install"), std::string::npos);
}

TEST(DeviceChoice, ListsManyNamesWithoutOverflow) {
    const Devices many(64, device(std::string(255, 'x').c_str(), VKA_DEVICE_DISCRETE, 1, true));
    EXPECT_TRUE(choose(many, "y").starts_with("device-match"));
}

} // namespace
