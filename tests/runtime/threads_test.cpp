#include "fixture.h"

extern "C" {
#include "base/workers.h"
}

#include <thread>

namespace vkatest {
namespace {

void on_threads(const std::function<void(int)> &work) {
    std::vector<std::thread> threads;
    threads.reserve(4);
    for (int index = 0; index < 4; index++) threads.emplace_back(work, index);
    for (std::thread &thread : threads) thread.join();
}

TEST(Threads, ShareOneRuntime) {
    vka_runtime *runtime = shared_session().runtime();
    on_threads([&](int index) {
        for (int round = 0; round < 20; round++) {
            MeanJob job(1 + index, 10 + 40 * round + index);
            const bool on_device = (round + index) % 2 == 0;
            if (on_device) job.upload(runtime);
            EXPECT_EQ(job.run(runtime, {.slice_count = 2, .no_wait = on_device}), VKA_OK);
            EXPECT_TRUE(job.is_right());
            EXPECT_EQ(shared_session().context().path, VKA_PATH_PORTABLE);
            if (round == 10 && index == 0) require(vka_runtime_trim, runtime);
        }
    });
}

TEST(Threads, CreateRuntimesThatWriteOneCacheAtOnce) {
    const Folder folder;
    const std::string name = utf8(folder.path);
    const vka_runtime_desc desc = {.path = VKA_PATH_PORTABLE, .cache_folder = name.c_str()};
    on_threads([&](int index) {
        const OwnRuntime runtime(desc);
        MeanJob job(1, 10 + index);
        EXPECT_EQ(job.run(runtime.handle), VKA_OK);
        EXPECT_TRUE(job.is_right());
    });
    EXPECT_EQ(folder.files().size(), 2U) << "the pipelines and the verdicts, and no draft";
    EXPECT_FALSE(OwnRuntime(desc).logged("ignoring"));
}

TEST(Threads, WorkersDoEachTaskOnceAndStartAgain) {
    vka__workers pool{};
    for (const size_t threads : {1, 5, 5}) {
        vka__workers_start(&pool, threads);
        EXPECT_EQ(pool.thread_count, threads);
        for (size_t tasks = 0; tasks < 200; tasks++) {
            std::vector<int> runs(tasks);
            const auto count = [](void *user, size_t, size_t task) {
                static_cast<int *>(user)[task]++;
            };
            vka__workers_run(&pool, tasks, count, runs.data());
            ASSERT_EQ(runs, std::vector<int>(tasks, 1));
        }
        vka__workers_stop(&pool);
    }
}

} // namespace
} // namespace vkatest
