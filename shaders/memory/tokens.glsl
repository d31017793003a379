// One head's rows in one sequence, contiguous or in pages.
#ifndef TOKENS_GLSL
#define TOKENS_GLSL

#include "memory/sequence.glsl"

struct Tokens {
    Address base; // Of token 0; with pages, of page 0.
    uvec2 stride;
    bool is_aligned;
    uint page_size; // 0: the rest is unused.
    uint page_count;
    uint first_slot;
    uvec2 page_stride;
    Address page_table;
};

Tokens tokens_of(vka__view view, uint batch, Span span, uint head, uint page_size) {
    bool paged = page_size != 0;
    Address base = row_address(view, paged ? 0 : span.entry, head, paged ? 0 : span.first);
    Address table = advance(call.page_table, batch, advance(NOWHERE, call.page_table_stride, 4));
    return Tokens(base, view.token_stride, view.alignment != VKA_ALIGNED_TO_ELEMENTS, page_size,
                  call.keys.entries, span.first, view.batch_stride, table);
}

uint page_of(Tokens tokens, uint token) {
    return uint(
        load_int(tokens.page_table, (tokens.first_slot + token) / max(tokens.page_size, 1)));
}

// NOWHERE if the page is not in the pool.
Address address_in_page(Tokens tokens, uint page, uint token) {
    Address address = advance(tokens.base, page, tokens.page_stride);
    address =
        advance(address, (tokens.first_slot + token) % max(tokens.page_size, 1), tokens.stride);
    return page < tokens.page_count ? address : NOWHERE;
}

Address token_address(Tokens tokens, uint token) {
    if (tokens.page_size == 0) return advance(tokens.base, token, tokens.stride);
    return address_in_page(tokens, page_of(tokens, token), token);
}

#endif
