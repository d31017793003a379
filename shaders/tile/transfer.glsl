// Held rows in from memory, and sums out to it. For each layer of the stack a lane moves chunks of
// one row, the tile's transfer_row(layer). A row at NOWHERE is not there.
//
// Both pass through scratch that may overlap the staging buffers, so a barrier must part the two
// uses.
#ifndef TRANSFER_GLSL
#define TRANSFER_GLSL

#include "tile/products.glsl"

uint transfer_chunk(uint f) {
    return head_fragment(f) * FRAGMENT_CHUNKS + chunk_index();
}

// Multiplies by 1, -1 or 0.
Chunk with_sign(Chunk operands, float sign) {
    uint flip = sign >= 0 ? 0 : OPERAND_TYPE == F32 ? 0x80000000u : 0x80008000u;
    uint keep = sign != 0 ? ~0u : 0;
    return Chunk((operands.low ^ flip) & keep, (operands.high ^ flip) & keep);
}

// Loads the side's held fragments, times `sign`.
void hold_rows(uint side, Address rows[STACK], bool is_aligned, float sign) {
    // Every load is in flight before the first is waited for.
    Chunk chunks[STACK][FRAGMENTS];
    UNROLLED (layer, STACK)
        UNROLLED (f, FRAGMENTS) {
            chunks[layer][f] = ZERO_CHUNK;
            if (f < ON(side, FRAGMENTS)) {
                chunks[layer][f] = load_chunk(rows[layer], transfer_chunk(f), ON(side, WIDTH),
                                              ON(side, HELD_TYPE), is_aligned);
            }
        }
    if (SCALED) {
        PerLayer magnitudes;
        UNROLLED (layer, STACK) {
            magnitudes[layer] = 0;
            UNROLLED (f, FRAGMENTS) {
                Octet values = decode(chunks[layer][f], ON(side, HELD_TYPE));
                magnitudes[layer] = max(magnitudes[layer], magnitude_of(values));
            }
        }
        find_held_exponents(side, magnitudes);
    }
    UNROLLED (layer, STACK)
        UNROLLED (f, FRAGMENTS) {
            if (f < ON(side, FRAGMENTS)) {
                Chunk operands = held_operand(side, chunks[layer][f], transfer_row(layer));
                held[side][f][layer] = held_from_chunk(with_sign(operands, sign));
            }
        }
}

// A split's sums are stored in fp32, in rows that are padded to whole chunks.
void store_sums(uint side, Address rows[STACK], bool is_split, bool is_aligned) {
    // Were its chunks numbered as in hold_rows, RADV would keep all those numbers through the loop.
    uint first_chunk = min(transfer_chunk(0), TEAMS_ACROSS * FRAGMENT_CHUNKS - 1);
    UNROLLED (layer, STACK)
        UNROLLED (f, FRAGMENTS) {
            if (f < ON(side, FRAGMENTS)) {
                Octet values = chunk_from_sum(sums[side][f][layer]);
                if (QUANTISED_V) values = in_decoded_order(values);
                Address row = owns_chunk() ? rows[layer] : NOWHERE;
                uint chunk = first_chunk + f * TEAMS_ACROSS * FRAGMENT_CHUNKS;
                uint width = ON(side, WIDTH);
                if (is_split) {
                    store_chunk(row, chunk, width, F32, true, values);
                } else {
                    store_chunk(row, chunk, width, ON(side, RESULT_TYPE), is_aligned, values);
                }
            }
        }
}

#endif
