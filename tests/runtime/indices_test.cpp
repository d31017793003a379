// vka_run_host can read a call's lengths and indices, so it names what a device would clamp.
#include "fixture.h"

#include <cstring>
#include <list>

namespace vkatest {
namespace {

// Two sequences with 3 queries and 32 slots each, in tensors that have room for any form.
class Indices : public testing::Test {
protected:
    vka_tensor tensor(int64_t batch, int64_t tokens) {
        std::vector<float> &values = floats.emplace_back(batch * tokens * 8, 1.0F);
        return vka_tensor_bhsd(reinterpret_cast<uintptr_t>(values.data()), VKA_TYPE_F32, batch, 1,
                               tokens, 8);
    }

    vka_array array(std::vector<int32_t> values) {
        const std::vector<int32_t> &kept = integers.emplace_back(std::move(values));
        return {reinterpret_cast<uintptr_t>(kept.data()), kept.size() * sizeof(int32_t)};
    }

    void append() {
        problem.features |= VKA_FEATURE_APPEND | VKA_FEATURE_K_LENGTHS;
        call.new_len = 3;
        call.k_new = call.v_new = tensor(2, 3);
    }

    // "ok", or the rule and the start of the message.
    std::string verdict(const vka_run_desc *desc = nullptr) {
        vka_error error{};
        if (vka_run_host(shared_session().runtime(), &problem, &call, desc, &error) == VKA_OK)
            return "ok";
        const std::string message = error.message;
        return std::string(error.rule) + " " + message.substr(0, message.find(' '));
    }

    std::list<std::vector<float>> floats;
    std::list<std::vector<int32_t>> integers;
    vka_problem problem{
        .struct_size = sizeof problem, .q_type = VKA_TYPE_F32, .q_heads = 1, .head_size = 8};
    vka_call call{.struct_size = sizeof call,
                  .batch = 2,
                  .q_len = 3,
                  .k_len = 32,
                  .q = tensor(2, 6),
                  .k = tensor(4, 64),
                  .v = tensor(4, 64),
                  .o = tensor(2, 6)};
};

TEST_F(Indices, OffsetsRiseWithinTheTotalAndTheLongest) {
    problem.features = VKA_FEATURE_PACKED_Q | VKA_FEATURE_PACKED_K;
    call.q_total = 6;
    call.k_total = 64;
    const auto with = [&](std::vector<int32_t> queries, std::vector<int32_t> keys) {
        call.q_offsets = array(std::move(queries));
        call.k_offsets = array(std::move(keys));
        return verdict();
    };
    EXPECT_EQ(with({0, 3, 6}, {0, 32, 64}), "ok");
    EXPECT_EQ(with({1, 1, 4}, {5, 20, 20}), "ok");
    EXPECT_EQ(with({0, 3, 6}, {14, 6, 4}), "offsets-range call.k_offsets[1]");
    EXPECT_EQ(with({0, 3, 6}, {0, 20, 53}), "offsets-range call.k_offsets[2]");
    EXPECT_EQ(with({0, 4, 6}, {0, 32, 64}), "offsets-range call.q_offsets[1]");
    EXPECT_EQ(with({-1, 2, 5}, {0, 32, 64}), "offsets-range call.q_offsets[0]");
    EXPECT_EQ(with({3, 5, 7}, {0, 32, 64}), "offsets-range call.q_offsets[2]");

    problem.features |= VKA_FEATURE_K_LENGTHS;
    call.k_lengths = array({20, 32});
    EXPECT_EQ(with({0, 3, 6}, {0, 20, 64}), "ok");
    EXPECT_EQ(with({0, 3, 6}, {0, 19, 64}), "lengths-range call.k_lengths[0]");
}

TEST_F(Indices, LengthsAndStartsLieWithinTheSequence) {
    problem.features = VKA_FEATURE_Q_LENGTHS | VKA_FEATURE_K_LENGTHS | VKA_FEATURE_K_STARTS;
    const auto with = [&](int32_t queries, int32_t keys, int32_t start) {
        call.q_lengths = array({0, queries});
        call.k_lengths = array({0, keys});
        call.k_starts = array({0, start});
        return verdict();
    };
    EXPECT_EQ(with(3, 32, 32), "ok");
    EXPECT_EQ(with(4, 32, 0), "lengths-range call.q_lengths[1]");
    EXPECT_EQ(with(3, -1, 0), "lengths-range call.k_lengths[1]");
    EXPECT_EQ(with(3, 20, 21), "lengths-range call.k_starts[1]");
    EXPECT_EQ(with(3, 33, 0), "lengths-range call.k_lengths[1]");
    const vka_run_desc as_on_a_device{.struct_size = sizeof as_on_a_device, .clamp_indices = 1};
    EXPECT_EQ(verdict(&as_on_a_device), "ok");
}

TEST_F(Indices, AnAppendHasRoomAnEntryAndItsAngles) {
    append();
    problem.features |= VKA_FEATURE_CACHE_INDEX;
    call.cache_entries = 4;
    const auto with = [&](std::vector<int32_t> lengths, std::vector<int32_t> entries) {
        call.k_lengths = array(std::move(lengths));
        call.cache_index = array(std::move(entries));
        return verdict();
    };
    EXPECT_EQ(with({29, 29}, {3, 0}), "ok");
    EXPECT_EQ(with({4, 7}, {1, 1}), "ok");
    EXPECT_EQ(with({4, 6}, {1, 1}), "append-collision call.cache_index");
    EXPECT_EQ(with({29, 30}, {3, 0}), "lengths-range call.k_lengths[1]");
    EXPECT_EQ(with({0, 0}, {4, 0}), "index-range call.cache_index[0]");

    problem.rotary_size = 2;
    call.rotary_positions = 10;
    call.rotary_cos = call.rotary_sin = array(std::vector<int32_t>(10));
    EXPECT_EQ(with({7, 0}, {1, 0}), "ok");
    EXPECT_EQ(with({8, 0}, {1, 0}), "lengths-range call.k_lengths[0]");
}

TEST_F(Indices, OnlyThePagesInUseMustExist) {
    append();
    problem.page_size = 16;
    call.cache_entries = 4;
    call.page_table_stride = 2;
    const auto with = [&](std::vector<int32_t> lengths, std::vector<int32_t> pages) {
        call.k_lengths = array(std::move(lengths));
        call.page_table = array(std::move(pages));
        return verdict();
    };
    EXPECT_EQ(with({13, 20}, {3, -1, 0, 1}), "ok");
    EXPECT_EQ(with({14, 20}, {3, -1, 0, 1}), "index-range call.page_table[1]");
    EXPECT_EQ(with({13, 20}, {3, -1, 4, 1}), "index-range call.page_table[2]");
    EXPECT_EQ(with({5, 20}, {1, -1, 0, 1}), "append-collision call.page_table");
}

} // namespace
} // namespace vkatest
