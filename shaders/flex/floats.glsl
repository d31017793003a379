// A program's operations on floats, each with its derivative by the score. Forward and backward
// must round alike, or a huge score would miss its own LSE: hence `precise`.
#include "attention/tanh.glsl"

Value of_float(float value, float slope) {
    return floatBitsToUint(vec2(value, slope));
}

float value_of(Value a) {
    return uintBitsToFloat(a.x);
}

float slope_of(Value a) {
    return uintBitsToFloat(a.y);
}

// The chain rule, from the derivatives by a and by b. An operand that does not vary with the score
// has no term, since 0 times an infinite derivative would be NaN.
Value with_slope(const uint code, float value, Value a, float by_a, Value b, float by_b) {
    const bool a_varies = (code & VKA_STEP_A_VARIES) != 0;
    if ((code & VKA_STEP_B_VARIES) == 0) return of_float(value, a_varies ? slope_of(a) * by_a : 0);
    float through_b = slope_of(b) * by_b;
    return of_float(value, a_varies ? fma(slope_of(a), by_a, through_b) : through_b);
}

// Likewise for a function of a alone. Where a is constant, as a clamped score is, so is the result.
Value with_slope(const uint code, float value, Value a, float by_a) {
    if ((code & VKA_STEP_A_VARIES) == 0) return of_float(value, 0);
    return of_float(value, slope_of(a) == 0 ? 0 : slope_of(a) * by_a);
}

// Vulkan's division and square root may miss an exact result, and floor(6 / 3.0) must not be 1. So
// what comes from the indices takes a step of Newton's method. Scores have no use for that.
float refined(const uint code, float estimate, float residual, float rate) {
    if ((code & (VKA_STEP_A_VARIES | VKA_STEP_B_VARIES)) != 0) return estimate;
    precise float better = fma(residual, rate, estimate);
    return isnan(better) ? estimate : better;
}

// Exact at powers of two.
float binary_logarithm(float x) {
    int exponent = (floatBitsToInt(x) - floatBitsToInt(0.75)) >> 23;
    precise float value = log2(intBitsToFloat(floatBitsToInt(x) - (exponent << 23))) + exponent;
    float otherwise = x == INFINITY ? x : abs(x) < SMALLEST ? -INFINITY : uintBitsToFloat(~0u);
    return x >= SMALLEST && x < INFINITY ? value : otherwise;
}

Value apply_function(const uint code, const Value a) {
    const uint op = code & VKA_STEP_OP;
    const float ln_2 = 0.6931471805599453;
    float x = value_of(a);
    if (op == OP_FLOOR) return of_float(floor(x), 0);
    if (op == OP_ABS) return with_slope(code, abs(x), a, sign(x));
    if (op == OP_LOG2) return with_slope(code, binary_logarithm(x), a, LOG2_E / x);
    if (op == OP_EXP2) {
        float power = exp2(x);
        return with_slope(code, power, a, power * ln_2);
    }
    if (op == OP_SQRT) {
        precise float root = x < 0 ? uintBitsToFloat(~0u) : sqrt(x), rate = 0.5 / root;
        precise float residual = fma(-root, root, x);
        return with_slope(code, refined(code, root, residual, rate), a, rate);
    }
    precise float value = mix(near_tanh_ratio(x) * x, far_tanh(x), abs(x) >= TANH_IS_FAR);
    return with_slope(code, value, a, fma(-value, value, 1), a, 0);
}

Value operate_on_floats(const uint code, const Value a, const Value b) {
    const uint op = code & VKA_STEP_OP;
    float x = value_of(a), y = value_of(b);
    if (op == OP_ADD || op == OP_SUB) {
        precise float sum = op == OP_ADD ? x + y : x - y;
        return with_slope(code, sum, a, 1, b, op == OP_ADD ? 1 : -1);
    }
    if (op == OP_MUL) {
        precise float product = x * y;
        return with_slope(code, product, a, y, b, x);
    }
    if (op == OP_DIV) {
        precise float rate = 1 / y, quotient = x * rate, residual = fma(-y, quotient, x);
        return with_slope(code, refined(code, quotient, residual, rate), a, rate, b,
                          -quotient * rate);
    }
    if (op == OP_MIN || op == OP_MAX) {
        bool is_a = (op == OP_MIN ? x < y : x > y) || isnan(x);
        float slope = is_a ? slope_of(a) : slope_of(b);
        return of_float(is_a ? x : y, x == y ? (slope_of(a) + slope_of(b)) / 2 : slope);
    }
    if (op == OP_LT) return Value(x < y, 0);
    if (op == OP_LE) return Value(x <= y, 0);
    if (op == OP_GT) return Value(x > y, 0);
    if (op == OP_GE) return Value(x >= y, 0);
    if (op == OP_EQ) return Value(x == y, 0);
    if (op == OP_NE) return Value(x != y, 0);
    return apply_function(code, a);
}
