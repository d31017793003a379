/* Integer arithmetic that cannot overflow unnoticed. */
#ifndef VKA_BASE_ARITHMETIC_H
#define VKA_BASE_ARITHMETIC_H

#include <stdbool.h>
#include <stdint.h>

#define VKA_COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

static inline int64_t vka__min(int64_t a, int64_t b) {
    return a < b ? a : b;
}

static inline int64_t vka__max(int64_t a, int64_t b) {
    return a > b ? a : b;
}

static inline int64_t vka__clamp(int64_t value, int64_t low, int64_t high) {
    return vka__min(vka__max(value, low), high);
}

/* For value >= 0 and divisor > 0. */
static inline int64_t vka__ceil_div(int64_t value, int64_t divisor) {
    return value / divisor + (value % divisor != 0);
}

/* For value >= 0 and multiple > 0, both under 2^62. */
static inline int64_t vka__round_up(int64_t value, int64_t multiple) {
    return vka__ceil_div(value, multiple) * multiple;
}

/* The first power of two that is no smaller, for a value of at most 2^62. */
static inline int64_t vka__power_of_two_from(int64_t least) {
    int64_t power = 1;
    while (power < least) power *= 2;
    return power;
}

static inline uint64_t vka__min_u64(uint64_t a, uint64_t b) {
    return a < b ? a : b;
}

static inline uint64_t vka__max_u64(uint64_t a, uint64_t b) {
    return a > b ? a : b;
}

/* Sizes saturate at UINT64_MAX, so a whole formula needs one check of its result. */
static inline uint64_t vka__saturating_add(uint64_t a, uint64_t b) {
    return a > UINT64_MAX - b ? UINT64_MAX : a + b;
}

static inline uint64_t vka__saturating_mul(uint64_t a, uint64_t b) {
    const bool both_small = (a | b) >> 32 == 0; /* Spares the division. */
    return both_small || b == 0 || a <= UINT64_MAX / b ? a * b : UINT64_MAX;
}

static inline uint64_t vka__saturating_round_up(uint64_t value, uint64_t multiple) {
    return vka__saturating_add(value, (multiple - value % multiple) % multiple);
}

static inline uint64_t vka__saturating_product(uint64_t a, uint64_t b, uint64_t c) {
    return vka__saturating_mul(vka__saturating_mul(a, b), c);
}

#endif
