// The element types as the tests see them, written without any of the library's code.
#pragma once

#include <vkattn/attention.h>

#include <cstdint>
#include <limits>

namespace vkatest {

constexpr vka_type f16 = VKA_TYPE_F16;
constexpr vka_type bf16 = VKA_TYPE_BF16;
constexpr vka_type f32 = VKA_TYPE_F32;
constexpr vka_type q8_0 = VKA_TYPE_Q8_0;
constexpr vka_type q4_0 = VKA_TYPE_Q4_0;
constexpr vka_type q4_1 = VKA_TYPE_Q4_1;
constexpr vka_type q5_0 = VKA_TYPE_Q5_0;
constexpr vka_type q5_1 = VKA_TYPE_Q5_1;
constexpr vka_type iq4_nl = VKA_TYPE_IQ4_NL;

constexpr double infinity = std::numeric_limits<double>::infinity();
constexpr double not_a_number = std::numeric_limits<double>::quiet_NaN();

const char *type_name(vka_type type);
bool is_quantised(vka_type type);

// A row is stored as blocks of so many columns. A floating-point type has one in each.
int64_t block_columns(vka_type type);
// The bytes of one such block.
int64_t element_size(vka_type type);

// The `u` of the accuracy rule. Quantised values count as exact.
double accuracy_unit(vka_type type);
vka_type coarser(vka_type a, vka_type b);

// To nearest, ties to even, with subnormals and overflow to infinity.
double round_to(vka_type type, double value);
// To the type's precision, whatever the value's size.
double round_significand(vka_type type, double value);
void store_element(vka_type type, double value, uint8_t *bytes);
double load_element(vka_type type, const uint8_t *bytes);

} // namespace vkatest
