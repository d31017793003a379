// What CUDA and HIP need of a runtime.
#include "fixture.h"

extern "C" {
#include "runtime/state.h"
}

#include <set>
#include <span>
#include <utility>

#ifndef _WIN32
#include <unistd.h>
#endif

namespace vkatest {
namespace {

// Closing a handle succeeds only if it is one.
void expect_handle(int64_t handle) {
#ifdef _WIN32
    EXPECT_NE(handle, 0);
#else
    EXPECT_EQ(close(static_cast<int>(handle)), 0);
#endif
}

TEST(Sharing, ExportsExactlyWhatTheDeviceSaysItCan) {
    vka_runtime *runtime = shared_session().runtime();
    const vka_device_info device = shared_session().device();
    int64_t handle = -1;
    uint64_t size = 0;
    EXPECT_EQ(rule_of(vka_buffer_export, shared_session().make_buffer(1).get(), &handle, &size),
              "buffer-not-exportable");

    vka_buffer *buffer = nullptr;
    ASSERT_EQ(rule_of(vka_buffer_create, runtime, 1000U, VKA_BUFFER_EXPORTABLE, &buffer),
              device.can_export_memory ? "ok" : "export-unsupported");
    const Buffer owner(buffer, vka_buffer_destroy);
    if (buffer != nullptr) {
        require(vka_buffer_export, buffer, &handle, &size);
        EXPECT_GE(size, 1000U);
        expect_handle(handle);
    }
    ASSERT_EQ(rule_of(vka_runtime_export_semaphore, runtime, &handle),
              device.can_export_semaphore ? "ok" : "export-unsupported");
    if (device.can_export_semaphore) expect_handle(handle);
}

// Watches what the shared runtime asks of its driver, under the validation layer.
class Watched : public testing::Test {
protected:
    using Log = std::vector<std::string>;

    Watched() {
        driver = runtime->gpu;
        runtime->gpu.CmdPipelineBarrier = barrier;
        runtime->gpu.QueueSubmit = submit;
        queue = &runtime->queue;
    }

    ~Watched() override {
        runtime->gpu = driver;
    }

    // One line for each submit since the last time.
    static Log take_log() {
        return std::exchange(log, {});
    }

    static void VKAPI_CALL barrier(VkCommandBuffer commands, VkPipelineStageFlags before,
                                   VkPipelineStageFlags after, VkDependencyFlags flags,
                                   uint32_t memory_count, const VkMemoryBarrier *memory,
                                   uint32_t count, const VkBufferMemoryBarrier *buffers, uint32_t,
                                   const VkImageMemoryBarrier *) {
        for (const VkBufferMemoryBarrier &each : std::span(buffers, count)) {
            const std::pair families{each.srcQueueFamilyIndex, each.dstQueueFamilyIndex};
            if (families == std::pair{VK_QUEUE_FAMILY_EXTERNAL, driver.queue_family})
                line += "acquire ";
            if (families == std::pair{driver.queue_family, VK_QUEUE_FAMILY_EXTERNAL})
                line += "release ";
            transferred.insert(each.buffer);
        }
        driver.CmdPipelineBarrier(commands, before, after, flags, memory_count, memory, count,
                                  buffers, 0, nullptr);
    }

    static VkResult VKAPI_CALL submit(VkQueue handle, uint32_t count, const VkSubmitInfo *info,
                                      VkFence fence) {
        if (info->waitSemaphoreCount != 0 && *info->pWaitSemaphores == queue->ready)
            line += "ready ";
        if (info->signalSemaphoreCount != 0 && *info->pSignalSemaphores == queue->done)
            line += "done ";
        log.push_back(std::exchange(line, {}));
        return driver.QueueSubmit(handle, count, info, fence);
    }

