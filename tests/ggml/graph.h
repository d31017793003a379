// Two causal attention nodes in a row: the first one's result is the second one's Q.
#pragma once

#include <ggml.h>

#include <gtest/gtest.h>

#include <functional>
#include <memory>
#include <vector>

namespace vkatest {

class Graph {
public:
    Graph(int64_t queries, int64_t keys);

    // Hands over each input, with its bytes.
    void write_inputs(const std::function<void(ggml_tensor *, const void *)> &write) const;
    // Compares the second node's result with fp64.
    [[nodiscard]] testing::AssertionResult is_right(const float *result) const;

    std::unique_ptr<ggml_context, void (*)(ggml_context *)> context;
    ggml_tensor *first, *second;
    ggml_cgraph *nodes;

private:
    [[nodiscard]] std::vector<double> attend(const std::vector<double> &queries) const;

    int64_t queries_, keys_;
    ggml_tensor *q_, *k_, *v_, *mask_;
    // Tokens come before heads, as in llama.cpp.
    std::vector<float> q_values_;
    std::vector<ggml_fp16_t> k_values_, v_values_, mask_values_;
};

} // namespace vkatest
