// Any row of a tuning profile must give right results. On a CPU driver, whose own tiles are the
// simplest, this is also what runs the code that GPUs choose.
#include "support/profile.h"
#include "support/random.h"
#include "support/suite.h"

#include <gtest/gtest.h>

#include <sstream>

namespace vkatest {
namespace {

// A step of two fragments, in strips of one.
std::string two_strips(const Session &session) {
    const uint32_t fragment =
        session.target().path == VKA_PATH_PORTABLE ? 8 : session.context().matrix_columns;
    return std::to_string(2 * fragment) + ' ' + std::to_string(fragment);
}

void expect_tiles(const vka_call_info &info, const std::string &tiles) {
    EXPECT_NE(std::string(info.tuning).find(tiles + '\n'), std::string::npos)
        << info.tuning << "ran in place of " << tiles;
}

CONFORMANCE_TEST(full, Tiles, StripsAndPrefetchWithoutSlices) {
    const std::string tiles = "2 1 1 " + two_strips(harness.session()) + " 1 1 0";
    const Profile profile(harness.session(), 32, tiles);
    for (const uint32_t key_splits : {1U, 3U})
        if (const auto r = harness.check({.kv_heads = 1,
                                          .head_size = 8,
                                          .causal = true,
                                          .window_left = 50,
                                          .key_splits = key_splits}))
            expect_tiles(r->backward, tiles);
}

// Each warp sees nothing in most strips and in some whole steps, and not in the same ones.
CONFORMANCE_TEST(full, Tiles, StripsThatAMaskProgramHides) {
    const std::string tiles = "2 1 1 " + two_strips(harness.session()) + " 1 1 0";
    const Profile profile(harness.session(), 32, tiles);
    if (const auto r = harness.check({.q_heads = 1,
                                      .kv_heads = 1,
                                      .q_len = 170,
                                      .k_len = 150,
                                      .head_size = 8,
                                      .flex = neighbourhood(50, 1)})) {
        expect_tiles(r->backward, tiles);
    }
}

// Warps along D add a dot's terms in another order, so backward's score misses forward's by an ulp.
CONFORMANCE_TEST(full, Tiles, AKeyKeepsAllTheWeightThoughThePassesRoundItsScoreApart) {
    const std::string whole = "1 1 1 16 0 1 0 0", divided = "1 1 2 16 0 1 0 0";
    const Profile profile(harness.session(), 32, whole, {}, divided);
    for (const float scale : {-1000.0F, 3000.0F})
        for (const uint32_t key_splits : {1U, 3U})
            if (const auto r = harness.check({.batch = 8,
                                              .q_heads = 1,
                                              .q_len = 3,
                                              .scale = scale,
                                              .key_splits = key_splits,
                                              .normal = false})) {
                expect_tiles(r->forward, divided);
                expect_tiles(r->backward, whole);
            }
}

CONFORMANCE_TEST(full, Tiles, PiecesWithGradientsApart) {
    const Profile profile(harness.session(), 32, "2 1 1 8 0 2 1 1");
    if (const auto r = harness.check(
            {.kv_heads = 1, .head_size = harness.runs_gpu_tier() ? 32 : 16, .v_head_size = 8}))
        expect_tiles(r->backward, " 2 0 1");
}

CONFORMANCE_TEST(full, Tiles, StackedRowsAndDeepPrefetch) {
    const Profile profile(harness.session(), 32, "1 2 1 8 0 1 2 0");
    harness.check({.kv_heads = 1, .head_size = 8, .causal = true, .backward = false});
}

void check_random_tiles(Harness &harness, uint64_t number) {
    Random random(number, "tiles" + environment("VKATTN_TEST_SEED"));
    const int64_t warps = harness.session().target().path == VKA_PATH_PORTABLE ? 8 : 1;
    const auto head_class = random.pick<int64_t>({48, 80, 128});
    std::ostringstream tiles;
    tiles << warps * random.between(1, 4) << ' ' << random.between(1, 2) << ' '
          << random.pick({1, 2, 3, 5}) << ' ' << random.pick({"16 0", "32 16", "48 16", "64 32"})
          << ' ' << random.pick({1, 1, 2, 3}) << ' ' << random.between(0, 2) << ' ' << number % 3;
    SCOPED_TRACE("tiles " + tiles.str());
    const Profile profile(harness.session(), head_class, tiles.str());
    Case c = {.batch = 2,
              .kv_heads = 1,
              .q_len = 150,
              .k_len = 210,
              .head_size = head_class,
              .v_head_size = number % 3 == 2 ? head_class : head_class - 8,
              .causal = true,
              .k_lengths = {210, 77}};
    if (number % 2 == 1) c.mask = c.bias = "hqk";
    harness.check(c);
}

const bool random_tiles_are_defined =
    define_tests(Tier::gpu, "Tiles", "Random", 0, 6, check_random_tiles);

} // namespace
} // namespace vkatest
