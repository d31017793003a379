// A strip's elements of the mask and the bias, on their way from global memory to its scores.
#ifndef MASKS_GLSL
#define MASKS_GLSL

#include "workgroup/tile.glsl"

// A lane's share of scale Q K^T + bias, in units of score_unit.
#define Scores Score[LANE_SCORES]

// ---- Whole words ----

// A lane's keys are adjacent in a row of the mask or bias only if the queries are held. Loads of
// words then differ by constant offsets, and compilers join neighbours into wider loads.
bool is_in_words(Tile tile, uint first, uint flag) {
    return !HOLDS_KEYS && has(flag) && first + STRIP <= tile.streamed.count;
}

// Of score `x` from the lane's first. Its bits never meet those of the first's own column.
uint column_offset(uint x) {
    return column_of(x) - column_of(0);
}

uint load_word(Address row, uint first, uint x, uint size) {
    uint first_word = (first + column_of(0)) / (4 / size);
    return Words(advance(row, first_word, 4)).at[column_offset(x) * size / 4];
}

// Moves the element of score `x` to the low end of its word.
uint select_element(uint word, uint x, uint size) {
    return word >> (column_of(0) * size % 4 + column_offset(x) * size % 4) * 8;
}

// ---- The bias ----

// The words of a strip's bias that were fetched ahead.
#define Bias uint[LANE_SCORES]

// RADV would wait for early loads where their branch joins, and keep their registers for nothing.
const bool FETCHES_BIAS = BIASED && DELAYS_LOADS;

bool needs_bias(Step strip) {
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

uint load_bias_bits(Tile tile, uint first, uint x) {
    return bias_bits(tile.sequence, query_of(tile, x, first), key_of(tile, x, first));
}

uint load_bias_word(Tile tile, uint first, uint x) {
    return load_word(query_of(tile, x, first).bias, first, x, element_size(BIAS_TYPE));
}

// In a whole strip of a row that starts anywhere. These loads too differ by constant offsets.
uint load_bias_element(Tile tile, uint first, uint x) {
    uint start = (first + column_of(0)) * element_size(BIAS_TYPE);
    return load_bits(advance(query_of(tile, x, first).bias, start), column_offset(x), BIAS_TYPE);
}

// Starts the loads for a strip, which add_bias waits for.
void fetch_bias(inout Bias bias, Tile tile, Step strip) {
    if (!FETCHES_BIAS) return;
    if (!needs_bias(strip)) return;
    if (HOLDS_KEYS) {
        UNROLLED (x, LANE_SCORES) bias[x] = load_bias_bits(tile, strip.first, x);
    } else if (is_in_words(tile, strip.first, VKA_FLAG_BIAS_IN_WORDS)) {
        UNROLLED (x, LANE_SCORES)
            if (!shares_word_with_previous(x)) bias[x] = load_bias_word(tile, strip.first, x);
    }
}

void add_bias(inout Scores S, Bias bias, Tile tile) {
    if (!BIASED) return;
    if (!needs_bias(this_strip(tile))) return;
    uint first = this_strip(tile).first;
    if (FETCHES_BIAS && HOLDS_KEYS) {
        UNROLLED (x, LANE_SCORES) S[x].value = with_bias(S[x].value, bias[x]);
    } else if (is_in_words(tile, first, VKA_FLAG_BIAS_IN_WORDS)) {
        uint word;
        UNROLLED (x, LANE_SCORES) {
            if (!shares_word_with_previous(x))
                word = FETCHES_BIAS ? bias[x] : load_bias_word(tile, first, x);
            S[x].value = with_bias(S[x].value, select_element(word, x, element_size(BIAS_TYPE)));
        }
    } else if (!HOLDS_KEYS && !FETCHES_BIAS && first + STRIP <= tile.streamed.count) {
        UNROLLED (x, LANE_SCORES)
            S[x].value = with_bias(S[x].value, load_bias_element(tile, first, x));
    } else {
        UNROLLED (x, LANE_SCORES)
            S[x].value = with_bias(S[x].value, load_bias_bits(tile, first, x));
    }
}

// ---- The masks ----

// Where a step lies in one block, its marks tell the block's class, and no score has to ask.
const uint HELD_BLOCK_SIZE = HOLDS_KEYS ? KEY_BLOCK_SIZE : QUERY_BLOCK_SIZE;
const uint STREAMED_BLOCK_SIZE = HOLDS_KEYS ? QUERY_BLOCK_SIZE : KEY_BLOCK_SIZE;
const bool DIVIDES_BLOCKS = HELD_BLOCK_SIZE % TILE_ROWS + STREAMED_BLOCK_SIZE % STEP == 0;
const bool MARKS_TELL_CLASS = SUMMARISED && TILE_HAS_ONE_HEAD && DIVIDES_BLOCKS;
const bool APPLIES_BLOCKS = BLOCKED && !MASK_PROGRAM && !MARKS_TELL_CLASS;

bool is_on_border(Tile tile) {
    return !covers(tile.walk.interior, this_strip(tile).first, STRIP);
}

bool needs_masks(Tile tile) {
    return (MASKED || APPLIES_BLOCKS) && (tile.walk.step.marks & ALL_SHOWN) == 0;
}

void hide_unless(inout Score score, bool is_shown) {
    score.value = is_shown ? score.value : -INFINITY;
}

void apply_band(inout Scores S, Tile tile, uint first) {
    UNROLLED (x, LANE_SCORES)
        hide_unless(S[x], band_shows(tile.band, held_token_of(tile, x), first + column_of(x)));
}

void apply_mask(inout Scores S, Tile tile, uint first) {
    if (is_in_words(tile, first, VKA_FLAG_MASK_IN_WORDS)) {
        UNROLLED (x, LANE_SCORES) {
            uint word = load_word(query_of(tile, x, first).mask, first, x, 1);
            hide_unless(S[x], (select_element(word, x, 1) & 0xff) != 0);
        }
    } else {
        UNROLLED (x, LANE_SCORES) {
            Query query = query_of(tile, x, first);
            hide_unless(S[x], mask_shows(tile.sequence, query, key_of(tile, x, first)));
        }
    }
}

// A fragment's columns all lie in one block, so its first score in a row stands for the others.
uint block_class_of(Tile tile, uint x, uint first) {
    uint streamed = first + column_offset(x) / FRAGMENT * FRAGMENT;
    uint held = held_token_of(tile, x);
    uint query = HOLDS_KEYS ? streamed : held, key = HOLDS_KEYS ? held : streamed;
    uint head = HOLDS_KEYS ? tile.streamed_head : held_head(tile, lane_row(row_of(x)));
    return block_class(tile.sequence, head, query, key);
}

void apply_block_mask(inout Scores S, Tile tile, uint first) {
    UNROLLED (x, LANE_SCORES) hide_unless(S[x], block_class_of(tile, x, first) != BLOCK_HIDDEN);
}

// S = -inf where a key is hidden. Only strips on the border of the band or of a mask pay for that.
void mask(inout Scores S, Tile tile) {
    uint first = this_strip(tile).first;
    if (is_on_border(tile)) apply_band(S, tile, first);
    if (!needs_masks(tile)) return;
    if (MASKED) apply_mask(S, tile, first);
    if (APPLIES_BLOCKS) apply_block_mask(S, tile, first);
}

#endif
