// Drivers' own tanh is too coarse near 0, and some give NaN far from it.
#ifndef TANH_GLSL
#define TANH_GLSL

// Choose between the two forms with `mix`. With `?:` NVIDIA's compiler branches for each score.
const float TANH_IS_FAR = 0.3;

// tanh(x) / x from its series, for an x nearer to 0 than that.
float near_tanh_ratio(float x) {
    float square = x * x;
    float series = fma(square, fma(square, 62.0 / 2835, -17.0 / 315), 2.0 / 15);
    return fma(square, fma(square, series, -1.0 / 3), 1);
}

float far_tanh(float x) {
    return 1 - 2 / (exp2(clamp(x, -15, 15) * (2 * LOG2_E)) + 1);
}

#endif
