// vkattn/ggml.h, called as a source build of ggml calls it, with ggml's own tensors.
#include "embedding/fixture.h"
#include "ggml/graph.h"

#include <vkattn/ggml.h>

#include <bit>
#include <cstring>
#include <map>
#include <utility>

namespace vkatest {
namespace {

class Source : public testing::Test {
protected:
    explicit Source(uint32_t desc_flags = VKA_GGML_TAKE_ALL, int64_t queries = 40,
                    int64_t keys = 600)
        : flags(desc_flags), graph(queries, keys) {
        for (ggml_tensor *tensor = ggml_get_first_tensor(graph.context.get()); tensor != nullptr;
             tensor = ggml_get_next_tensor(graph.context.get(), tensor)) {
            if (tensor->view_src == nullptr) {
                buffers.try_emplace(tensor, device, ggml_nbytes(tensor));
            }
        }
        graph.write_inputs([&](ggml_tensor *tensor, const void *bytes) {
            std::memcpy(buffers.at(tensor).bytes, bytes, ggml_nbytes(tensor));
        });
        vka_ggml_start(attention, device.handle, &device.info);
        stream = vka_ggml_stream_create(attention);
    }

    ~Source() override {
        finish();
    }

    void finish() {
        vka_ggml_stream_destroy(std::exchange(stream, nullptr));
        vka_ggml_destroy(std::exchange(attention, nullptr));
    }

    vka_ggml_desc desc() {
        const Instance &instance = shared_instance();
        vka_ggml_desc desc{sizeof desc,     instance.api_version,     vkGetInstanceProcAddr,
                           instance.handle, instance.physical_device, instance.queue_family};
        desc.address_of = [](void *user, const ggml_tensor *tensor) -> VkDeviceAddress {
            const auto &all = static_cast<Source *>(user)->buffers;
            const auto found = all.find(tensor->view_src != nullptr ? tensor->view_src : tensor);
            return found == all.end() ? 0 : found->second.address + tensor->view_offs;
        };
        desc.submit = [](void *user, const VkSubmitInfo *submit, VkFence fence) {
            const Device &on = static_cast<Source *>(user)->device;
            VkQueue queue{};
            vkGetDeviceQueue(on.handle, on.instance.queue_family, 0, &queue);
            return vkQueueSubmit(queue, 1, submit, fence);
        };
        desc.log = [](void *user, vka_log_level /*level*/, const char *message) {
            static_cast<Source *>(user)->log += std::string("\n") + message;
        };
        desc.flags = flags;
        desc.user = this;
        return desc;
    }

    testing::AssertionResult has_logged(const std::string &start) const {
        if (log.find("\n" + start) != std::string::npos) return testing::AssertionSuccess();
        return testing::AssertionFailure() << "the log is:" << log;
    }

    uint32_t flags;
    std::string log;
    vka_ggml *attention = nullptr;
    vka_ggml_stream *stream = nullptr;
    // Of itself it asks for no matrices.
    Device device{shared_instance(), VKA_PATH_PORTABLE, [this](VkDeviceCreateInfo &info) {
                      const vka_ggml_desc wanted = desc();
                      attention = vka_ggml_create(&wanted, &info);
                  }};
    Graph graph;
    std::map<const ggml_tensor *, MappedBuffer> buffers;
    Commands commands{device};
};

TEST_F(Source, RecordsNodesOnTheBestPath) {
    for (const ggml_tensor *node : {graph.first, graph.second}) {
        ASSERT_EQ(vka_ggml_record(stream, node, commands.handle), 1) << log;
        commands.barrier();
    }
    commands.run();
    EXPECT_TRUE(graph.is_right(reinterpret_cast<const float *>(buffers.at(graph.second).bytes)));
    finish();
    EXPECT_TRUE(has_logged("2 calls"));
    const std::string path = vka_path_name(best_path(shared_instance()));
    EXPECT_NE(log.find("takes the " + path + " path"), std::string::npos) << log;
}

// Large enough to be worth taking on any GPU.
class SourceByDefault : public Source {
protected:
    SourceByDefault() : Source(0, 2048, 2048) {}
};

TEST_F(SourceByDefault, LeavesWhatItCannotTakeAndSaysWhy) {
    ggml_tensor *node = graph.first;
    const auto expect_left = [&](auto &field, auto value) {
        const auto before = std::exchange(field, value);
        EXPECT_EQ(vka_ggml_record(stream, node, commands.handle), 0);
        field = before;
    };
    expect_left(node->op_params[4], 16);
    expect_left(node->src[0]->ne[1], 1);
    expect_left(node->src[0]->ne[1], 9);
    expect_left(node->op_params[1], std::bit_cast<int32_t>(8.0F));
    expect_left(node->src[3]->ne[2], 2);
    expect_left(node->src[2]->ne[2], 2);
    expect_left(node->src[1]->nb[1], 129);
    expect_left(node->src[1]->type, GGML_TYPE_Q4_K);
    expect_left(node->src[5], node->src[3]);
    expect_left(node->op_params[5], 1);
    expect_left(node->src[1]->view_src, node->src[0]);
    expect_left(node->op_params[2], std::bit_cast<int32_t>(-1.0F));
    finish();
    for (const char *line :
         {"0 calls", "3 left to ggml: ggml is faster", "1 left to ggml: the mask has a slope",
          "3 left to ggml: heads or sequences", "1 left to ggml: a tensor has a type",
          "2 left to ggml: the node has an input", "1 left to ggml: a tensor is outside",
          "1 left to ggml: vkattn could not", "a kind of call stays with ggml: problem.softcap"}) {
        EXPECT_TRUE(has_logged(line)) << line;
    }
}

TEST_F(Source, AFailureLeavesNullsThatEveryFunctionTakes) {
    vka_ggml_desc old = desc();
    old.api_version = VK_API_VERSION_1_0;
    VkDeviceCreateInfo info{VK_STRUCTURE_TYPE_DEVICE_CREATE_INFO};
    EXPECT_EQ(vka_ggml_create(&old, &info), nullptr);
    EXPECT_EQ(info.pNext, nullptr);
    EXPECT_TRUE(has_logged("attention stays with ggml on "));
    vka_ggml_start(nullptr, device.handle, &info);
    EXPECT_EQ(vka_ggml_stream_create(nullptr), nullptr);
    EXPECT_EQ(vka_ggml_record(nullptr, graph.first, commands.handle), 0);
}

// The layout is part of the ABI.
static_assert(sizeof(vka_ggml_desc) == 72 && offsetof(vka_ggml_desc, flags) == 36 &&
              offsetof(vka_ggml_desc, address_of) == 40 && offsetof(vka_ggml_desc, user) == 64);

} // namespace
} // namespace vkatest
