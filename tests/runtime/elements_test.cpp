#include "base/elements.h"

#include <gtest/gtest.h>

#include <cmath>

namespace {

float widen(vka_type type, uint32_t bits) {
    const auto narrow = static_cast<uint16_t>(bits);
    return vka__load_element(&narrow, type, 0);
}

uint32_t narrow(vka_type type, float value) {
    uint16_t bits = 0;
    vka__store_element(&bits, type, 0, value);
    return bits;
}

TEST(Elements, ReadKnownValues) {
    EXPECT_EQ(widen(VKA_TYPE_F16, 0x0001), 0x1p-24F);
    EXPECT_EQ(widen(VKA_TYPE_F16, 0x0400), 0x1p-14F);
    EXPECT_EQ(widen(VKA_TYPE_F16, 0xC100), -2.5F);
    EXPECT_EQ(widen(VKA_TYPE_F16, 0x7BFF), 65504.0F);
    EXPECT_EQ(widen(VKA_TYPE_F16, 0xFC00), -INFINITY);
    EXPECT_EQ(widen(VKA_TYPE_BF16, 0xC020), -2.5F);
}

TEST(Elements, RoundEveryValueToNearestEven) {
    for (const vka_type type : {VKA_TYPE_F16, VKA_TYPE_BF16}) {
        const uint32_t infinity = narrow(type, INFINITY);
        for (uint32_t bits = 0; bits < infinity; bits++) {
            const float value = widen(type, bits);
            const bool last = bits + 1 == infinity;
            const float gap = last ? value - widen(type, bits - 1) : widen(type, bits + 1) - value;
            const float middle = value + gap / 2;
            ASSERT_EQ(narrow(type, value), bits);
            ASSERT_EQ(narrow(type, -value), bits | 0x8000);
            ASSERT_EQ(narrow(type, std::nextafter(middle, 0.0F)), bits);
            ASSERT_EQ(narrow(type, middle), bits + bits % 2);
            ASSERT_EQ(narrow(type, std::nextafter(middle, INFINITY)), bits + 1);
        }
        EXPECT_TRUE(std::isnan(widen(type, narrow(type, NAN))));
    }
}

} // namespace
