// Changes values that are hidden, and expects the same bits in every result that cannot see them.
#include "support/random.h"
#include "support/suite.h"

#include <cmath>

namespace vkatest {
namespace {

enum class Hiding : uint8_t { mask, infinite_bias, lowest_bias };

using Tokens = std::function<bool(int64_t token)>;

// A magnitude that the type can hold, mostly far from 1.
double draw_magnitude(Random &random, vka_type type) {
    if (is_quantised(type)) return random.pick({8e6, 5e5, 65504.0, 0x1p15, 0x1p-20, 0.0});
    if (type == f16) return random.pick({65504.0, 0x1p13, 0x1p-24});
    return random.pick({0x1.fep127, 1e30, 1e12, 0x1p16, 0x1p-20, 1e-30, 0.0});
}

// Whole rows, or one element of each.
void overwrite(Array &array, const Tokens &tokens, double magnitude, Random &random) {
    if (!array.present()) return;
    const int64_t width = array.shape()[3];
    const int64_t only = random.chance(0.5) ? random.between(0, width - 1) : -1;
    for_each_row(array.shape(), [&](int64_t b, int64_t h, int64_t token) {
        for (int64_t n = 0; n < width && tokens(token); ++n)
            if (only < 0 || n == only)
                array.row(b, h, token)[n] = random.chance(0.5) ? magnitude : -magnitude;
    });
}

void zero(Array &array, const Tokens &tokens) {
    for_each_row(array.shape(), [&](int64_t b, int64_t h, int64_t token) {
        if (tokens(token)) std::fill_n(array.row(b, h, token), array.shape()[3], 0);
    });
}

Tokens draw_tokens(Random &random, int64_t count) {
    const int64_t first = random.between(1, count - 1);
    const int64_t end = random.pick({first + 1, random.between(first + 1, count), count});
    if (random.chance(0.25)) return [=](int64_t token) { return token < first; };
    return [=](int64_t token) { return first <= token && token < end; };
}

const Tokens all = [](int64_t) { return true; };
const Tokens none = [](int64_t) { return false; };

Tokens all_but(const Tokens &tokens) {
    return [=](int64_t token) { return !tokens(token); };
}

class Experiment {
public:
    Experiment(Harness &harness, const Case &pipelines, Hiding hiding, uint64_t seed)
        : harness_(harness), c_(pipelines), hiding_(hiding), random_(seed, "hidden") {
        c_.seed = seed;
        c_.kv_heads = random_.between(1, 2);
        c_.q_len = random_.pick({int64_t{3}, random_.between(20, 70)});
        c_.k_len = random_.between(c_.q_len + 2, 110);
        c_.key_splits = random_.pick({0U, 2U});
        c_.d_lse = true;
        c_.d_bias = false;
        c_.normal = false;
    }

    void change_keys_that_no_query_sees() {
        const Tokens keys = draw_tokens(random_, c_.k_len);
        run(
            "keys that no query sees", all, keys, none, [&](Inputs &in) { change_keys(in, keys); },
            all, all);
    }

    void change_keys_that_some_queries_see() {
        const Tokens keys = draw_tokens(random_, c_.k_len), blind = draw_tokens(random_, c_.q_len);
        run(
            "keys that some queries see", blind, keys, none,
            [&](Inputs &in) { change_keys(in, keys); }, blind, none);
    }

    // Their results are dropped, so their gradients are zero.
    void change_padded_queries() {
        const Tokens queries = draw_tokens(random_, c_.q_len);
        run(
            "queries with no gradient", none, none, queries,
            [&](Inputs &in) { change(in.q, queries); }, all_but(queries), all);
    }

    void change_queries_that_see_nothing() {
        const Tokens queries = draw_tokens(random_, c_.q_len);
        const auto edit = [&](Inputs &in) {
            for (Array *array : {&in.q, &in.d_o}) change(*array, queries);
        };
        run("queries that see nothing", queries, all, none, edit, all, all);
    }

    void change_queries_that_count() {
        const Tokens queries = draw_tokens(random_, c_.q_len);
        const auto edit = [&](Inputs &in) {
            for (Array *array : {&in.q, &in.d_o}) change(*array, queries);
        };
        run("other queries", none, none, none, edit, all_but(queries), none);
    }

private:
    // A `type` of 0 is that of Q.
    void change(Array &array, const Tokens &tokens, vka_type type = {}) {
        double magnitude = draw_magnitude(random_, type != vka_type{} ? type : c_.type);
        // A finite bias hides only what it outweighs.
        if (hiding_ == Hiding::lowest_bias) magnitude = std::min(magnitude, 1e30);
        overwrite(array, tokens, magnitude, random_);
    }

    void change_keys(Inputs &in, const Tokens &keys) {
        const int64_t which = random_.between(1, 3);
        if ((which & 1) != 0) change(in.k, keys, c_.types.k);
        if ((which & 2) != 0) change(in.v, keys, c_.types.v);
    }

