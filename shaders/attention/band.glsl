// Causality and sliding windows: the query at position p sees keys p - left to p + right.
#ifndef BAND_GLSL
#define BAND_GLSL

#include "memory/sequence.glsl"

// A query's position among the keys, less its index.
int position_shift(Sequence sequence) {
    int overhang = int(sequence.keys.count) - int(sequence.queries.count);
    return launch.position_offset + (has(VKA_FLAG_TOP_LEFT) ? 0 : overhang);
}

// Seen from the queries or from the keys: token t pairs with t + lowest to t + highest of the
// `count` tokens of the other kind.
struct Band {
    int lowest, highest;
    uint count;
};

Band band_from_queries(Sequence sequence) {
    int shift = position_shift(sequence);
    return Band(shift - launch.window_left, shift + launch.window_right, sequence.keys.count);
}

Band band_from_keys(Sequence sequence) {
    Band band = band_from_queries(sequence);
    return Band(-band.highest, -band.lowest, sequence.queries.count);
}

bool band_shows(Band band, uint token, uint other) {
    bool inside = other - token - uint(band.lowest) <= uint(band.highest - band.lowest);
    return other < band.count && (!BANDED || inside);
}

// From the start of what token `opening` reaches to the end of what `closing` reaches.
Range band_between(Band band, uint opening, uint closing) {
    if (!BANDED) return Range(0, band.count);
    return Range(clamp(int(opening) + band.lowest, 0, int(band.count)),
                 clamp(int(closing) + band.highest + 1, 0, int(band.count)));
}

Range paired_with_any(Band band, Range tokens) {
    return band_between(band, tokens.begin, tokens.end - 1);
}

Range paired_with_all(Band band, Range tokens) {
    return band_between(band, tokens.end - 1, tokens.begin);
}

#endif
