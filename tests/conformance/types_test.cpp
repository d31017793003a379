// Element types, and the ranges of values that each allows.
#include "support/reference.h"
#include "support/suite.h"

#include <algorithm>
#include <cmath>

namespace vkatest {
namespace {

CONFORMANCE_TEST(full, Types, Bf16) {
    harness.on_both_bf16_routes([&] {
        harness.check({.batch = 2, .kv_heads = 1, .type = bf16, .d_lse = true});
        harness.check({.q_len = 3, .k_len = 300, .type = bf16});
        harness.check({.k_len = 300, .type = bf16, .sinks = true, .key_splits = 3});
    });
}

CONFORMANCE_TEST(full, Types, F32) {
    harness.check({.batch = 2, .kv_heads = 1, .type = f32, .d_lse = true});
    harness.check({.q_len = 3, .k_len = 300, .type = f32});
}

CONFORMANCE_TEST(gpu, Types, UnalignedF32) {
    harness.check({.head_size = 5, .type = f32, .layout = Layout::unaligned});
}

CONFORMANCE_TEST(gpu, Types, F32OutputsOfF16Inputs) {
    harness.check({.types = {.o = f32, .d_q = f32, .d_k = f32, .d_v = f32}});
    harness.check({.q_len = 2, .k_len = 300, .types = {.o = f32}, .backward = false});
}

CONFORMANCE_TEST(gpu, Types, EachTensorHasItsOwn) {
    harness.on_both_bf16_routes([&] {
        harness.check(
            {.types = {
                 .k = bf16, .v = f16, .o = bf16, .d_o = f32, .d_q = bf16, .d_k = f16, .d_v = f32}});
    });
    harness.check({.q_len = 2, .type = f32, .types = {.k = f16, .v = bf16}, .backward = false});
}

// Dense rows of these sizes are aligned to 8 and 4 bytes, and end within a chunk.
CONFORMANCE_TEST(full, Types, RowsOfWholeWords) {
    harness.check({.head_size = 20, .v_head_size = 14, .layout = Layout::bhsd});
}

CONFORMANCE_TEST(gpu, Types, RowsOfWholeWordsInEachType) {
    for (const vka_type type : {f16, bf16, f32})
        for (const int64_t q_len : {2, 150}) {
            Case c = {
                .q_len = q_len, .k_len = 300, .head_size = 100, .v_head_size = 50, .type = type};
            c.layout = Layout::bshd;
            harness.check(c);
            c.v_layout = Layout::unaligned;
            harness.check(c);
        }
    harness.check({.q_len = 3,
                   .k_len = 320,
                   .head_size = 100,
                   .layout = Layout::bhsd,
                   .k_lengths = {300},
                   .page_size = 16,
                   .new_len = 3,
                   .rotary_size = 50});
}

// As ggml calls it. Only Q is scaled then, and its rows may have any size.
CONFORMANCE_TEST(full, Rounding, F32QueriesWithF16Keys) {
    for (const double factor : {1.0, 0x1p40, 0x1p-40, 0x1p-12})
        harness.check({.note = "Q times, the scale over a power of two",
                       .k_len = 301,
                       .type = f32,
                       .types = {.k = f16, .compute = f16},
                       .scale = static_cast<float>(0.125 / factor),
                       .backward = false,
                       .edit = [=](Inputs &in) { in.q.multiply(factor); }});
    harness.check({.note = "one element of Q is 1e6",
                   .type = f32,
                   .types = {.k = f16, .compute = f16},
                   .backward = false,
                   .edit = [](Inputs &in) { in.q.row(0, 1, 40)[27] = 1e6; },
                   .normal = false});
}

void check_rounded(Harness &harness, vka_type compute, int64_t q_len) {
    for (const double factor : {1.0, 0x1p30, 0x1p-30, 0x1p-12})
        harness.check({.note = "Q and V times, K over a power of two",
                       .q_len = q_len,
                       .type = f32,
                       .types = {.compute = compute},
                       .edit = [=](Inputs &in) {
                           in.q.multiply(factor);
                           in.k.multiply(1 / factor);
                           in.v.multiply(factor);
                       }});
}

CONFORMANCE_TEST(full, Rounding, F32InBothPasses) {
    check_rounded(harness, f16, 83);
}

CONFORMANCE_TEST(gpu, Rounding, EachPrecision) {
    harness.on_both_bf16_routes([&] {
        for (const int64_t q_len : {2, 83}) {
            for (const vka_type compute : {f16, bf16}) {
                check_rounded(harness, compute, q_len);
                for (const vka_type k : {f16, bf16})
                    harness.check({.q_len = q_len,
                                   .head_size = 128,
                                   .type = f32,
                                   .types = {.k = k, .compute = compute},
                                   .causal = true});
            }
        }
        harness.check({.note = "one element of V is the largest of fp32",
                       .type = f32,
                       .types = {.compute = bf16},
                       .backward = false,
                       .edit = [](Inputs &in) { in.v.row(0, 1, 40)[5] = 0x1.fffffep127; },
                       .normal = false});
    });
}

CONFORMANCE_TEST(gpu, Types, AnAppendConverts) {
    harness.check({.q_len = 3,
                   .types = {.k = f16, .v = bf16, .k_new = f32, .v_new = f16},
                   .k_lengths = {80},
                   .new_len = 3,
                   .rotary_size = 16});
}

// The mean of four values is exact in fp32. Truncating it would pass the accuracy rule.
CONFORMANCE_TEST(full, Types, ResultsAreRoundedToNearestEven) {
    const auto edit = [](Inputs &in) {
        in.q.fill(0);
        for (double &value : in.v.values()) value = std::round(value * 4096) / 4096;
    };
    const auto check = [&](vka_type type, int64_t q_len) {
        const Case c =
            resolve({.q_len = q_len, .k_len = 4, .type = type, .backward = false, .edit = edit});
        const auto result = harness.check(c);
        if (!result) return;
        Array expected = evaluate(c, make_inputs(c), Arithmetic::exact).outputs.o;
        round_array(type, expected);
        Faults faults;
        compare("o", result->outputs.o, expected, [](const Index &) { return 0.0; }, faults);
        report(describe(c), faults);
    };
    for (const int64_t q_len : {1, 83}) {
        check(f16, q_len);
        harness.on_both_bf16_routes([&] { check(bf16, q_len); });
    }
}

// Powers of two change no significand, so the whole accuracy rule still applies.
CONFORMANCE_TEST(full, Bf16Range, GradientsFarOutsideF16) {
    harness.on_both_bf16_routes([&] {
        for (const double factor : {0x1p-30, 0x1p30, 0x1p-90, 0x1p90})
            harness.check({.note = "dO and dLSE scaled",
                           .type = bf16,
                           .d_lse = true,
                           .edit = [=](Inputs &in) {
                               in.d_o.multiply(factor);
                               in.d_lse.multiply(factor);
                           }});
    });
}

CONFORMANCE_TEST(full, Bf16Range, OperandsFarOutsideF16) {
    harness.on_both_bf16_routes([&] {
        for (const double factor : {0x1p-40, 0x1p40})
            for (const int64_t q_len : {2, 83})
                harness.check({.note = "Q and V times, K over a power of two",
                               .q_len = q_len,
                               .type = bf16,
                               .edit = [=](Inputs &in) {
                                   in.q.multiply(factor);
                                   in.k.multiply(1 / factor);
                                   in.v.multiply(factor);
                               }});
    });
}

CONFORMANCE_TEST(full, Bf16Range, EachSequenceAndHeadHasItsOwn) {
    const auto spread = [](Inputs &in) {
        for (Array *array : {&in.v, &in.d_o})
            for_each_row(array->shape(), [&](int64_t b, int64_t h, int64_t t) {
                for (int64_t n = 0; n < array->shape()[3]; ++n)
                    array->row(b, h, t)[n] *= std::exp2(static_cast<double>(40 * b - 25 * h));
            });
    };
    harness.on_both_bf16_routes([&] {
        harness.check({.note = "V and dO scaled by batch and head",
                       .batch = 2,
                       .type = bf16,
                       .edit = spread});
        harness.check({.note = "the same, in groups",
                       .batch = 2,
                       .q_heads = 4,
                       .kv_heads = 2,
                       .type = bf16,
                       .edit = spread});
    });
}

CONFORMANCE_TEST(full, Bf16Range, OneOutlier) {
    harness.on_both_bf16_routes([&] {
        for (Array Inputs::*tensor : {&Inputs::q, &Inputs::k, &Inputs::v, &Inputs::d_o})
            harness.check({.note = "one element of Q, K, V or dO is 2^20",
                           .type = bf16,
                           .edit = [=](Inputs &in) { (in.*tensor).row(0, 1, 40)[5] = 0x1p20; },
                           .normal = false});
    });
}

// Each is in a late step, and in one chunk of its row.
CONFORMANCE_TEST(full, Bf16Range, OutliersInOnePlace) {
    const auto check = [&](const char *note, const std::function<void(Inputs &, int64_t)> &edit) {
        for (const int64_t q_len : {2, 83})
            for (const int64_t column : {3, 12})
                harness.check({.note = note,
                               .q_len = q_len,
                               .k_len = 300,
                               .type = bf16,
                               .key_splits = q_len == 2 ? 2U : 0U,
                               .backward = false,
                               .edit = [=](Inputs &in) { edit(in, column); },
                               .normal = false});
    };
    harness.on_both_bf16_routes([&] {
        check("one element of V is 2^20",
              [](Inputs &in, int64_t column) { in.v.row(0, 1, 291)[column] = 0x1p20; });
        // As an infinity it would give every query a score of -inf, and no sum would show that.
        check("a key of -2^12 meets queries of 2^-12", [](Inputs &in, int64_t column) {
            for_each_row(in.q.shape(), [&](int64_t b, int64_t h, int64_t i) {
                in.q.row(b, h, i)[column] = 0x1p-12;
            });
            in.k.row(0, 1, 291)[column] = -0x1p12;
            std::fill_n(in.v.row(0, 1, 291), in.v.shape()[3], 16);
        });
        check("V is 0 but for one element of 2^-60", [](Inputs &in, int64_t column) {
            in.v.fill(0);
            in.v.row(0, 1, 291)[column] = 0x1p-60;
        });
    });
}

// dS then has the size of dLSE, whatever dO and V are.
CONFORMANCE_TEST(full, Bf16Range, AGradientOfLseFarFromTheOutputs) {
    harness.on_both_bf16_routes([&] {
        for (const double factor : {0x1p-60, 0x1p60})
            harness.check(
                {.note = "dLSE scaled", .type = bf16, .d_lse = true, .edit = [=](Inputs &in) {
                     in.d_lse.multiply(factor);
                 }});
    });
}

CONFORMANCE_TEST(full, Bf16Range, TensorsOfZeros) {
    harness.on_both_bf16_routes([&] {
        for (Array Inputs::*tensor : {&Inputs::q, &Inputs::k, &Inputs::v, &Inputs::d_o})
            harness.check({.note = "Q, K, V or dO is 0",
                           .type = bf16,
                           .d_lse = true,
                           .edit = [=](Inputs &in) { (in.*tensor).fill(0); },
                           .normal = false});
    });
}

CONFORMANCE_TEST(full, Bf16Range, UnusedTokensDoNotSetTheScale) {
    harness.on_both_bf16_routes([&] {
        harness.check({.note = "the first sequence's V is 2^60",
                       .batch = 2,
                       .q_len = 70,
                       .k_len = 70,
                       .type = bf16,
                       .q_offsets = {0, 0, 70},
                       .k_offsets = {0, 5, 75},
                       .edit = [](Inputs &in) { in.v.fill_token(0, 4, 0x1p60); }});
    });
}

// Loss scaling puts dO near the top of fp16, where dO.V is far past it.
CONFORMANCE_TEST(full, F16Range, LargeGradients) {
    harness.check({.note = "dO times 2^12", .edit = [](Inputs &in) { in.d_o.multiply(0x1p12); }});
    harness.check({.note = "dO and V times 2^10, Q and K over 2^8",
                   .edit =
                       [](Inputs &in) {
                           for (Array *array : {&in.d_o, &in.v}) array->multiply(0x1p10);
                           for (Array *array : {&in.q, &in.k}) array->multiply(0x1p-8);
                       },
                   .normal = false});
}

CONFORMANCE_TEST(full, F16Range, ProductsPastItsLargestValue) {
    for (const int64_t q_len : {2, 83})
        harness.check({.note = "Q and K times 2^10",
                       .q_len = q_len,
                       .scale = 0x1p-22F,
                       .edit = [](Inputs &in) {
                           in.q.multiply(0x1p10);
                           in.k.multiply(0x1p10);
                       }});
}

CONFORMANCE_TEST(full, F16Range, ValuesNearItsLargest) {
    for (const int64_t q_len : {2, 83})
        harness.check(
            {.note = "V is 65504", .q_len = q_len, .backward = false, .edit = [](Inputs &in) {
                 in.q.fill(0);
                 in.v.fill(65504);
             }});
}

} // namespace
} // namespace vkatest