    vka_runtime *runtime = shared_session().runtime();
    static inline vka__gpu driver;
    static inline const vka__queue *queue;
    static inline std::string line;
    static inline Log log;
    static inline std::set<VkBuffer> transferred;
};

TEST_F(Watched, EachSubmitTakesTheSharedBuffersThatItUsesAndGivesThemBack) {
    if (!runtime->gpu.info.can_export_memory) GTEST_SKIP() << "the driver exports no memory";
    const auto shared = [&] {
        vka_buffer *buffer = nullptr;
        require(vka_buffer_create, runtime, 1U << 16, VKA_BUFFER_EXPORTABLE, &buffer);
        return Buffer(buffer, vka_buffer_destroy);
    };
    const Buffer used = shared();
    const Buffer idle = shared();
    MeanJob job(300, 40);
    job.upload(runtime);
    ASSERT_EQ(job.run(runtime), VKA_OK);
    for (const std::string &each : take_log()) EXPECT_EQ(each, "");

    const std::vector<char> zeros(job.call.q.size);
    require(vka_buffer_write, used.get(), 0U, zeros.data(), zeros.size());
    EXPECT_EQ(take_log(), Log(1, "acquire release "));
    job.call.q.address = job.call.k.address = vka_buffer_address(used.get());
    ASSERT_EQ(job.run(runtime, {.slice_count = 3}), VKA_OK);
    EXPECT_EQ(take_log(), Log(3, "acquire release "));
    EXPECT_TRUE(job.is_right());
    for (const std::string &each : take_log()) EXPECT_EQ(each, "");
    EXPECT_EQ(transferred, std::set{used->storage.buffer});
}

TEST_F(Watched, BinarySemaphoresSurroundARun) {
    int64_t handle = -1;
    EXPECT_EQ(rule_of(vka_runtime_await_ready, runtime), "semaphore-not-exported");
    EXPECT_EQ(rule_of(vka_runtime_signal_done, runtime), "semaphore-not-exported");
    for (const vka_binary_semaphore which : {VKA_SEMAPHORE_READY, VKA_SEMAPHORE_DONE}) {
        const bool can = driver.extras.can_export_binary_semaphores;
        ASSERT_EQ(rule_of(vka_runtime_export_binary_semaphore, runtime, which, &handle),
                  can ? "ok" : "export-unsupported");
        if (can) expect_handle(handle);
    }
    // The test plays the importer, on the same queue, so it needs no export.
    const VkSemaphoreCreateInfo plain{VK_STRUCTURE_TYPE_SEMAPHORE_CREATE_INFO};
    for (VkSemaphore *each : {&runtime->queue.ready, &runtime->queue.done}) {
        if (*each == VK_NULL_HANDLE) driver.CreateSemaphore(driver.device, &plain, nullptr, each);
    }
    const VkPipelineStageFlags stage = VK_PIPELINE_STAGE_ALL_COMMANDS_BIT;
    const VkSubmitInfo signal{.sType = VK_STRUCTURE_TYPE_SUBMIT_INFO,
                              .signalSemaphoreCount = 1,
                              .pSignalSemaphores = &queue->ready};
    const VkSubmitInfo wait{.sType = VK_STRUCTURE_TYPE_SUBMIT_INFO,
                            .waitSemaphoreCount = 1,
                            .pWaitSemaphores = &queue->done,
                            .pWaitDstStageMask = &stage};
    MeanJob job(300, 40);
    job.upload(runtime);
    ASSERT_EQ(job.run(runtime), VKA_OK);
    for (int round = 0; round < 3; round++) {
        ASSERT_TRUE(job.is_right());
        take_log();
        ASSERT_EQ(driver.QueueSubmit(queue->handle, 1, &signal, VK_NULL_HANDLE), VK_SUCCESS);
        require(vka_runtime_await_ready, runtime);
        ASSERT_EQ(job.run(runtime, {.slice_count = 2, .no_wait = 1}), VKA_OK);
        require(vka_runtime_signal_done, runtime);
        ASSERT_EQ(driver.QueueSubmit(queue->handle, 1, &wait, VK_NULL_HANDLE), VK_SUCCESS);
        EXPECT_EQ(take_log(), (Log{"ready ", "", "", "done "}));
    }
    EXPECT_TRUE(job.is_right());
}

} // namespace
} // namespace vkatest
