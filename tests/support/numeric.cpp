#include "support/numeric.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>

namespace vkatest {
namespace {

struct Format {
    const char *name;
    int64_t size;
    int fraction_bits;
    int max_exponent;
    double accuracy_unit;
};

Format format_of(vka_type type) {
    if (type == f16) return {"f16", 2, 10, 15, 0x1p-11};
    if (type == bf16) return {"bf16", 2, 7, 127, 0x1p-8};
    if (type == q8_0) return {"q8_0", 34, 0, 0, 0};
    if (type == q4_0) return {"q4_0", 18, 0, 0, 0};
    if (type == q4_1) return {"q4_1", 20, 0, 0, 0};
    if (type == q5_0) return {"q5_0", 22, 0, 0, 0};
    if (type == q5_1) return {"q5_1", 24, 0, 0, 0};
    if (type == iq4_nl) return {"iq4_nl", 18, 0, 0, 0};
    return {"f32", 4, 23, 127, 0x1p-18};
}

double power_of_two(int exponent) {
    return std::bit_cast<double>(static_cast<uint64_t>(exponent + 1023) << 52);
}

int exponent_of(double value) {
    return static_cast<int>(std::bit_cast<uint64_t>(value) >> 52 & 0x7ff) - 1023;
}

uint32_t half_bits(double rounded) {
    const uint32_t sign = std::signbit(rounded) ? 0x8000 : 0;
    if (std::isnan(rounded)) return 0x7e00;
    if (std::isinf(rounded)) return sign | 0x7c00;
    // A normal number's leading one carries into the exponent field.
    const int exponent = std::max(exponent_of(rounded), -14);
    const auto steps = static_cast<uint32_t>(std::abs(rounded) * power_of_two(10 - exponent));
    return sign | ((static_cast<uint32_t>(exponent + 14) << 10) + steps);
}

double half_value(uint32_t bits) {
    const int field = static_cast<int>(bits >> 10 & 31);
    const uint32_t fraction = bits & 1023;
    double size = field == 0 ? fraction * 0x1p-24 : (1024 + fraction) * power_of_two(field - 25);
    if (field == 31) size = fraction == 0 ? infinity : not_a_number;
    return (bits & 0x8000) != 0 ? -size : size;
}

} // namespace

const char *type_name(vka_type type) {
    return format_of(type).name;
}

bool is_quantised(vka_type type) {
    return type >= q8_0;
}

int64_t block_columns(vka_type type) {
    return is_quantised(type) ? 32 : 1;
}

int64_t element_size(vka_type type) {
    return format_of(type).size;
}

double accuracy_unit(vka_type type) {
    return format_of(type).accuracy_unit;
}

vka_type coarser(vka_type a, vka_type b) {
    return accuracy_unit(a) >= accuracy_unit(b) ? a : b;
}

double round_to(vka_type type, double value) {
    const Format format = format_of(type);
    if (std::isnan(value)) return value;
    if (exponent_of(value) > format.max_exponent) return std::copysign(infinity, value);
    // The sum's last bit has the weight of the format's last bit, so the addition rounds.
    const int exponent = std::max(exponent_of(value), 1 - format.max_exponent);
    const double shifter = power_of_two(exponent - format.fraction_bits + 52);
    const double size = (std::abs(value) + shifter) - shifter;
    if (exponent_of(size) > format.max_exponent) return std::copysign(infinity, value);
    return std::copysign(size, value);
}

double round_significand(vka_type type, double value) {
    int exponent = 0;
    const double significand = std::frexp(value, &exponent);
    return std::ldexp(round_to(type, significand), exponent);
}

void store_element(vka_type type, double value, uint8_t *bytes) {
    const double rounded = round_to(type, value);
    const auto single = std::bit_cast<uint32_t>(static_cast<float>(rounded));
    if (type == f32) {
        std::memcpy(bytes, &single, sizeof single);
        return;
    }
    const auto bits = static_cast<uint16_t>(type == f16 ? half_bits(rounded) : single >> 16);
    std::memcpy(bytes, &bits, sizeof bits);
}

double load_element(vka_type type, const uint8_t *bytes) {
    if (type == f32) {
        float single = 0;
        std::memcpy(&single, bytes, sizeof single);
        return single;
    }
    uint16_t bits = 0;
    std::memcpy(&bits, bytes, sizeof bits);
    return type == f16 ? half_value(bits) : std::bit_cast<float>(uint32_t{bits} << 16);
}

} // namespace vkatest
