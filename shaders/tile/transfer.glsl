// Held rows in from memory, and sums out to it. For each layer of the stack a lane moves chunks of
// one row, the tile's transfer_row(layer); a row at NOWHERE is not there.
//
// Both pass through scratch that may overlap the staging buffers, so a barrier must part the two
// uses.
#ifndef TRANSFER_GLSL
#define TRANSFER_GLSL

#include "tile/products.glsl"

uint transfer_row(uint layer) {
    return stack_row(layer) + chunk_row();
}

uint transfer_chunk(uint f) {
    return head_fragment(f) * FRAGMENT_CHUNKS + chunk_index();
}

// Multiplies by 1, -1 or 0.
Chunk with_sign(Chunk operands, float sign) {
    uint flip = sign >= 0 ? 0 : OPERAND_TYPE == F32 ? 0x80000000u : 0x80008000u;
    uint keep = sign != 0 ? ~0u : 0;
    return Chunk((operands.low ^ flip) & keep, (operands.high ^ flip) & keep);
}

Chunk fetched_held[FRAGMENTS][STACK];

// Every load is in flight before the first is waited for.
void fetch_held(uint side, Address rows[STACK]) {
    UNROLLED (layer, STACK)
        UNROLLED (f, FRAGMENTS) {
            if (f < ON(side, FRAGMENTS)) {
                fetched_held[f][layer] = load_chunk(rows[layer], transfer_chunk(f), ON(side, WIDTH),
                                                    ON(side, HELD_TYPE), ALIGNED);
            }
        }
}

// Turns what was last fetched into the side's held fragments.
void commit_held(uint side, float scales[STACK], float sign) {
    UNROLLED (layer, STACK)
        UNROLLED (f, FRAGMENTS) {
            if (f < ON(side, FRAGMENTS)) {
                Chunk operands =
                    as_operand(fetched_held[f][layer], ON(side, HELD_TYPE), scales[layer]);
                held[side][f][layer] = held_from_chunk(with_sign(operands, sign));
            }
        }
}

// With `padded`, the rows are aligned and whole chunks long, whatever the head size.
void store_sums(uint side, Address rows[STACK], uint type, bool padded) {
    UNROLLED (layer, STACK)
        UNROLLED (f, FRAGMENTS) {
            if (f < ON(side, FRAGMENTS)) {
                Octet values = chunk_from_sum(sums[side][f][layer]);
                Address row = owns_chunk() ? rows[layer] : NOWHERE;
                store_chunk(row, transfer_chunk(f), ON(side, WIDTH), type, ALIGNED || padded,
                            values);
            }
        }
}

#endif
