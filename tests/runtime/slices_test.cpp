#include "runtime/run/slices.h"

#include <gtest/gtest.h>

namespace {

constexpr double video_call = 117e12;

struct Gpu {
    const char *name;
    uint32_t vendor;
    vka_device_kind kind;
    uint32_t units; // As the library sees them: for Intel, a guess.
    vka_path path;
    double peak; // Operations a second on that path, roughly.
};

TEST(Slices, EndBeforeTheWatchdogAtATenthOfPeak) {
    for (const Gpu &gpu :
         {Gpu{"Raphael", 0x1002, VKA_DEVICE_INTEGRATED, 2, VKA_PATH_PORTABLE, 0.56e12},
          Gpu{"740M", 0x1002, VKA_DEVICE_INTEGRATED, 4, VKA_PATH_MATRIX, 5e12},
          Gpu{"RX 580", 0x1002, VKA_DEVICE_DISCRETE, 36, VKA_PATH_PORTABLE, 6e12},
          Gpu{"RX 7600", 0x1002, VKA_DEVICE_DISCRETE, 32, VKA_PATH_MATRIX, 43e12},
          Gpu{"UHD 620", 0x8086, VKA_DEVICE_INTEGRATED, 32, VKA_PATH_PORTABLE, 0.4e12},
          Gpu{"A310", 0x8086, VKA_DEVICE_DISCRETE, 32, VKA_PATH_PORTABLE, 2.7e12}}) {
        const vka_device_info device = {.kind = gpu.kind, .vendor_id = gpu.vendor};
        const double budget = vka__submit_budget(&device, gpu.units, gpu.path);
        const double seconds = video_call / vka__slices_for_cost(video_call, budget) / gpu.peak;
        EXPECT_LT(10 * seconds, 1.0) << gpu.name;
        EXPECT_GT(seconds, 0.005) << gpu.name << " would spend its time between submits";
    }
}

TEST(Slices, AreAtLeastOneAndNeverOverflow) {
    EXPECT_EQ(vka__slices_for_cost(0, 1e9), 1U);
    EXPECT_EQ(vka__slices_for_cost(1e300, 1e9), 1U << 30);
}

} // namespace
