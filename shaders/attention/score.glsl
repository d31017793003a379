// What happens between one query and one key: softcap, ALiBi, programs, bias, mask and dropout.
#ifndef SCORE_GLSL
#define SCORE_GLSL

#include "abi/constants.h"
#include "abi/dropout.h"
#include "attention/band.glsl"
#include "attention/tanh.glsl"
#include "flex/program.glsl"
#include "memory/row.glsl"

const bool BIASED = BIAS_TYPE != 0, BLOCKED = KEY_BLOCK_SIZE != 0;

// Whether a score is more than a multiple of its dot product.
const bool HAS_SCORE_MOD = SOFTCAP || ALIBI || SCORE_PROGRAM, MODIFIED = HAS_SCORE_MOD || BIASED;

// A hidden key must not matter even if its dot product is infinite, which that of fp16 never is.
// A program may make any score so.
const bool DOTS_MAY_OVERFLOW = HELD_TYPE_QK != F16 || STREAMED_TYPE_QK != F16 || SCORE_PROGRAM;

// Scores that are not MODIFIED stay dot products, and the exponent applies the scale. That must be
// positive for the largest dot to be the largest score, so its sign goes into the held rows.
float score_unit = MODIFIED ? 1 : clamp(abs(launch.scale), SMALLEST, LARGEST / 2);
float score_rate = score_unit * LOG2_E;

float held_sign() {
    return MODIFIED ? 1 : sign(launch.scale);
}

// The fields of features that are off are never computed.
struct Query {
    uint index;
    int position;
    float alibi_slope;
    Address mask, bias;
    uint dropout_key;
    uvec2 plane; // Its sequence and head, as programs see them.
};

// Here and below, an index past the sequence's end reads its last entry instead: tiles overhang,
// and their results there are dropped.
Query query_at(Sequence sequence, uint head, uint index) {
    uint row = min(index, sequence.queries.count - 1);
    Query query =
        Query(index, int(index) + position_shift(sequence), 0, NOWHERE, NOWHERE, 0, uvec2(0));
    if (MASK_PROGRAM || SCORE_PROGRAM) query.plane = program_plane(sequence.batch, head);
    if (ALIBI) {
        Address slopes =
            advance(call.slopes, sequence.batch, advance(NOWHERE, call.slope_stride, 4));
        // Lavapipe runs a loop over heads once more with no lane active, and still makes this load.
        query.alibi_slope = load_float(slopes, min(head, launch.q_heads - 1));
    }
    if (MASKED) query.mask = row_address(call.mask, sequence.batch, head, row);
    if (BIASED) query.bias = row_address(call.bias, sequence.batch, head, row);
    if (DROPOUT) {
        query.dropout_key =
            vka__dropout_row_key(call.dropout_key, call.dropout_first_batch + sequence.batch,
                                 call.dropout_first_head + head, index);
    }
    return query;
}

// ---- score_mod: any function of a score, its query and its key ----

// A value, and its derivative by what it was computed from.
struct Score {
    float value, slope;
};

// Forward and backward must round alike, or a huge score would miss its own LSE: hence `precise`.
//
// Near 0 this takes tanh(x) / x, which stays right under a cap so large that x is lost.
Score softcap(float score) {
    float cap = call.softcap, x = score * max(1 / cap, SMALLEST);
    float ratio = near_tanh_ratio(x), far = far_tanh(x);
    bool is_far = abs(x) >= TANH_IS_FAR;
    precise float value = mix(ratio * score, far * cap, is_far);
    float squashed = mix(ratio * x, far, is_far);
    return Score(value, fma(-squashed, squashed, 1));
}

Score alibi(float score, Query query, uint key) {
    precise float value = score - query.alibi_slope * float(abs(query.position - int(key)));
    return Score(value, 1);
}

Score run_score_program(float score, Query query, uint key) {
    Value result = score_program(of_float(score, 1), query.plane, uvec2(query.index, key));
    return Score(value_of(result), slope_of(result));
}

// The chain rule.
void apply(inout Score score, Score function) {
    score = Score(function.value, score.slope * function.slope);
}

// Both passes take a score from here. Its slope is by scale * dot. The bias is yet to be added.
Score score_mod(float dot, Query query, uint key) {
    precise float scaled = dot * launch.scale;
    Score score = Score(scaled, 1);
    if (SOFTCAP) apply(score, softcap(score.value));
    if (ALIBI) apply(score, alibi(score.value, query, key));
    if (SCORE_PROGRAM) apply(score, run_score_program(score.value, query, key));
    return score;
}

// ---- Bias, masks and dropout ----

uint bias_bits(Sequence sequence, Query query, uint key) {
    return load_bits(query.bias, min(key, sequence.keys.count - 1), BIAS_TYPE);
}

float with_bias(float score, uint bits) {
    float bias = element_value(bits, BIAS_TYPE);
    precise float sum = score + bias;
    return DOTS_MAY_OVERFLOW && bias == -INFINITY ? bias : sum;
}

bool mask_shows(Sequence sequence, Query query, uint key) {
    return (load_from_byte(query.mask, min(key, sequence.keys.count - 1)) & 0xff) != 0;
}

// Any byte but BLOCK_HIDDEN keeps the block.
uint block_class(Sequence sequence, uint head, uint query, uint key) {
    uint row = min(query, sequence.queries.count - 1) / LARGER(QUERY_BLOCK_SIZE, 1);
    uint column = min(key, sequence.keys.count - 1) / LARGER(KEY_BLOCK_SIZE, 1);
    Address bytes = row_address(call.block_mask, sequence.batch, head, row);
    return load_from_byte(bytes, column) & 0xff;
}

bool dropout_keeps(Query query, uint key) {
    return VKA_DROPOUT_KEEPS(query.dropout_key, key, call.dropout_threshold);
}

// What the kept weights are multiplied by.
float dropout_scale() {
    return DROPOUT ? call.dropout_scale : 1;
}

#endif
