// The rules on quantised keys and values.
#include "validation/verdict.h"

namespace vkatest {
namespace {

constexpr uint64_t far_away = uint64_t{1} << 60;

// Heads of 64, with K in q8_0 and V in q4_0.
class Quantised : public testing::Test {
protected:
    void lay_out(uint32_t features = 0) {
        s.problem.features = features;
        s.problem.passes = 0;
        s.problem.head_size = s.problem.v_head_size = 64;
        s.problem.k_type = VKA_TYPE_Q8_0;
        s.problem.v_type = VKA_TYPE_Q4_0;
        s.lay_out();
        s.call.k = vka_tensor_bhsd(far_away, VKA_TYPE_Q8_0, 2, 2, 7, 64);
        s.call.v = vka_tensor_bshd(2 * far_away, VKA_TYPE_Q4_0, 2, 7, 2, 64);
    }

    Sample s;
};

TEST_F(Quantised, ARowIsWholeBlocks) {
    EXPECT_EQ(vka_row_size(VKA_TYPE_Q8_0, 128), 136U);
    EXPECT_EQ(vka_row_size(VKA_TYPE_Q5_1, 32), 24U);
    EXPECT_EQ(vka_row_size(VKA_TYPE_F32, 5), 20U);
    EXPECT_EQ(vka_row_size(VKA_TYPE_Q8_0, 48), 0U);
    EXPECT_EQ(vka_row_size(VKA_TYPE_F16, -1), 0U);
    EXPECT_EQ(vka_row_size(VKA_TYPE_DEFAULT, 32), 0U);
    EXPECT_EQ(vka_type_size(VKA_TYPE_Q8_0), 0U);
    EXPECT_EQ(vka_tensor_bhsd(far_away, VKA_TYPE_Q4_0, 1, 1, 2, 48).size, 0U);

    lay_out();
    EXPECT_TRUE(accepted(validate(s)));
    s.problem.v_head_size = 48;
    EXPECT_TRUE(refused(validate(s), "quantised-head-size",
                        "v_head_size is 48; with a v_type of VKA_TYPE_Q4_0"));
    s.problem.head_size = 100;
    EXPECT_TRUE(refused(validate(s), "quantised-head-size", "problem.head_size is 100"));
}

TEST_F(Quantised, SizesCountBytesAndStridesElements) {
    lay_out();
    EXPECT_EQ(s.call.k.size, 2U * 2 * 7 * 68);
    EXPECT_EQ(s.call.k.token_stride, 64);
    s.call.k.size--;
    EXPECT_TRUE(
        refused(validate(s), "tensor-size", "shape (2, 2, 7, 64) and strides (896, 448, 64, 1)"));
    s.call.v.token_stride = 72;
    EXPECT_TRUE(refused(validate(s), "quantised-stride", "call.v.token_stride is 72"));
}

TEST_F(Quantised, TwoBytesOfAlignmentKeepThePromise) {
    lay_out();
    s.problem.promises = VKA_PROMISE_ALIGNED;
    s.call.k.address += 2;
    EXPECT_TRUE(accepted(validate(s)));
    s.call.k.address++;
    EXPECT_TRUE(refused(validate(s), "address-alignment", "call.k.address"));
}

TEST_F(Quantised, AnOutputMayFollowTheLastBlock) {
    lay_out();
    s.call.o.address = s.call.k.address + s.call.k.size;
    EXPECT_TRUE(accepted(validate(s)));
    s.call.o.address -= 2;
    EXPECT_TRUE(refused(validate(s), "output-overlap", "overlaps call.k"));
}

TEST_F(Quantised, OnlyKeysAndValues) {
    lay_out();
    s.problem.k_new_type = VKA_TYPE_Q8_0;
    EXPECT_TRUE(refused(validate(s), "quantised-tensor", "k_new_type is VKA_TYPE_Q8_0"));
    s.problem.q_type = VKA_TYPE_IQ4_NL;
    EXPECT_TRUE(refused(validate(s), "quantised-tensor", "q_type is VKA_TYPE_IQ4_NL"));
}

TEST_F(Quantised, NoBackwardPass) {
    lay_out();
    s.call.pass = VKA_PASS_BACKWARD;
    EXPECT_TRUE(refused(validate(s), "quantised-backward", "k_type is VKA_TYPE_Q8_0"));
    s.problem.passes = VKA_PASS_BIT(VKA_PASS_BACKWARD);
    s.problem.k_type = VKA_TYPE_F16;
    EXPECT_TRUE(refused(validate(s.problem), "quantised-backward", "v_type is VKA_TYPE_Q4_0"));
}

TEST_F(Quantised, AnAppendWritesTwoFormats) {
    s.call.new_len = 1;
    lay_out(VKA_FEATURE_APPEND | VKA_FEATURE_K_LENGTHS);
    EXPECT_TRUE(accepted(validate(s)));
    s.problem.v_new_type = VKA_TYPE_F32;
    EXPECT_TRUE(refused(validate(s), "tensor-size", "call.v_new.size"));
    s.problem.v_type = VKA_TYPE_Q4_1;
    EXPECT_TRUE(unsupported(validate(s), "quantised-append", "v_type is VKA_TYPE_Q4_1"));
}

} // namespace
} // namespace vkatest
