// The table of what vector instructions compute. An entry is a function of one lane's values, 32
// bits each. Reading and writing registers, with all their modifiers, is left to operands.h.
#pragma once

#include "machine/lanes.h"

#include <string>
#include <tuple>
#include <unordered_map>
#include <vector>

namespace radeon {

// How a register holds a value. 16-bit values reach a function widened, and are narrowed after it.
enum class Format : u8 {
    bits32,
    f32,
    u16,
    i16,
    f16,       // Widened to fp32.
    f16_bits,  // Left as it is, since widening would quiet a NaN.
    f16_pair,  // Both halves, left as they are.
    bf16_pair, // Likewise.
    lane_bit   // One bit for each lane, in a scalar register.
};

using Kernel = void (*)(Lanes &result, const Lanes &a, const Lanes &b, const Lanes &c);

struct Operation {
    Kernel kernel;
    Format result;
    std::vector<Format> sources;
    Kernel carry = nullptr; // Computes a second result, of one bit for each lane.
};

namespace detail {

template <class Result, class... Parameters> struct Signature {
    template <class T> static constexpr Format format() {
        if (std::is_same_v<T, bool>) return Format::lane_bit;
        return std::is_same_v<T, float> ? Format::f32 : Format::bits32;
    }

    template <class T> static constexpr Format narrow_format() {
        if (std::is_same_v<T, bool>) return Format::lane_bit;
        if (std::is_same_v<T, float>) return Format::f16;
        return std::is_signed_v<T> ? Format::i16 : Format::u16;
    }

    template <class T> static T from_bits(u32 bits) {
        if constexpr (std::is_same_v<T, float>) {
            return as_float(bits);
        } else {
            return T(bits);
        }
    }

    template <class Function, size_t... I>
    static u32 call(const std::array<u32, 3> &bits, std::index_sequence<I...>) {
        const Result result = Function{}(from_bits<Parameters>(bits[I])...);
        if constexpr (std::is_same_v<Result, float>) {
            return as_bits(result);
        } else {
            return u32(result);
        }
    }

    template <class Function>
    static void kernel(Lanes &result, const Lanes &a, const Lanes &b, const Lanes &c) {
        set_lanes(result, [&](u32 l) {
            return call<Function>({a[l], b[l], c[l]}, std::index_sequence_for<Parameters...>{});
        });
    }

    template <class Function> static Operation operation() {
        return {kernel<Function>, format<Result>(), {format<Parameters>()...}};
    }

    template <class Function> static Operation narrow_operation() {
        return {kernel<Function>, narrow_format<Result>(), {narrow_format<Parameters>()...}};
    }
};

template <class Function, class Result, class... Parameters>
Signature<Result, Parameters...> signature(Result (Function::*)(Parameters...) const);

template <class Function> using SignatureOf = decltype(signature(&Function::operator()));

} // namespace detail

// Names lack the prefix "v_". A packed instruction is its 16-bit namesake, run on each half. An
// integer operation that saturates has an entry of its own, whose name ends in " clamp".
class Operations {
public:
    static const Operation *find(const std::string &name);

    // The formats follow from the types of the function, which is a lambda with no captures.
    template <class Function> Operation &add(const std::string &name, Function) {
        return add(name, detail::SignatureOf<Function>::template operation<Function>());
    }

    // The same, with 16 bits for 32.
    template <class Function> Operation &add_narrow(const std::string &name, Function) {
        return add(name, detail::SignatureOf<Function>::template narrow_operation<Function>());
    }

    // Both: "max_u" gives max_u32 and max_u16.
    template <class Function> void add_sizes(const std::string &stem, Function function) {
        add(stem + "32", function);
        add_narrow(stem + "16", function);
    }

    template <class Function> static Kernel kernel_of(Function) {
        return detail::SignatureOf<Function>::template kernel<Function>;
    }

    Operation &add(const std::string &name, Operation operation) {
        return entries_[name] = std::move(operation);
    }

    void alias(const std::string &name, const std::string &existing) {
        add(name, Operation(entries_.at(existing)));
    }

private:
    std::unordered_map<std::string, Operation> entries_;
};

void add_float_operations(Operations &table);
void add_integer_operations(Operations &table);
void add_conversions(Operations &table);
void add_comparisons(Operations &table);

} // namespace radeon
