// The online softmax of one row. A weight is P = 2^((S - m) rate + WEIGHT_SHIFT), where m trails
// the row's maximum by up to HEADROOM powers of two, so that it seldom has to move.
#ifndef SOFTMAX_GLSL
#define SOFTMAX_GLSL

#include "attention/denominator.glsl"
#include "attention/score.glsl"

const float HEADROOM = 8;

// In fp16 the largest weight is 2^15, which keeps small ones clear of the denormals. The wider
// types have range to spare, and keep weights under 1 so that huge values do not overflow.
const int WEIGHT_SHIFT = OPERAND_TYPE == F16 ? 7 : -8;

struct Softmax {
    float m;
    float l;     // The sum of the weights.
    float shift; // P = 2^((S - softmax_base) rate + shift)
};
#define EMPTY_SOFTMAX Softmax(-LARGEST, 0, WEIGHT_SHIFT + weight_lead())

bool is_outgrown(Softmax row, float score) {
    return exact_difference(score, row.m) * score_rate > HEADROOM;
}

// A small m is folded into `shift`, so that a weight costs one FMA. A large one would leave a
// rounding error that swamps the weights, and must first be subtracted from the scores.
float softmax_base(Softmax row) {
    return EXACT || abs(row.m * score_rate) >= 256 || row.m == -LARGEST ? row.m : 0;
}

// Given the largest of the next scores, moves m if it must, and returns e^(m - m').
float softmax_follow(inout Softmax row, float largest) {
    if (!is_outgrown(row, largest) && !(row.m == -LARGEST && largest > row.m)) return 1;
    float shrink = exp2(exact_difference(row.m, largest) * score_rate);
    row.m = largest;
    float folded = exact_difference(largest, softmax_base(row)) * score_rate;
    row.shift = WEIGHT_SHIFT + weight_lead() - folded;
    row.l *= shrink;
    return shrink;
}

float softmax_weight(Softmax row, float score_less_base) {
    return exp2(fma(score_less_base, score_rate, row.shift));
}

// Turns the sum of a row's weighted values into the numerator of its denominator.
const float NUMERATOR_UNIT = exp2(float(-WEIGHT_SHIFT));

Denominator softmax_denominator(Softmax row) {
    precise float top = row.m * score_unit;
    return row.l == 0 ? NO_KEYS : Denominator(top, row.l * (NUMERATOR_UNIT * exp2(-weight_lead())));
}

#endif
