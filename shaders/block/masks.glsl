// A strip's elements of the mask and the bias, on their way from memory to its scores.
#ifndef MASKS_GLSL
#define MASKS_GLSL

#include "block/walk.glsl"

// ---- Whole words ----

// A lane's keys are adjacent in a row of the mask or bias only if the queries are held. Loads of
// words then differ by constant offsets, and compilers join neighbours into wider loads.
bool is_in_words(Strip strip, uint flag) {
    return !HOLDS_KEYS && has(flag) && strip.first + STRIP <= block.streamed.count;
}

// Of score `x` from the lane's first. Its bits never meet those of the first's own column.
uint column_offset(uint x) {
    return column_of(x) - column_of(0);
}

uint load_word(Address row, Strip strip, uint x, uint size) {
    uint first_word = (strip.first + column_of(0)) / (4 / size);
    return Words(advance(row, first_word, 4)).at[column_offset(x) * size / 4];
}

// Moves the element of score `x` to the low end of its word.
uint select_element(uint word, uint x, uint size) {
    return word >> (column_of(0) * size % 4 + column_offset(x) * size % 4) * 8;
}

// ---- The bias ----

uint fetched_bias[LANE_SCORES];

bool needs_bias(Strip strip) {
    return BIASED && (strip.marks & ZERO_BIAS) == 0;
}

// Such a score needs no load, and no register, of its own.
bool shares_word_with_previous(uint x) {
    uint size = element_size(BIAS_TYPE);
    return !HOLDS_KEYS && x % 2 == 1 &&
           element_row(x % ELEMENTS) == element_row((x - 1) % ELEMENTS) &&
           element_column_offset(x % ELEMENTS) * size / 4 ==
               element_column_offset((x - 1) % ELEMENTS) * size / 4;
}

uint load_bias_bits(Strip strip, uint x) {
    return bias_bits(block.sequence, query_of(x, strip.first), key_of(x, strip.first));
}

uint load_bias_word(Strip strip, uint x) {
    return load_word(query_of(x, strip.first).bias, strip, x, element_size(BIAS_TYPE));
}

// RADV would wait for early loads where their branch joins, and keep their registers for nothing.
const bool FETCHES_BIAS = BIASED && DELAYS_LOADS;

// Starts the loads, which add_bias waits for.
void fetch_bias(Strip strip) {
    if (!FETCHES_BIAS) return;
    if (!needs_bias(strip)) return;
    if (HOLDS_KEYS) {
        UNROLLED (x, LANE_SCORES) fetched_bias[x] = load_bias_bits(strip, x);
    } else if (is_in_words(strip, VKA_FLAG_BIAS_IN_WORDS)) {
        UNROLLED (x, LANE_SCORES)
            if (!shares_word_with_previous(x)) fetched_bias[x] = load_bias_word(strip, x);
    }
}

void add_bias(inout Scores scores, Strip strip) {
    if (!BIASED) return;
    if (!needs_bias(strip)) return;
    if (FETCHES_BIAS && HOLDS_KEYS) {
        UNROLLED (x, LANE_SCORES) scores[x] = with_bias(scores[x], fetched_bias[x]);
    } else if (is_in_words(strip, VKA_FLAG_BIAS_IN_WORDS)) {
        uint word;
        UNROLLED (x, LANE_SCORES) {
            if (!shares_word_with_previous(x))
                word = FETCHES_BIAS ? fetched_bias[x] : load_bias_word(strip, x);
            scores[x] = with_bias(scores[x], select_element(word, x, element_size(BIAS_TYPE)));
        }
    } else {
        UNROLLED (x, LANE_SCORES) scores[x] = with_bias(scores[x], load_bias_bits(strip, x));
    }
}

// ---- The masks ----

bool needs_masks(Strip strip) {
    return (MASKED || BLOCKED) && (strip.marks & ALL_SHOWN) == 0;
}

void apply_mask(inout Scores scores, Strip strip) {
    if (is_in_words(strip, VKA_FLAG_MASK_IN_WORDS)) {
        UNROLLED (x, LANE_SCORES) {
            uint word = load_word(query_of(x, strip.first).mask, strip, x, 1);
            scores[x] = (select_element(word, x, 1) & 0xff) != 0 ? scores[x] : -INFINITY;
        }
    } else {
        UNROLLED (x, LANE_SCORES) {
            bool shown =
                mask_shows(block.sequence, query_of(x, strip.first), key_of(x, strip.first));
            scores[x] = shown ? scores[x] : -INFINITY;
        }
    }
}

// A fragment's columns all lie in one block, so its first score in a row stands for the others.
void apply_block_mask(inout Scores scores, Strip strip) {
    UNROLLED (x, LANE_SCORES) {
        uint first = strip.first + column_offset(x) / FRAGMENT * FRAGMENT;
        uint query = HOLDS_KEYS ? first : held_token_of(x),
             key = HOLDS_KEYS ? held_token_of(x) : first;
        uint head = HOLDS_KEYS ? block.streamed_head : held_head(lane_row(row_of(x)));
        scores[x] = block_is_kept(block.sequence, head, query, key) ? scores[x] : -INFINITY;
    }
}

#endif
