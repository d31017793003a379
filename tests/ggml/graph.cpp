#include "ggml/graph.h"

#include <cmath>
#include <random>

namespace vkatest {
namespace {

constexpr int64_t head_size = 64, heads = 4;
constexpr float scale = 0.25F;

} // namespace

Graph::Graph(int64_t queries, int64_t keys)
    : context(ggml_init({1 << 20, nullptr, true}), ggml_free), queries_(queries), keys_(keys) {
    ggml_context *c = context.get();
    q_ = ggml_new_tensor_3d(c, GGML_TYPE_F32, head_size, heads, queries);
    k_ = ggml_new_tensor_2d(c, GGML_TYPE_F16, head_size, keys);
    v_ = ggml_new_tensor_2d(c, GGML_TYPE_F16, head_size, keys);
    mask_ = ggml_new_tensor_2d(c, GGML_TYPE_F16, keys, queries);
    const auto attention = [&](ggml_tensor *q) {
        return ggml_flash_attn_ext(c, ggml_permute(c, q, 0, 2, 1, 3), k_, v_, mask_, scale, 0, 0);
    };
    first = attention(q_);
    second = attention(first);
    nodes = ggml_new_graph(c);
    ggml_build_forward_expand(nodes, second);

    std::mt19937 engine(static_cast<uint32_t>(queries * keys));
    std::normal_distribution<float> normal;
    for (int64_t i = 0; i < ggml_nelements(q_); i++) q_values_.push_back(normal(engine));
    for (int64_t i = 0; i < ggml_nelements(k_); i++) {
        k_values_.push_back(ggml_fp32_to_fp16(normal(engine)));
        v_values_.push_back(ggml_fp32_to_fp16(normal(engine)));
    }
    for (int64_t i = 0; i < queries * keys; i++) {
        const bool is_seen = i % keys <= i / keys + keys - queries;
        mask_values_.push_back(ggml_fp32_to_fp16(is_seen ? 0 : -INFINITY));
    }
}

void Graph::write_inputs(const std::function<void(ggml_tensor *, const void *)> &write) const {
    write(q_, q_values_.data());
    write(k_, k_values_.data());
    write(v_, v_values_.data());
    write(mask_, mask_values_.data());
}

std::vector<double> Graph::attend(const std::vector<double> &queries) const {
    std::vector<double> result(queries.size());
    for (int64_t row = 0; row < queries_ * heads; row++) {
        const double *q = &queries[row * head_size];
        double *o = &result[row * head_size];
        double sum = 0;
        for (int64_t key = 0; key < keys_; key++) {
            double score = ggml_fp16_to_fp32(mask_values_[row / heads * keys_ + key]);
            for (int64_t i = 0; i < head_size; i++) {
                score += scale * q[i] * ggml_fp16_to_fp32(k_values_[key * head_size + i]);
            }
            const double weight = std::exp(score);
            sum += weight;
            for (int64_t i = 0; i < head_size; i++) {
                o[i] += weight * ggml_fp16_to_fp32(v_values_[key * head_size + i]);
            }
        }
        for (int64_t i = 0; i < head_size; i++) o[i] /= sum;
    }
    return result;
}

testing::AssertionResult Graph::is_right(const float *result) const {
    const std::vector<double> exact = attend(attend({q_values_.begin(), q_values_.end()}));
    for (size_t row = 0; row < exact.size(); row += head_size) {
        double error = 0;
        double size = 0;
        for (size_t i = row; i < row + head_size; i++) {
            error += std::pow(result[i] - exact[i], 2);
            size += std::pow(exact[i], 2);
        }
        // ggml's own limit, but for each row.
        if (!(error <= 5e-4 * size)) {
            return testing::AssertionFailure()
                   << "row " << row / head_size << " has a squared error of " << error / size;
        }
    }
    return testing::AssertionSuccess();
}

} // namespace vkatest
