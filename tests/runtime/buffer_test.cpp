#include "fixture.h"

#include <numeric>

namespace vkatest {
namespace {

TEST(Buffer, KeepsBytesThatTakeSeveralTripsThroughStaging) {
    std::vector<uint32_t> sent((27 << 20) / sizeof(uint32_t));
    std::iota(sent.begin(), sent.end(), 0);
    const uint64_t size = sent.size() * sizeof(uint32_t);
    const Buffer buffer = shared_session().make_buffer(size + 3);
    EXPECT_EQ(vka_buffer_address(buffer.get()) % 16, 0U);

    std::vector<uint32_t> received(sent.size());
    require(vka_buffer_write, buffer.get(), 3U, sent.data(), size);
    require(vka_buffer_read, buffer.get(), 3U, received.data(), size);
    EXPECT_TRUE(received == sent);
}

TEST(Buffer, RefusesRangesOutsideIt) {
    const Buffer buffer = shared_session().make_buffer(10);
    char bytes[16] = {};
    EXPECT_EQ(rule_of(vka_buffer_write, buffer.get(), 1U, bytes, 10U), "buffer-range");
    EXPECT_EQ(rule_of(vka_buffer_read, buffer.get(), UINT64_MAX, bytes, 2U), "buffer-range");
    EXPECT_EQ(rule_of(vka_buffer_read, buffer.get(), 2U, bytes, UINT64_MAX), "buffer-range");
    EXPECT_EQ(rule_of(vka_buffer_write, buffer.get(), 0U, nullptr, 1U), "null-argument");
    EXPECT_EQ(rule_of(vka_buffer_read, buffer.get(), 10U, nullptr, 0U), "ok");
}

TEST(Buffer, MayBeEmptyButNotPastTheCap) {
    EXPECT_NE(vka_buffer_address(shared_session().make_buffer(0).get()), 0U);
    vka_runtime *runtime = shared_session().runtime();
    const uint64_t cap = shared_session().device().max_buffer_size;
    vka_buffer *buffer = nullptr;
    EXPECT_EQ(rule_of(vka_buffer_create, runtime, cap + 1, 0U, &buffer), "buffer-size");
    EXPECT_EQ(rule_of(vka_buffer_create, runtime, 1U, 2U, &buffer), "flag-unknown");
    EXPECT_EQ(buffer, nullptr);
}

} // namespace
} // namespace vkatest
