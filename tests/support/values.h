// A case's tensors on the host, in the shapes that the API gives them.
#pragma once

#include "support/array.h"
#include "support/case.h"

namespace vkatest {

struct Inputs {
    Array q, k, v, d_o, d_lse;
    Array mask, bias, block_mask;
    Array slopes;             // (1, 1, 1 or B, Hq)
    Array sinks;              // (1, 1, 1, Hq)
    Array k_source, v_source; // What a quantised K or V was made from; else absent.
    Array k_new, v_new;
    Array cos, sin; // (1, 1, positions, rotary_size / 2)
    Array keep;     // Dropout's decisions, (B, Hq, Sq, Sk).
};

struct Outputs {
    Array o, lse, lse_residue;
    Array d_q, d_k, d_v, d_bias, d_sinks;
    Array k, v; // The cache after an append.

    bool operator==(const Outputs &other) const = default;
};

// Standard-normal values, with NaN in each token that no sequence uses. Leaves `keep` absent.
Inputs make_inputs(const Case &c);

// Zeros in the shapes of the outputs that the case asks for, apart from the cache.
Outputs make_outputs(const Case &c);

Array normal_array(const Shape &shape, vka_type type, uint64_t seed, const char *purpose);
void round_array(vka_type type, Array &array);

// Whether the reference computes query `i` of `count`.
bool is_sampled(const Case &c, int64_t i, int64_t count);

} // namespace vkatest
