"""GLSL expressions that lead the compiler to each family of instructions, and values for them.

An expression reads a, b and c, of its family's type, and x, y and z, which are their bits. Only
what GLSL defines is used, so that every driver must give the same.
"""

from typing import NamedTuple

import numpy as np


def floats(values, dtype):
    both = np.array([*values, *(-v for v in values)], dtype)
    return both.view(f"u{both.itemsize}").astype(np.uint32)


WORDS = np.array(
    [
        *(0, 1, 2, 7, 15, 16, 31, 32, 33, 0x7F, 0x80, 0xFF, 0x100, 0x7FFF, 0x8000, 0xFFFF),
        *(0x10000, 0x7FFFFF, 0x800000, 0xFFFFFF, 0x7FFFFFFF, 0x80000000, 0x80008000),
        *(0xFFFF0000, 0xFFFFFFFE, 0xFFFFFFFF, 0x12345678, 0xDEADBEEF),
    ],
    np.uint32,
)
SPECIAL = [0.0, 0.5, 1.0, 1.5, 2.5, np.inf, np.nan]
SINGLES = floats([*SPECIAL, 1 + 2**-23, 1 / 3, 2**-126, 2**23 + 1, 2.0**31, 3.4e38, 255.5], "f4")
HALVES = floats([*SPECIAL, 1 + 2**-10, 1 / 3, 2**-14, 2**-24, 3 * 2**-16, 1025, 65504], "f2")
# Around where fp16 rounds up, overflows and underflows.
NEAR_HALVES = floats(
    [*SPECIAL, 1 + 2**-11, 1 + 3 * 2**-11, 1 + 2**-11 + 2**-23, 65519, 65520, 2**-25, 3 * 2**-25],
    "f4",
)
# Their products and sums are exact, so it is all the same whether a driver fuses them.
SHORT = [0.0, 0.25, 0.75, 1.0, 1.5, 2.0, 3.0, 5.0, 7.0, np.inf, np.nan]
MODERATE = floats([0.001, 0.1, 0.5, 1.0, 1 + 2**-23, 1.7, 2.0, 3.0, 10.0, 17.3, 40.0], "f4")


class Family(NamedTuple):
    operands: str  # A key of OPERANDS.
    values: np.ndarray
    result: str  # word, float or halves.
    expressions: list[str]
    opcodes: str  # What must have been executed on some GPU, for the family to be worth its name.
    tolerance: float = 0  # Relative to a result, or to 1 if that is more.
    ignores_sign_of_zero: bool = False
    modes: str = ""


# A type, and how to make one from the bits in `@`.
OPERANDS = {
    "uint": ("uint", "@"),
    "int": ("int", "int(@)"),
    "float": ("float", "uintBitsToFloat(@)"),
    "half": ("float16_t", "unpackFloat2x16(@).x"),
    "halves": ("f16vec2", "unpackFloat2x16(@)"),
    "ushort": ("uint16_t", "uint16_t(@)"),
    "short": ("int16_t", "int16_t(@ >> 16)"),
    "ushorts": ("u16vec2", "unpack16(@)"),
    "shorts": ("i16vec2", "unpack16(int(@))"),
    "ulong": ("uint64_t", "pack64(uvec2(@, @ * 0x9e3779b9u + x))"),
    "long": ("int64_t", "int64_t(pack64(uvec2(@ * 0x9e3779b9u + x, @)))"),
}

RELATIONS = [f"a {relation} b" for relation in ("<", "<=", ">", ">=", "==", "!=")]
LOGIC = ["a & b", "a | b", "a ^ b", "~a", "a & ~b", "a | ~b", "~(a ^ b)", "~(a & b)", "~(a | b)"]
SUMS = ["a + b", "a - b", "7 - a", "a * b", "a * b + c", "a + b + c"]
EXTREMES = [
    *("min(a, b)", "max(a, b)", "min(min(a, b), c)", "max(max(a, b), c)"),
    *("min(max(a, b), c)", "max(min(a, b), c)"),
]
ROUNDINGS = ["floor(a)", "ceil(a)", "trunc(a)", "roundEven(a)"]
ARITHMETIC = ["a + b", "a - b", "a * b", "-a * abs(b)", "abs(a) - b", "-abs(a) + b", *ROUNDINGS]
FLOAT_RELATIONS = [*RELATIONS, *(f"!({r})" for r in RELATIONS), "isnan(a)", "isinf(a)"]


