// K and V in ggml's block formats.
#include "support/suite.h"

#include <cmath>

namespace vkatest {
namespace {

constexpr vka_type formats[] = {q8_0, q4_0, q4_1, q5_0, q5_1, iq4_nl};

// A row of three blocks starts in the middle of a word as often as not.
CONFORMANCE_TEST(core, Core, QuantisedPagedCacheWithAppend) {
    for (const int64_t tokens : {2, 40})
        harness.check({.batch = 2,
                       .kv_heads = 1,
                       .q_len = tokens,
                       .k_len = 208,
                       .head_size = 96,
                       .v_head_size = 64,
                       .types = {.k = q8_0, .v = q4_0},
                       .causal = true,
                       .k_lengths = {165, 15},
                       .k_starts = {0, 3},
                       .page_size = 16,
                       .new_len = tokens,
                       .rotary_size = 16});
}

CONFORMANCE_TEST(full, Quantised, TheOtherFormats) {
    harness.check({.types = {.k = q5_1, .v = iq4_nl}, .layout = Layout::unaligned});
    harness.check({.q_len = 3, .k_len = 300, .type = bf16, .types = {.k = f16, .v = q5_0}});
}

// A block's values reach 127 times fp16's largest, and go down to its least denormal.
void check_range(Harness &harness, Case c) {
    for (const double factor : {0x1p17, 0x1p-14}) {
        c.note = "K and V times, the scale over a power of two";
        c.scale = static_cast<float>(0.125 / factor);
        c.edit = [=](Inputs &in) { in.k.multiply(factor), in.v.multiply(factor); };
        c.types.o = f32;
        harness.check(c);
    }
    c.note = "one element of K or V is 4e5";
    c.scale = std::nullopt;
    c.normal = false;
    for (Array Inputs::*tensor : {&Inputs::k, &Inputs::v}) {
        c.edit = [=](Inputs &in) { (in.*tensor).row(0, 1, 90)[21] = 4e5; };
        harness.check(c);
    }
}

CONFORMANCE_TEST(full, Quantised, ValuesOutsideF16) {
    check_range(harness, {.types = {.k = q8_0, .v = q4_0}});
}

// Ties between codes, a block of zeros, and scales at both ends of fp16.
void edit_new_tokens(Inputs &in) {
    for (Array *array : {&in.k_new, &in.v_new}) {
        for (int64_t n = 0; n < array->shape()[3]; ++n) {
            array->row(0, 0, 0)[n] = static_cast<double>(n % 32 - 16) / 2;
            array->row(0, 0, 1)[n] = n % 32 == 0 ? 127 : static_cast<double>(n % 32) - 16.5;
        }
        array->fill_token(1, 0, 0);
        for (int64_t n = 0; n < 32; ++n) array->row(1, 0, 1)[n] *= 0x1p-14;
    }
}

CONFORMANCE_TEST(full, Quantised, AppendRoundsAsGgmlDoes) {
    harness.check({.note = "ties, zeros and tiny values",
                   .batch = 2,
                   .kv_heads = 1,
                   .q_len = 2,
                   .k_len = 208,
                   .head_size = 96,
                   .v_head_size = 64,
                   .types = {.k = q8_0, .v = q4_0, .k_new = f32, .v_new = bf16},
                   .causal = true,
                   .k_lengths = {165, 15},
                   .page_size = 16,
                   .new_len = 40,
                   .edit = edit_new_tokens,
                   .normal = false});
}

void check_format(Harness &harness, uint64_t number) {
    const vka_type format = formats[number];
    const Types both = {.k = format};
    for (const int64_t q_len : {1, 150}) {
        harness.check({.q_heads = 4,
                       .kv_heads = 1,
                       .q_len = q_len,
                       .k_len = 700,
                       .head_size = 128,
                       .types = both});
        harness.check({.batch = 2,
                       .q_len = q_len,
                       .k_len = 320,
                       .head_size = 96,
                       .type = f32,
                       .types = {.k = format, .v = formats[(number + 1) % 6], .compute = f16},
                       .layout = Layout::unaligned,
                       .causal = true,
                       .k_lengths = {320, 170},
                       .page_size = 32});
    }
    harness.check({.type = f32, .types = both});
    harness.check({.v_head_size = 21, .type = bf16, .types = {.k = format, .v = bf16}});
    harness.check({.head_size = 21, .v_head_size = 64, .types = {.k = f16, .v = format}});
    check_range(harness, {.head_size = 64, .types = both});
}

const bool formats_are_defined = define_tests(Tier::gpu, "Quantised", "Format", 0, 6, check_format);

CONFORMANCE_TEST(gpu, Quantised, EveryVariantAtOnce) {
    for (const int64_t q_len : {3, 45})
        harness.check({.batch = 2,
                       .kv_heads = 1,
                       .q_len = q_len,
                       .k_len = 190,
                       .head_size = 64,
                       .types = {.k = q4_0, .v = q8_0},
                       .causal = true,
                       .window_left = 160,
                       .mask = "bqk",
                       .bias = "hqk",
                       .alibi = Alibi::per_head,
                       .sinks = true,
                       .softcap = 3,
                       .dropout = 0.2F,
                       .k_offsets = {0, 190, 231}});
}

// These are staged in pieces, some of which cut a block.
CONFORMANCE_TEST(gpu, Quantised, LargeHeads) {
    for (const int64_t q_len : {2, 83}) {
        for (const int64_t size : {160, 352, 1024})
            harness.check({.q_len = q_len, .head_size = size, .types = {.k = q8_0, .v = q5_0}});
        harness.check({.kv_heads = 1,
                       .q_len = q_len,
                       .k_len = 200,
                       .head_size = 576,
                       .v_head_size = 512,
                       .types = {.k = q8_0},
                       .v_in_k = true,
                       .k_lengths = {100},
                       .new_len = q_len});
    }
}

CONFORMANCE_TEST(full, Quantised, HostArrays) {
    harness.check({.batch = 2,
                   .types = {.k = q8_0, .v = q4_0, .o = f32},
                   .cache_index = {3, 1},
                   .host_arrays = true});
}

} // namespace
} // namespace vkatest