    // Hides `keys` from the `blind` queries, and gives the `padded` ones no gradient.
    void prepare(Inputs &in, const Tokens &blind, const Tokens &keys, const Tokens &padded) const {
        Array &hider = hiding_ == Hiding::mask ? in.mask : in.bias;
        const double hidden = hiding_ == Hiding::mask            ? 0
                              : hiding_ == Hiding::infinite_bias ? -infinity
                                                                 : -0x1.fep127;
        for_each_row(hider.shape(), [&](int64_t b, int64_t h, int64_t i) {
            for (int64_t j = 0; j < c_.k_len; ++j)
                if (blind(i) && keys(j)) hider.row(b, h, i)[j] = hidden;
        });
        for (Array *array : {&in.d_o, &in.d_lse}) zero(*array, padded);
    }

    void run(const char *note, const Tokens &blind, const Tokens &keys, const Tokens &padded,
             const std::function<void(Inputs &)> &edit, const Tokens &same_queries,
             const Tokens &same_keys) {
        Case c = c_;
        c.note = note;
        c.edit = [&](Inputs &in) { prepare(in, blind, keys, padded); };
        const auto before = harness_.check(c);
        c.edit = [&](Inputs &in) { prepare(in, blind, keys, padded), edit(in); };
        c.nonsense = true; // Results that see the values may overflow.
        const auto after = harness_.check(c);
        if (!before || !after) return;

        Faults faults;
        const auto expect_same = [&](const char *name, Array Outputs::*output,
                                     const Tokens &tokens) {
            if (!(before->outputs.*output).present()) return;
            Array changed = after->outputs.*output, unchanged = before->outputs.*output;
            for (Array *array : {&changed, &unchanged}) zero(*array, all_but(tokens));
            compare(name, changed, unchanged, [](const Index &) { return 0.0; }, faults);
        };
        expect_same("o", &Outputs::o, same_queries);
        expect_same("lse", &Outputs::lse, same_queries);
        expect_same("d_q", &Outputs::d_q, same_queries);
        expect_same("d_k", &Outputs::d_k, same_keys);
        expect_same("d_v", &Outputs::d_v, same_keys);
        report(describe(resolve(c)), faults);
    }

