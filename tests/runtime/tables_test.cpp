// Promises that tiles could break, under each GPU's tuning table. A CPU's own table hides such
// faults, since it gives every kernel the same tiles.
#include "fixture.h"
#include "support/harness.h"

extern "C" {
#include "api/context.h"
}

namespace vkatest {
namespace {

vka_status create_context(void *user, const vka_context_desc *desc, vka_context **context,
                          vka_error *error) {
    VKA_TRY(vka_context_create(desc, context, error));
    (*context)->target.architecture = *static_cast<vka__architecture *>(user);
    return VKA_OK;
}

class Tables : public testing::TestWithParam<vka__architecture> {
protected:
    static vka_status create(const vka_runtime_desc *desc, vka_runtime **runtime,
                             vka_error *error) {
        vka__architecture architecture = GetParam();
        const vka__runtime_hooks hooks{.create_context = create_context, .user = &architecture};
        return vka__runtime_create(desc, &hooks, runtime, error);
    }
};

TEST_P(Tables, OneKeySplitGivesTheSameBitsWhateverOtherSequencesHold) {
    const Session session({"table", VKA_PATH_PORTABLE, create});
    Harness harness(session);
    std::optional<Inputs> first;
    // Sequence 0 has one query and 150 keys, beside another of each of these lengths.
    const auto beside = [&](int32_t queries, int32_t keys) {
        const auto keep_sequence = [&](Inputs &in) {
            if (!first) first = in;
            std::copy_n(first->q.row(0, 0, 0), 32, in.q.row(0, 0, 0));
            std::copy_n(first->k.row(0, 0, 0), 150 * 32, in.k.row(0, 0, 0));
            std::copy_n(first->v.row(0, 0, 0), 150 * 32, in.v.row(0, 0, 0));
        };
        const auto result = harness.check({.batch = 2,
                                           .q_heads = 1,
                                           .q_len = queries,
                                           .k_len = keys,
                                           .type = f32,

                                           .q_lengths = {1, queries},
                                           .k_lengths = {150, keys},
                                           .key_splits = 1,
                                           .backward = false,
                                           .edit = keep_sequence});
        if (!result) return std::vector<double>{};
        const std::vector<double> &o = result->outputs.o.values();
        return std::vector(o.begin(), o.begin() + 32);
    };
    const std::vector<double> alone = beside(1, 150);
    EXPECT_EQ(beside(10, 150), alone);
    EXPECT_EQ(beside(100, 400), alone);
}

// Nor do slices, repeats or strides change a bit, in either pass.
TEST_P(Tables, TheSameCallGivesTheSameBits) {
    const Session session({"table", VKA_PATH_PORTABLE, create});
    Harness harness(session);
    Case c = {.q_len = 140,
              .k_len = 270,
              .head_size = 8,
              .type = f32,
              .layout = Layout::bhsd,
              .causal = true,
              .slices = 1,
              .runs = 2};
    const auto whole = harness.check(c);
    c.layout = Layout::gapped;
    c.slices = 7;
    const auto sliced = harness.check(c);
    EXPECT_TRUE(whole && sliced && whole->outputs == sliced->outputs);
}

// The matrix paths' tiles take a CPU driver long to compile. tests/select checks that there too,
// every call gets the very same program.
INSTANTIATE_TEST_SUITE_P(Each, Tables,
                         testing::Values(VKA_ARCH_GENERIC, VKA_ARCH_NVIDIA, VKA_ARCH_RDNA2));

} // namespace
} // namespace vkatest
