// What the expressions of families.py may call. `bits` makes a word of any result.

// SignedZeroInfNanPreserve for both sizes, DenormPreserve for fp16, and its rounding.
spirv_execution_mode(capabilities = [4466], 4461, 32);
#if defined(TRUNCATE)
spirv_execution_mode(capabilities = [4468], 4463, 16);
#elif defined(ROUND_TO_NEAREST)
spirv_execution_mode(capabilities = [4467], 4462, 16);
#endif

// clang-format off
uint bits(bool v) { return v ? 1 : 0; }
uint bits(uint v) { return v; }
uint bits(int v) { return uint(v); }
uint bits(uint8_t v) { return v; }
uint bits(uint16_t v) { return v; }
uint bits(int16_t v) { return uint16_t(v); }
uint bits(u16vec2 v) { return pack32(v); }
uint bits(i16vec2 v) { return uint(pack32(v)); }
uint bits(u8vec4 v) { return pack32(v); }
uint bits(i8vec4 v) { return uint(pack32(v)); }
uint bits(uvec2 v) { return v.x + 3 * v.y; }
uint bits(uvec3 v) { return bits(v.xy) + 5 * v.z; }
uint bits(uvec4 v) { return bits(v.xyz) + 7 * v.w; }
uint bits(uint64_t v) { return bits(unpack32(v)); }
uint bits(int64_t v) { return bits(uint64_t(v)); }
uint bits(float v) { return floatBitsToUint(v); }
uint bits(float16_t v) { return float16BitsToUint16(v); }
uint bits(f16vec2 v) { return packFloat2x16(v); }

uint high_product(uint a, uint b) { uint high, low; umulExtended(a, b, high, low); return high; }
int high_product(int a, int b) { int high, low; imulExtended(a, b, high, low); return high; }
uint carry(uint a, uint b) { uint carried; uaddCarry(a, b, carried); return carried; }
uint borrow(uint a, uint b) { uint borrowed; usubBorrow(a, b, borrowed); return borrowed; }
float mantissa(float a) { int power; return frexp(a, power); }
int exponent(float a) { int power; frexp(a, power); return power; }
// clang-format on

// Too long for registers, so it lies in scratch.
uint through_private_array(uint a, uint b) {
    uint items[300];
    [[dont_unroll]] for (uint i = 0; i < 300; i++)
        items[i] = a * i;
    items[a % 300] = b;
    return items[b % 300];
}

// A loop with a branch, which lanes leave at different times.
uint collatz_steps(uint n) {
    uint steps = 0;
    for (; n > 1; steps++) {
        if (n % 2 == 0) {
            n /= 2;
        } else {
            n = 3 * n + 1 + FixedWords(address).at[3]; // Zero, but the load keeps the branch.
        }
    }
    return steps;
}
