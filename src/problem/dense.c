/* The size of a row, and the two usual layouts of a tensor. */
#include "abi/formats.h"
#include "base/arithmetic.h"

#include <vkattn/attention.h>

uint64_t vka_row_size(vka_type type, int64_t columns) {
    const vka__format format = vka__format_of(type);
    if (!format.name || columns < 0 || columns % format.block_elements != 0) return 0;
    return vka__saturating_mul((uint64_t)columns / format.block_elements, format.block_bytes);
}

/* A dense (batch, outer, inner, columns) array, with `outer` as its head axis. */
static vka_tensor dense(uint64_t address, vka_type type, int64_t batch, int64_t outer,
                        int64_t inner, int64_t columns) {
    const vka_tensor refused = {.address = address};
    if (batch < 0 || outer < 0 || inner < 0 || columns < 0) return refused;
    const uint64_t outer_stride = vka__saturating_mul((uint64_t)inner, (uint64_t)columns);
    const uint64_t batch_stride = vka__saturating_mul((uint64_t)outer, outer_stride);
    const uint64_t rows =
        vka__saturating_mul(vka__saturating_mul((uint64_t)batch, (uint64_t)outer), (uint64_t)inner);
    const uint64_t size = vka__saturating_mul(rows, vka_row_size(type, columns));
    if ((outer_stride | batch_stride | size) > INT64_MAX) return refused;
    return (vka_tensor){address, size, (int64_t)batch_stride, (int64_t)outer_stride, columns};
}

vka_tensor vka_tensor_bhsd(uint64_t address, vka_type type, int64_t batch, int64_t heads,
                           int64_t tokens, int64_t columns) {
    return dense(address, type, batch, heads, tokens, columns);
}

vka_tensor vka_tensor_bshd(uint64_t address, vka_type type, int64_t batch, int64_t tokens,
                           int64_t heads, int64_t columns) {
    const vka_tensor outer = dense(address, type, batch, tokens, heads, columns);
    return (vka_tensor){address, outer.size, outer.batch_stride, outer.token_stride,
                        outer.head_stride};
}
