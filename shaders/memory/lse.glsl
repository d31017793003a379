// Tensors with one fp32 for each query: the LSE, its residue and its gradient.
#ifndef LSE_GLSL
#define LSE_GLSL

#include "memory/address.glsl"

// An absent tensor reads as 0.
float load_scalar(vka__view view, uint entry, uint head, uint token) {
    if (!IS_PRESENT(view)) return 0;
    return load_float(row_address(view, entry, head, token), 0);
}

vec2 load_lse(vka__result result, uint entry, uint head, uint token) {
    return vec2(load_scalar(result.lse, entry, head, token),
                load_scalar(result.residue, entry, head, token));
}

void store_scalar(vka__view view, uint entry, uint head, uint token, float value) {
    if (IS_PRESENT(view)) store_float(row_address(view, entry, head, token), 0, value);
}

void store_lse(vka__result result, uint entry, uint head, uint token, vec2 lse) {
    store_scalar(result.lse, entry, head, token, lse.x);
    store_scalar(result.residue, entry, head, token, lse.y);
}

#endif
