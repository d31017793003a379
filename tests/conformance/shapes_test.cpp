// Lengths, heads, head sizes and strides.
#include "support/suite.h"

#include <gtest/gtest.h>

#include <utility>

namespace vkatest {
namespace {

CONFORMANCE_TEST(full, Lengths, AroundTileEdges) {
    const std::vector<int64_t> lengths = {1,  7,  8,  16,  17,  31,  32, 33,
                                          63, 64, 65, 127, 128, 129, 257};
    for (size_t n = 0; n < lengths.size(); ++n) {
        const int64_t other = lengths[(4 * n + 7) % lengths.size()];
        harness.check({.q_heads = 1, .q_len = lengths[n], .k_len = lengths[n], .seed = n});
        harness.check({.q_heads = 1, .q_len = lengths[n], .k_len = other, .seed = n});
    }
}

CONFORMANCE_TEST(full, Lengths, FarApart) {
    harness.check({.q_heads = 1, .q_len = 1100, .k_len = 3});
    harness.check({.q_heads = 1, .q_len = 70, .k_len = 1500});
}

// The heads of a group are dealt out first, and then the steps.
CONFORMANCE_TEST(full, Lengths, BackwardSplitsManyQueriesOnFewKeys) {
    const Case cases[] = {{.q_heads = 1, .q_len = 2100, .k_len = 20},
                          {.q_heads = 3, .kv_heads = 1, .q_len = 1100, .k_len = 20},
                          {.q_heads = 67, .kv_heads = 1, .q_len = 40, .k_len = 20},
                          {.batch = 2,
                           .q_heads = 2,
                           .kv_heads = 1,
                           .q_len = 1500,
                           .k_len = 9,
                           .q_offsets = {0, 1500, 1507},
                           .k_offsets = {0, 9, 14},
                           .k_total = 16}};
    for (const Case &c : cases) {
        if (const auto result = harness.check(c)) {
            EXPECT_GT(result->backward.key_splits, 1U) << describe(resolve(c));
        }
    }
}

CONFORMANCE_TEST(full, Lengths, Zero) {
    harness.check({.q_len = 0});
    harness.check({.k_len = 0});
    harness.check({.q_len = 1, .k_len = 0});
    harness.check({.k_len = 0, .sinks = true, .d_lse = true});
    harness.check({.q_len = 0, .sinks = true});
    harness.check({.q_len = 0, .k_len = 0});
    harness.check({.batch = 0});
}

CONFORMANCE_TEST(full, Heads, GroupedAndMultiQuery) {
    for (const auto &[q_heads, kv_heads] : {std::pair{6, 2}, {5, 1}, {8, 4}, {3, 3}})
        for (const int64_t q_len : {5, 67})
            harness.check({.batch = 2,
                           .q_heads = q_heads,
                           .kv_heads = kv_heads,
                           .q_len = q_len,
                           .k_len = 70});
    harness.check({.q_heads = 71, .kv_heads = 1, .q_len = 1});
}

// Enough rows for the prefill kernel, and few enough for the decode kernel.
void check_head_size(Harness &harness, int64_t head_size, int64_t v_head_size) {
    harness.check({.q_heads = 1,
                   .q_len = 70,
                   .k_len = 75,
                   .head_size = head_size,
                   .v_head_size = v_head_size,
                   .backward = head_size < 512 || harness.runs_gpu_tier()});
    harness.check({.kv_heads = 1,
                   .q_len = 3,
                   .k_len = 75,
                   .head_size = head_size,
                   .v_head_size = v_head_size,
                   .backward = false});
}

CONFORMANCE_TEST(gpu, HeadSize, One) {
    check_head_size(harness, 1, 1);
}

CONFORMANCE_TEST(full, HeadSize, NotWholeMatrices) {
    check_head_size(harness, 40, 24);
}

CONFORMANCE_TEST(full, HeadSize, Of512) {
    check_head_size(harness, 512, 512);
}

CONFORMANCE_TEST(gpu, HeadSize, Largest) {
    check_head_size(harness, VKA_MAX_HEAD_SIZE, VKA_MAX_HEAD_SIZE);
}

CONFORMANCE_TEST(gpu, HeadSize, SmallKeysWithLargeOddValues) {
    check_head_size(harness, 3, 301);
}

CONFORMANCE_TEST(full, Strides, EachTensorHasItsOwn) {
    for (const Layout layout : {Layout::bhsd, Layout::bshd, Layout::gapped, Layout::unaligned})
        for (const uint64_t seed : {1U, 2U, 3U})
            harness.check({.batch = 2,
                           .q_heads = 4,
                           .kv_heads = 2,
                           .q_len = seed == 3 ? 4 : 35,
                           .k_len = 66,
                           .layout = layout,
                           .d_lse = true,
                           .seed = seed});
}

CONFORMANCE_TEST(full, Strides, OnlyVIsUnaligned) {
    harness.check({.v_layout = Layout::unaligned});
}

CONFORMANCE_TEST(full, Strides, KeysBroadcastOverTheBatch) {
    harness.check({.batch = 3, .shared_kv = true});
}

CONFORMANCE_TEST(full, Strides, VIsAViewIntoK) {
    harness.check({.head_size = 40, .v_head_size = 24, .v_in_k = true});
}

CONFORMANCE_TEST(full, Outputs, EachOptionalOneMayBeAbsent) {
    for (const int64_t q_len : {2, 83}) {
        for (const uint32_t key_splits : {1U, 2U}) {
            harness.check(
                {.q_len = q_len, .key_splits = key_splits, .lse = false, .backward = false});
            harness.check({.q_len = q_len, .key_splits = key_splits, .residue = false});
        }
    }
    harness.check({.d_q = false});
    harness.check({.d_kv = false});
    harness.check({.sinks = true, .d_q = false, .d_kv = false});
}

CONFORMANCE_TEST(full, HostArrays, GiveTheSameResults) {
    harness.check({.batch = 2,
                   .q_heads = 4,
                   .kv_heads = 2,
                   .sinks = true,
                   .host_arrays = true,
                   .d_lse = true});
    harness.check({.batch = 2, .layout = Layout::unaligned, .host_arrays = true});
    harness.check({.batch = 2,
                   .q_len = 2,
                   .k_len = 64,
                   .causal = true,
                   .k_lengths = {40, 15},
                   .page_size = 16,
                   .new_len = 2,
                   .rotary_size = 16,
                   .host_arrays = true});
}

} // namespace
} // namespace vkatest
