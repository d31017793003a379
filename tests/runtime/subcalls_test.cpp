extern "C" {
#include "runtime/host/subcalls.h"
}

#include <gtest/gtest.h>

#include <vector>

namespace {

constexpr uint64_t base = 1 << 20;

// Q has one fp32 for each sequence and head, so a subcall's addresses tell which it has.
void expect_every_cut_to_cover(int64_t batch, int64_t kv_heads, int64_t group) {
    const int64_t heads = kv_heads * group;
    const vka_problem problem = {.q_type = VKA_TYPE_F32,
                                 .k_type = VKA_TYPE_F32,
                                 .q_heads = heads,
                                 .kv_heads = kv_heads,
                                 .head_size = 1};
    const vka_call call = {.batch = batch,
                           .q_len = 1,
                           .k_len = 1,
                           .q = vka_tensor_bhsd(base, VKA_TYPE_F32, batch, heads, 1, 1),
                           .k = vka_tensor_bhsd(base, VKA_TYPE_F32, batch, kv_heads, 1, 1)};
    vka__cut cut = {batch, heads};
    do {
        std::vector<int> visits(batch * heads);
        for (uint64_t index = 0; index < vka__subcall_count(&problem, &call, cut); index++) {
            vka__subcall subcall;
            vka__subcall_make(&problem, &call, cut, index, &subcall);
            ASSERT_LE(subcall.call.batch, cut.batch);
            ASSERT_LE(subcall.problem.q_heads, cut.heads);
            ASSERT_EQ(subcall.problem.q_heads % subcall.problem.kv_heads, 0);
            const auto first_q = static_cast<int64_t>(subcall.call.q.address - base) / 4;
            const auto first_k = static_cast<int64_t>(subcall.call.k.address - base) / 4;
            ASSERT_EQ(subcall.call.dropout_first_batch * heads + subcall.call.dropout_first_head,
                      first_q);
            for (int64_t b = 0; b < subcall.call.batch; b++) {
                for (int64_t h = 0; h < subcall.problem.q_heads; h++) {
                    const int64_t q = first_q + b * heads + h;
                    const int64_t kv_head =
                        h / (subcall.problem.q_heads / subcall.problem.kv_heads);
                    ASSERT_EQ(first_k + b * kv_heads + kv_head, q / group);
                    visits.at(q)++;
                }
            }
        }
        ASSERT_EQ(visits, std::vector<int>(visits.size(), 1));
    } while (vka__cut_finer(&problem, &call, &cut));
    EXPECT_EQ(cut.batch * cut.heads, 1);
}

TEST(Subcalls, HoldEachHeadOnceAndWithItsOwnKeys) {
    for (int64_t batch = 1; batch <= 5; batch++)
        for (int64_t kv_heads = 1; kv_heads <= 7; kv_heads++)
            for (int64_t group = 1; group <= 7; group++)
                expect_every_cut_to_cover(batch, kv_heads, group);
}

} // namespace
