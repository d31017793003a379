/* The specialisation constants, as X(id, GLSL type, GLSL name, C name, default).
 *
 * A kernel's tensors fall on two sides: those as wide as Q and K (_QK) and those as wide as V and
 * O (_V). On each side it may hold rows in registers, stream rows through shared memory, take
 * their dot products, and sum the streamed rows by weight. */
#ifndef VKA_ABI_CONSTANTS_H
#define VKA_ABI_CONSTANTS_H

/* The values of CARE. */
#define VKA_CARE_NEVER 0U
#define VKA_CARE_ON_RETRY 1U
#define VKA_CARE_ALWAYS 2U

// clang-format off
#define VKA_CONSTANTS(X)                                                                           \
    /* Id 0 is the workgroup's size. The problem: */                                               \
    X(1,  uint, WIDTH_QK,          width_qk,          16)                                          \
    X(2,  uint, WIDTH_V,           width_v,           16)                                          \
    X(3,  uint, HELD_TYPE_QK,      held_type_qk,      1)                                           \
    X(4,  uint, HELD_TYPE_V,       held_type_v,       1)                                           \
    X(5,  uint, STREAMED_TYPE_QK,  streamed_type_qk,  1)                                           \
    X(6,  uint, STREAMED_TYPE_V,   streamed_type_v,   1)                                           \
    X(7,  uint, RESULT_TYPE_QK,    result_type_qk,    1)                                           \
    X(8,  uint, RESULT_TYPE_V,     result_type_v,     1)                                           \
    X(9,  uint, BIAS_TYPE,         bias_type,         0) /* 0: no bias. */                         \
    X(10, uint, PAGE_SIZE,         page_size,         0)                                           \
    X(11, bool, ALIGNED,           aligned,           false) /* Else each view says if it is. */   \
    X(12, bool, BANDED,            banded,            false) /* Causal, or a window. */            \
    X(13, bool, MASKED,            masked,            false)                                       \
    X(14, bool, ALIBI,             alibi,             false)                                       \
    X(15, bool, SOFTCAP,           softcap,           false)                                       \
    X(16, bool, DROPOUT,           dropout,           false)                                       \
    X(17, bool, EXACT,             exact,             false) /* fp32 inputs: no short cuts. */     \
    X(18, bool, SCALED,            scaled,            false) /* See tile/care/rows.glsl. */        \
    X(19, uint, CARE,              care,              0) /* See tile/care.glsl. */                 \
    /* The kernel's role: */                                                                       \
    X(20, bool, HOLDS_KEYS,        holds_keys,        false)                                       \
    X(21, bool, DOTS_V,            dots_v,            false)                                       \
    X(22, bool, SUMS_QK,           sums_qk,           false)                                       \
    X(23, bool, SUMS_V,            sums_v,            false)                                       \
    /* Its tiles; see vka__tiles: */                                                               \
    X(24, uint, WARPS_M,        warps_m,        1)                                           \
    X(25, uint, STACK,             stack,             1)                                           \
    X(26, uint, WARPS_D,      warps_d,      1)                                           \
    X(27, uint, STEP,              step,              16)                                          \
    X(28, uint, STRIP,             strip,             16)                                          \
    X(29, uint, PIECES,            pieces,            1)                                           \
    X(30, uint, PREFETCH,          prefetch,          0)                                           \
    X(31, bool, TRANSPOSED,        transposed,        false) /* Summed rows are staged so. */      \
    X(32, uint, WARP_SIZE,         warp_size,         32)                                          \
    X(33, uint, FRAGMENT_ROWS,     fragment_rows,     16)                                          \
    X(34, uint, FRAGMENT,          fragment,          16)                                          \
    X(35, uint, FRAGMENTS_QK,      fragments_qk,      1) /* Across a warp's columns, */            \
    X(36, uint, FRAGMENTS_V,       fragments_v,       1)                                           \
    X(37, uint, PIECE_FRAGMENTS_QK, piece_fragments_qk, 1) /* and of those, in one piece. */       \
    X(38, uint, PIECE_FRAGMENTS_V, piece_fragments_v, 1)                                           \
    /* Shared memory, in quads; within the two buffers, in cells: */                               \
    X(39, uint, POOL_SIZE,         pool_size,         1)                                           \
    X(40, uint, PITCH_QK,          pitch_qk,          3)                                           \
    X(41, uint, PITCH_V,           pitch_v,           3)                                           \
    X(42, uint, TRANSPOSED_PITCH,  transposed_pitch,  3)                                           \
    X(43, uint, TRANSPOSED_AT_QK,  transposed_at_qk,  0) /* Within a buffer. */                    \
    X(44, uint, TRANSPOSED_AT_V,   transposed_at_v,   0)                                           \
    X(45, uint, SECOND_BUFFER_AT,  second_buffer_at,  0)                                           \
    X(46, uint, STATISTICS_AT,     statistics_at,     0)                                           \
    X(47, uint, EXCHANGE_AT,       exchange_at,       0)                                           \
    X(48, uint, SCRATCH_AT,        scratch_at,        0)                                           \
    X(49, uint, SCRATCH_PITCH,     scratch_pitch,     5)                                           \
    /* The device's matrices; see vka__layout: */                                                  \
    X(50, uint, ELEMENTS,          elements,          8)                                           \
    X(51, uint, OWN_ROWS,          own_rows,          1)                                           \
    X(52, uint, SHARERS,           sharers,           1)                                           \
    X(53, uint, LANE_BIT_ROWS,     lane_bit_rows,     0)                                           \
    X(54, uint, LANE_BIT_COLUMNS,  lane_bit_columns,  0)                                           \
    X(55, uint, OWN_ROW_OFFSETS,   own_row_offsets,   0)                                           \
    X(56, uint, ELEMENT_ROWS,      element_rows,      0)                                           \
    X(57, uint, ELEMENT_COLUMNS,   element_columns,   0)                                           \
    /* The compiler and the device; see vka__quirks: */                                            \
    X(58, bool, CONVERSION_ROUNDS, conversion_rounds, false) /* To the operands' type. */          \
    X(59, bool, ALWAYS_RESCALES,   always_rescales,   false) /* See no_rescale. */                 \
    X(60, bool, LOADS_BY_LANE,        loads_by_lane,        false) /* See load_streamed. */              \
    X(61, bool, JOINS_COPY,        joins_copy,        false) /* See tile/fork.glsl. */             \
    X(62, bool, DELAYS_LOADS,      delays_loads,      false) /* See fetch_aligned. */              \
    X(63, bool, FLUSHES,           flushes,           false) /* fp16's denormals may be lost. */   \
    X(64, uint, EXPONENTS_AT,      exponents_at,      0)                                           \
    X(65, bool, BARE_ACCESSES,     bare_accesses,     false) /* See src/vk/visibility.h. */    \
    X(66, bool, HOISTS,            hoists,            false) /* See tile/places.glsl. */           \
    /* Of a block mask; 0: none. */                                                                \
    X(67, uint, QUERY_BLOCK_SIZE,  query_block_size,  0)                                           \
    X(68, uint, KEY_BLOCK_SIZE,    key_block_size,    0)                                          \
    /* See kernels/backward/slab.glsl. */                                                          \
    X(69, bool, STORES_D_S,        stores_d_s,        false) /* For dQ: in some calls. */          \
    X(70, bool, READS_D_S,         reads_d_s,         false) /* In place of both kinds of dots. */ \
    X(71, bool, SCATTERED,         scattered,         false) /* See tile/exchange.glsl. */         \
    X(72, bool, SHUFFLES_BY_XOR,   shuffles_by_xor,   false) /* See subgroup_shuffle_xor. */       \
    X(73, bool, SINKS_PRODUCTS,    sinks_products,    false) /* See pin. */                        \
    X(74, bool, KEEPS_SCALARS,     keeps_scalars,     false) /* See advance and warp_uniform. */   \
    X(75, bool, FETCHES_LATE,      fetches_late,      false) /* See advance_pipeline. */           \
    X(76, bool, DOTS_PAIRS,        dots_pairs,        false) /* See add_pair_product. */           \
    X(77, bool, LOADS_AHEAD,       loads_ahead,       false) /* See add_dots. */                   \
    /* For the 8-bit forward: */                                                                   \
    X(78, uint, FACTORS_AT,        factors_at,        0) /* In quads of shared memory. */          \
    X(79, bool, SATURATES_DOTS,    saturates_dots,    false) /* See add_signed_dot. */             \
    /* See flex/program.glsl. */                                                                   \
    X(80, bool, MASK_PROGRAM,      mask_program,      false)                                       \
    X(81, bool, SCORE_PROGRAM,     score_program,     false)                                       \
    X(82, bool, TILE_HAS_ONE_HEAD, tile_has_one_head, false) /* Set only where blocks ask. */      \
    X(83, bool, BY_SIDE,           by_side,           false) /* See sums_side. */                 \
    X(84, bool, PACKED,            packed,            false) /* See workgroup/packing.glsl. */
// clang-format on

#ifdef GL_core_profile
#define VKA_DECLARE_CONSTANT(id, type, name, field, value)                                         \
    layout(constant_id = id) const type name = value;
VKA_CONSTANTS(VKA_DECLARE_CONSTANT)
#else
#include <stdint.h>
#define VKA_DECLARE_CONSTANT(id, type, name, field, value) uint32_t field;
/* The constant with id n is the nth word. */
typedef struct vka__constants {
    uint32_t threads;
    VKA_CONSTANTS(VKA_DECLARE_CONSTANT)
} vka__constants;
#endif

#endif
