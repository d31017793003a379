// Writes one word (work.split) of a mask's summary, for a kernel that holds tile_rows rows of the
// subject and streams the other kind in steps of tile_columns.
#version 460
#include "prelude.glsl"

#include "block/summary.glsl"
#include "kernels/small/small.glsl"

shared uint word;

// The summary of up to four of a row's bytes.
uint summarise_bytes(Address row, uint key, uint count) {
    uint bytes = load_from_byte(row, key), loaded = 4 - (row.x + key) % 4;
    if (loaded < count) bytes |= load_from_byte(row, key + loaded) << (8 * loaded);
    uint marks = 0x80808080u >> (8 * (4 - count));
    uint shown = (((bytes & 0x7f7f7f7fu) + 0x7f7f7f7fu) | bytes) & marks;
    return (shown != 0 ? SOME_SHOWN : 0) | (shown != marks ? SOME_HIDDEN : 0);
}

Range run_within(uint index, uint length, uint limit) {
    return Range(index * length, min((index + 1) * length, limit));
}

void main() {
    Work work = this_work();
    bool holds_keys = launch.subject == VKA_SUBJECT_K;
    uint step = launch.tile_columns, fold = holds_keys ? 1 : launch.group;
    Range held =
        run_within(work.tile, launch.tile_rows, holds_keys ? launch.k_len : launch.q_len * fold);
    Range streamed =
        run_within(work.split, step * VKA_STEPS_PER_WORD, holds_keys ? launch.q_len : launch.k_len);
    Range rows = holds_keys ? streamed : held, keys = holds_keys ? held : streamed;

    // Rows that a broadcast makes equal are read once.
    bool same_heads = fold == 1 || BROADCASTS(call.mask.head_stride);
    bool same_rows = same_heads && BROADCASTS(call.mask.token_stride);
    uint first_head = work.head * fold;
    if (same_heads) {
        rows = Range(rows.begin / fold, CEIL_DIV(rows.end, fold));
        fold = 1;
    }
    if (same_rows) rows.end = rows.begin + 1;

    if (thread == 0) word = 0;
    barrier();
    uint bits = 0, row_words = CEIL_DIV(keys.end - keys.begin, 4);
    for (uint i = thread; i < (rows.end - rows.begin) * row_words; i += THREADS) {
        uint row = rows.begin + i / row_words, key = keys.begin + i % row_words * 4;
        Address address = row_address(call.mask, work.batch, first_head + row % fold, row / fold);
        uint place = ((holds_keys ? row : key) - streamed.begin) / step;
        bits |= summarise_bytes(address, key, min(keys.end - key, 4)) << (2 * place);
    }
    atomicOr(word, holds_keys && same_rows ? bits * EVERY_STEP : bits, RELAXED(gl_ScopeWorkgroup));
    barrier();
    if (thread == 0) {
        OutWords(summary_address(work.batch, work.head, launch.heads, work.tile)).at[work.split] =
            word;
    }
}