    Harness &harness_;
    Case c_;
    Hiding hiding_;
    Random random_;
};

// VKATTN_TEST_SEED draws other cases.
void check_hidden_values(Harness &harness, const Case &pipelines, Hiding hiding, int rounds) {
    Random seeds(0, "hidden" + environment("VKATTN_TEST_SEED"));
    for (int round = 0; round < rounds; ++round) {
        Experiment experiment(harness, pipelines, hiding, seeds.next() % 1000000);
        experiment.change_keys_that_no_query_sees();
        experiment.change_keys_that_some_queries_see();
        experiment.change_padded_queries();
        experiment.change_queries_that_count();
        if (hiding != Hiding::lowest_bias) experiment.change_queries_that_see_nothing();
    }
}

Case masked(vka_type type) {
    return {.type = type, .mask = "qk", .mask_rule = [](int64_t, int64_t) { return true; }};
}

CONFORMANCE_TEST(core, Core, HiddenBf16Values) {
    harness.on_both_bf16_routes(
        [&] { check_hidden_values(harness, masked(bf16), Hiding::mask, 6); });
}

// Such a query has a finite LSE. Were its dO measured, the others' small column would be denormal.
CONFORMANCE_TEST(core, Core, ABf16QueryThatSeesOnlyItsSink) {
    Case c = masked(bf16);
    c.sinks = c.d_lse = true;
    c.normal = false;
    c.mask_rule = [](int64_t query, int64_t) { return query != 7; };
    const auto check_with_d_o = [&](double value) {
        c.edit = [=](Inputs &in) {
            for_each_row(in.d_o.shape(), [&](int64_t b, int64_t h, int64_t i) {
                in.d_o.row(b, h, i)[5] *= 0x1p-12;
            });
            in.d_o.fill_token(0, 7, value);
        };
        return harness.check(c);
    };
    harness.on_both_bf16_routes([&] {
        const auto usual = check_with_d_o(1), large = check_with_d_o(0x1p16);
        if (usual && large && !(usual->outputs == large->outputs))
            report(describe(resolve(c)), {"the blind query's dO changed a result"});
    });
}

// RDNA2 sums dV by itself, with no dP through which one overflowed column would reach the others.
CONFORMANCE_TEST(core, Core, AHugeColumnInTheDOOfABlindBf16Query) {
    Case c = masked(bf16);
    c.normal = false;
    c.mask_rule = [](int64_t query, int64_t) { return query != 7; };
    for (const int column : {0, 12, 31}) {
        c.edit = [=](Inputs &in) { in.d_o.row(0, 0, 7)[column] = 0x1p16; };
        harness.on_both_bf16_routes([&] { harness.check(c); });
    }
}

CONFORMANCE_TEST(full, Hidden, F16Values) {
    check_hidden_values(harness, masked(f16), Hiding::mask, 6);
}

CONFORMANCE_TEST(full, Hidden, Bf16ValuesBehindABias) {
    harness.on_both_bf16_routes([&] {
        for (const Hiding hiding : {Hiding::infinite_bias, Hiding::lowest_bias})
            check_hidden_values(harness, {.type = bf16, .bias = "qk"}, hiding, 6);
    });
}

CONFORMANCE_TEST(full, Hidden, Bf16ValuesUnderASoftcap) {
    Case c = masked(bf16);
    c.softcap = 3;
    check_hidden_values(harness, c, Hiding::mask, 24);
}

CONFORMANCE_TEST(full, Hidden, QuantisedValues) {
    Case c = masked(f16);
    c.types = {.k = q8_0, .v = q4_1};
    check_hidden_values(harness, c, Hiding::mask, 6);
}

CONFORMANCE_TEST(gpu, Hidden, ValuesInOtherFormats) {
    for (const Types types : {Types{.k = q5_1, .v = q8_0}, Types{.k = q4_0, .v = iq4_nl},
                              Types{.k = f16, .v = f16, .compute = f16}, Types{.compute = f16},
                              Types{.compute = bf16}}) {
        Case c = masked(types.compute == vka_type{} ? f16 : f32);
        c.types = types;
        check_hidden_values(harness, c, Hiding::mask, 12);
    }
}

CONFORMANCE_TEST(gpu, Hidden, F32Values) {
    check_hidden_values(harness, masked(f32), Hiding::mask, 12);
}

CONFORMANCE_TEST(gpu, Hidden, Bf16ValuesUnderEveryVariant) {
    Case c = masked(bf16);
    c.head_size = 128;
    c.causal = c.sinks = true;
    c.softcap = 3;
    c.dropout = 0.25F;
    harness.on_both_bf16_routes([&] { check_hidden_values(harness, c, Hiding::mask, 12); });
}

// These two are judged against the reference, so the rows that do see the values count too.
CONFORMANCE_TEST(core, Core, Bf16OutliersBesideOrdinaryRows) {
    Case c = masked(bf16);
    c.q_len = c.k_len = 48;
    c.normal = false;
    c.mask_rule = [](int64_t, int64_t key) { return key != 20; };
    const std::function<void(Inputs &)> edits[] = {
        [](Inputs &in) { in.k.row(0, 1, 20)[7] = 1e12; },
        [](Inputs &in) { in.v.row(0, 1, 20)[7] = 1e12; },
        [](Inputs &in) { in.q.fill_token(0, 47, 1e30), in.d_o.fill_token(0, 47, 0); },
        [](Inputs &in) { in.d_o.multiply(1e-31); }, [](Inputs &in) { in.d_o.multiply(1e-34); },
        // Every query sees this key, and gives it no weight.
        [](Inputs &in) {
            for_each_row(in.q.shape(),
                         [&](int64_t b, int64_t h, int64_t i) { in.q.row(b, h, i)[7] = 1; });
            in.k.row(0, 1, 30)[7] = -1e12;
            in.v.fill_token(0, 30, 1e20);
        }};
    harness.on_both_bf16_routes([&] {
        for (const auto &edit : edits) {
            c.edit = edit;
            harness.check(c);
        }
    });
}

// Two documents share every tile. The second must not lose its gradients beside the first's.
CONFORMANCE_TEST(full, Hidden, Bf16DocumentsOfVeryDifferentSizes) {
    Case c = masked(bf16);
    c.q_len = c.k_len = 48;
    c.mask_rule = [](int64_t query, int64_t key) { return query % 2 == key % 2; };
    const Tokens first = [](int64_t token) { return token % 2 == 0; };
    harness.on_both_bf16_routes([&] {
        const auto alone = harness.check(c);
        for (Array Inputs::*tensor : {&Inputs::v, &Inputs::d_o}) {
            Case beside = c;
            beside.edit = [&](Inputs &in) {
                Random random(1, "documents");
                overwrite(in.*tensor, first, 1e20, random);
            };
            beside.normal = false;
            auto result = harness.check(beside);
            if (!alone || !result) return;
            Faults faults;
            for (Array Outputs::*output :
                 {&Outputs::o, &Outputs::d_q, &Outputs::d_k, &Outputs::d_v}) {
                Array expected = alone->outputs.*output;
                for (Array *array : {&expected, &(result->outputs.*output)}) zero(*array, first);
                const auto last_place = [&](const Index &index) {
                    return 2 * accuracy_unit(bf16) * std::abs(at(expected, index)) + 0x1p-16;
                };
                compare("the second document", result->outputs.*output, expected, last_place,
                        faults);
            }
            report(describe(resolve(beside)), faults);
        }
    });
}

} // namespace
} // namespace vkatest
