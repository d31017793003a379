// The host's matrices, which are views with one row for each token.
//
// Lavapipe is slow to compile an access to memory, so the loops around these stay rolled.
#include "memory/address.glsl"

Address row_in(vka__view matrix, uint row) {
    return advance(matrix.address, row * matrix.token_stride.x);
}

float element_of(vka__view matrix, uint row, uint column) {
    return load_float(row_in(matrix, row), column);
}