def narrow_integers(shift, *more):
    shifts = [f"a << ({shift})", f"a >> ({shift})"]
    return ["a + b", "a - b", "a * b", "a * b + c", *LOGIC[:4], *EXTREMES[:4], *shifts, *more]


def pairs(halves):
    return halves | np.roll(halves, 5) << 16


FAMILIES = {
    "unsigned": Family(
        "uint",
        WORDS,
        "word",
        [
            *(*SUMS, *LOGIC, *RELATIONS, *EXTREMES, "a / (b | 1)", "a % (b | 1)", "a / 7"),
            *("a | b | c", "a ^ b ^ c", "(a & b) | c", "(a & b) | (~a & c)", "(a ^ b) + c"),
            *("high_product(a, b)", "carry(a, b)", "borrow(a, b)", "a < b ? c : a + 1"),
            *("a + min(b, ~a)", "max(a, b) - b", "clamp(a, 5, 1000)", "max(a, b) - min(a, b)"),
            *("(a >> 8) * (b >> 8)", "(a & 0xffffff) * (b & 0xffffff) + c", "(a & 0xffff) * 9"),
            *("a * 2 + b", "a * 4 + b", "a * 8 + b", "a * 16 + b", "a + 30000", "a < 40000"),
        ],
        "v_add3_u32 v_mul_hi_u32 v_mad_u32_u24 v_bfi_b32 v_min3_u32 v_cndmask_b32 v_add_co_u32 "
        "clamp s_mul_hi_u32 s_cselect_b32 s_lshl2_add_u32 s_min_u32 s_xnor_b32",
    ),
    "signed": Family(
        "int",
        WORDS,
        "word",
        [
            *(*RELATIONS, *EXTREMES, "abs(a)", "sign(a)", "-a", "clamp(a, -5, 1000)", "a / 7"),
            *("high_product(a, b)", "(a << 8 >> 8) * (b << 8 >> 8) + c", "a >> (b & 31)"),
            *("findMSB(a)", "int(int8_t(a))", "int(int16_t(a))", "a < -300", "a * -300"),
            "bitfieldExtract(a, b & 15, c & 15)",
        ],
        "v_med3_i32 v_mul_hi_i32 v_bfe_i32 v_cls_i32 s_abs_i32 s_bfe_i32 s_sext_i32_i8 s_ashr_i32",
    ),
    "bits": Family(
        "uint",
        WORDS,
        "word",
        [
            *("a << (b & 31)", "a >> (b & 31)", "(a << (b & 31)) + c", "a << (b & 31) | c"),
            *("(a + b) << (c & 31)", "a << 8 | b >> 24", "a << 5 | a >> 27", "(a >> 5 & 1) != 0"),
            *("bitCount(a) + b", "findLSB(a)", "findMSB(a)", "bitfieldReverse(a)"),
            "bitfieldExtract(a, int(b & 15), int(c & 15))",
            "bitfieldInsert(a, z, int(b & 15), int(c >> 4 & 15))",
            *("(a >> 8 & 255) + (b >> 16)", "(a >> 24) * (b & 255)", "(a & 0xffff) | b << 16"),
            *("a >> 16 | (b & 0xffff0000)", "(a & 0xffff) | (b & 0xffff0000)", "a >> 16 | b << 16"),
            "unpack8(a).wzyx",
            "u8vec4(unpack8(a).yw, unpack8(b).zx)",
            "unpack8(a) + unpack8(b)",
            "i8vec4(unpack8(a)) >> int8_t(3)",
            "dotPacked4x8EXT(a, b) + c",
            "dotPacked4x8EXT(int(a), int(b)) + int(c)",
            "dotPacked4x8EXT(int(a), b)",
            "dotPacked4x8AccSatEXT(int(a), int(b), int(c))",
        ],
        "v_perm_b32 v_bfe_u32 v_bfrev_b32 v_lshl_or_b32 v_dot4_u32_u8 v_dot4_i32_iu8 src0_sel "
        "s_brev_b32 s_bfe_u32 s_bcnt1_i32_b32 s_pack_ll_b32_b16",
    ),
    "ushort": Family(
        "ushort",
        WORDS,
        "word",
        narrow_integers("b & 15us", *RELATIONS, "a + min(b, ~a)", "uint(a) * uint(b) + z"),
        "v_add_nc_u16 v_mul_lo_u16 v_lshlrev_b16 v_cmp_lt_u16 v_max_u16",
    ),
    "short": Family(
        "short",
        WORDS,
        "word",
        narrow_integers("b & 15s", *RELATIONS, "abs(a)", "int(a) * int(b) + int(z)"),
        "v_ashrrev_i16 v_cmp_lt_i16 v_min_i16",
    ),
    "ushorts": Family(
        "ushorts",
        WORDS,
        "word",
        narrow_integers(
            "b & 15us", "a.yx + b.xx", "a + 3us", "a - u16vec2(1, 999)", "max(a, b) - b"
        ),
        "v_pk_add_u16 v_pk_mul_lo_u16 v_pk_lshrrev_b16 v_pk_max_u16",
    ),
    "shorts": Family(
        "shorts",
        WORDS,
        "word",
        narrow_integers("b & 15s", "a + -3s", "abs(a)"),
        "v_pk_ashrrev_i16 v_pk_min_i16",
    ),
    "ulong": Family(
        "ulong",
        WORDS,
        "word",
        [
            *("a + b", "a - b", "a * b", "uint64_t(x) * y + c", *LOGIC[:5], *RELATIONS),
            *("a << (y & 63)", "a >> (y & 63)", "a + 0xfffffff0ul", "a - 5"),
        ],
        "v_add_co_ci_u32 v_lshlrev_b64 v_cmp_lt_u64 s_addc_u32 s_lshr_b64 s_and_b64",
    ),
    "long": Family(
        "long",
        WORDS,
        "word",
        [*RELATIONS, "a >> (y & 63)", "int64_t(int(x)) * int(y) + c", "abs(a)", "a < -1"],
        "v_ashrrev_i64 v_cmp_lt_i64 s_ashr_i64",
    ),
    "float": Family(
        "float",
        SINGLES,
        "float",
        [*ARITHMETIC, "a * 0.5", "(a + b) * 2", "a + 0.15915494", "4 - a", "a < b ? -c : abs(a)"],
        "v_add_f32 v_mul_f32 v_rndne_f32 v_dual_mul_f32 s_add_f32 s_floor_f32",
    ),
    "float relations": Family(
        "float", SINGLES, "word", FLOAT_RELATIONS, "v_cmp_lt_f32 v_cmp_neq_f32 s_cmp_lt_f32"
    ),
    "float extremes": Family(
        "float",
        SINGLES[~np.isnan(SINGLES.view("f4"))],
        "float",
        [*EXTREMES, "clamp(a * b, 0, 1)", "clamp(a, -2, 3)", "max(abs(a), abs(b))", "sign(a)"],
        "v_max_f32 v_max3_f32 v_min_num_f32",
        ignores_sign_of_zero=True,
    ),
    "transcendental": Family(
        "float",
        MODERATE,
        "float",
        [
            *("exp2(a)", "log2(abs(a))", "1 / a", "a / b", "sqrt(abs(a))", "inversesqrt(abs(a))"),
            *("sin(a)", "cos(a)", "fract(a)", "ldexp(a, int(y >> 23 & 15) - 8)"),
            *("mantissa(a)", "float(exponent(a))", "exp2(a * 1e30) > 1 ? 1.0 : exp2(a * 1e30)"),
        ],
        "v_exp_f32 v_log_f32 v_rcp_f32 v_rsq_f32 v_sqrt_f32 v_sin_f32 v_ldexp_f32 v_s_exp_f32",
        tolerance=1e-5,
    ),
    "half": Family(
        "half",
        HALVES,
        "halves",
        [*ARITHMETIC, "a * 0.5hf", "a < b ? -c : a"],
        "v_add_f16 s_mul_f16",
    ),
    "half relations": Family("half", HALVES, "word", FLOAT_RELATIONS, "v_cmp_lt_f16 s_cmp_lt_f16"),
    "halves": Family(
        "halves",
        pairs(HALVES),
        "halves",
        [
            *(
                *ARITHMETIC,
                "a.yx * b.xx",
                "a * 2.0hf",
                "a + f16vec2(1, 0.3)",
                "f16vec2(-a.x, a.y) + b",
            ),
            *("f16vec2(a.y, b.x)", "f16vec2(a.x * b.y, a.y + c.x)"),
        ],
        "v_pk_add_f16 v_pk_mul_f16 op_sel_hi neg_lo",
    ),
    "halves extremes": Family(
        "halves",
        pairs(HALVES[~np.isnan(HALVES.astype("u2").view("f2"))]),
        "halves",
        [*EXTREMES, "clamp(a * 0.5hf, 0.0hf, 1.0hf)", "max(max(a.x, a.y), b.y)"],
        "v_pk_max_f16 v_pk_min_num_f16",
        ignores_sign_of_zero=True,
    ),
    "fused": Family(
        "float",
        floats(SHORT, "f4"),
        "float",
        ["fma(a, b, c)", "fma(-a, abs(b), -c)", "fma(a, 1.25, c)", "fma(a, b, 1.25)"],
        "v_fma_f32 v_fmac_f32 s_fmac_f32",
        ignores_sign_of_zero=True,
    ),
    "fused halves": Family(
        "halves",
        pairs(floats(SHORT, "f2")),
        "halves",
        [
            *("fma(a, b, c)", "fma(a.yx, -b, c.xx)", "fma(a.x, b.y, c.y)", "fma(a, f16vec2(2), c)"),
            "f16vec2(fma(vec2(a), vec2(b.yx), vec2(c)))",
            "float16_t(fma(float(a.y), -abs(float(b.x)), float(z & 7)))",
            "float16_t(float(a.y) * float(z & 7) + float(c.x) * 0.5)",
        ],
        "v_pk_fma_f16 v_fma_mix_f32",
        ignores_sign_of_zero=True,
    ),
    "to halves": Family(
        "float",
        NEAR_HALVES,
        "halves",
        ["float16_t(a)", "f16vec2(a, b)", "f16vec2(-a, abs(b))", "float16_t(a) * float16_t(b)"],
        "v_cvt_f16_f32 s_cvt_f16_f32",
        modes="ROUND_TO_NEAREST",
    ),
    "truncated to halves": Family(
        "float",
        NEAR_HALVES,
        "halves",
        ["float16_t(a)", "f16vec2(a, b)"],
        "v_cvt_pk_rtz_f16_f32",
        modes="TRUNCATE",
    ),
    "from halves": Family(
        "halves",
        pairs(HALVES),
        "float",
        ["float(a.x)", "float(a.y)", "-abs(float(a.y))", "float(a.x) * float(b.y)"],
        "v_cvt_f32_f16 s_cvt_hi_f32_f16",
    ),
    "from integers": Family(
        "uint",
        WORDS,
        "float",
        [
            *("float(a)", "float(int(a))", *(f"float(a >> {8 * i} & 255)" for i in range(4))),
            *("float(int8_t(a >> 8))", "float(int16_t(a >> 16))", "float(a >> 4 & 15) - 8"),
            *("float(float16_t(uint16_t(a & 2047)))", "float(float16_t(int8_t(a)))"),
        ],
        "v_cvt_f32_u32 v_cvt_f32_i32 v_cvt_f32_ubyte0 s_cvt_f32_u32",
    ),
    "to integers": Family(
        "float",
        SINGLES[np.abs(SINGLES.view("f4")) < 2**31],
        "word",
        [
            *("int(a)", "uint(abs(a))", "int(floor(a))", "int16_t(float16_t(clamp(a, -3, 3)))"),
            "uint16_t(float16_t(clamp(a, 0, 256)))",
        ],
        "v_cvt_i32_f32 v_cvt_u32_f32 s_cvt_i32_f32",
        modes="ROUND_TO_NEAREST",
    ),
    "loads": Family(
        "uint",
        WORDS,
        "word",
        [
            *("FixedBytes(address).at[a % 999]", "int(int8_t(FixedBytes(address).at[a % 999]))"),
            *("FixedShorts(address).at[a % 999]", "int(int16_t(FixedShorts(address).at[a % 999]))"),
            "u16vec2(FixedShorts(address).at[a % 999], FixedShorts(address).at[b % 999])",
            "u16vec2(FixedBytes(address).at[a % 999], FixedBytes(address).at[b % 999 + 9])",
            *(
                f"Fixed{view}(address).at[a % 999]"
                for view in ("Words", "Pairs", "Triples", "Quads")
            ),
            *("through_private_array(a, b)", "collatz_steps(a & 255)"),
        ],
        "global_load_u8 global_load_i16 global_load_b96 global_load_d16_hi_b16 global_load_dwordx4 "
        "s_load_b128 s_load_u8 scratch_load_b32 scratch_store_dword s_cbranch_scc1",
    ),
}
