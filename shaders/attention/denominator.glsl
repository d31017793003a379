// A softmax's denominator, and its logarithm.
#ifndef DENOMINATOR_GLSL
#define DENOMINATOR_GLSL

// Close values cancel exactly only if the subtraction is not fused with what surrounds it.
float exact_difference(float a, float b) {
    precise float difference = a - b;
    return difference;
}

// sum * e^top
struct Denominator {
    float top, sum;
};
const Denominator NO_KEYS = Denominator(-LARGEST, 0);

// Adds `other`, and returns what the numerators of the two are to be multiplied by.
vec2 join(inout Denominator total, Denominator other) {
    float top = max(total.top, other.top);
    vec2 factors = exp(vec2(exact_difference(total.top, top), exact_difference(other.top, top)));
    total = Denominator(top, total.sum * factors.x + other.sum * factors.y);
    return factors;
}

// A row that sees nothing gives 0.
float reciprocal(Denominator total) {
    return total.sum == 0 ? 0 : 1 / total.sum;
}

// A residue that says that one term is the whole sum. As a number it is too small to matter.
const float SOLE_TERM = SMALLEST;

// The LSE, and what rounding took from it: all of log(sum), when `top` is huge.
vec2 logarithm(Denominator total) {
    if (total.sum == 0) return vec2(-INFINITY, 0);
    if (abs(total.sum - 1) <= 1.0 / (1 << 22)) return vec2(total.top, SOLE_TERM);
    float small = log(total.sum);
    precise float lse = total.top + small;
    precise float taken = lse - total.top;
    precise float residue = (total.top - (lse - taken)) + (small - taken);
    return vec2(lse, isinf(lse) ? 0 : residue);
}

Denominator from_logarithm(vec2 lse) {
    return lse.x == -INFINITY ? NO_KEYS : Denominator(lse.x, exp(lse.y));
}

#endif
