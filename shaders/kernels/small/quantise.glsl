// Quantises a row that lies in shared memory, to the same bytes as ggml's reference code gives.
#include "memory/quantised.glsl"

shared float new_row[1024]; // The largest head.

// a / b rounded to nearest, which a device's own division need not be. Both are normal numbers, and
// so is the result. A quotient is never halfway between two floats, so one more bit decides.
float exact_quotient(float a, float b) {
    int a_exponent, b_exponent;
    uint rest = uint(frexp(abs(a), a_exponent) * (1 << 24));
    uint divisor = uint(frexp(abs(b), b_exponent) * (1 << 24)), bits = 0;
    int exponent = a_exponent - b_exponent - 23 - int(rest < divisor);
    rest <<= uint(rest < divisor);
    ROLLED (i, 25) {
        bits = 2 * bits + uint(rest >= divisor);
        rest = 2 * (rest >= divisor ? rest - divisor : rest);
    }
    return ldexp(float((bits + 1) / 2), exponent) * sign(a) * sign(b);
}

// The first of a block's values with the largest magnitude, or else one that is NaN.
float extreme_of(uint block) {
    float extreme = 0;
    ROLLED (i, BLOCK_COLUMNS) {
        float value = new_row[block * BLOCK_COLUMNS + i];
        extreme = abs(value) > abs(extreme) || isnan(value) ? value : extreme;
    }
    return extreme;
}

// Halves go away from zero.
uint code_of_q8_0(uint column, float inverse) {
    precise float level = new_row[column] * inverse, whole = trunc(level);
    return uint(int(abs(level - whole) >= 0.5 ? whole + sign(level) : whole)) & 0xff;
}

uint code_of_q4_0(uint column, float inverse) {
    precise float code = new_row[column] * inverse + 8.5;
    return min(uint(code), 15);
}

// The two bytes from 2 `index` on in a block: first d, and then codes.
uint quantised_short(uint block, uint index, uint type) {
    // Where d is 0, infinite or NaN in fp16, the codes make no difference.
    float extreme = extreme_of(block);
    bool is_moderate = 1e-30 < abs(extreme) && abs(extreme) < 1e30;
    float d = type == Q8_0 ? abs(extreme) : extreme * -0.125;
    if (type == Q8_0 && is_moderate) d = exact_quotient(d, 127);
    if (index == 0) return narrow(vec4(d), F16).x;

    float inverse = is_moderate ? exact_quotient(1, d) : 0;
    uint first = block * BLOCK_COLUMNS + 2 * (index - 1), bits = 0;
    ROLLED (i, 2) {
        uint column = first + i;
        uint codes = type == Q8_0 ? code_of_q8_0(column, inverse)
                                  : code_of_q4_0(column, inverse) |
                                        code_of_q4_0(column + BLOCK_COLUMNS / 2, inverse) << 4;
        bits |= codes << 8 * i;
    }
    return bits;
}

// The whole workgroup calls this, once it has written new_row.
void store_quantised(Address row, uint width, uint type) {
    barrier();
    uint shorts = block_size(type) / 2;
    for (uint i = thread; i < width / BLOCK_COLUMNS * shorts; i += THREADS)
        OutShorts(row).at[i] = uint16_t(quantised_short(i / shorts, i % shorts, type));
}
