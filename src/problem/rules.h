/* Checks that problems and calls share. */
#ifndef VKA_PROBLEM_RULES_H
#define VKA_PROBLEM_RULES_H

#include "base/error.h"

static inline vka_status vka__check_range(const char *field, int64_t value, int64_t low,
                                          int64_t high, const char *rule, vka_error *error) {
    if (value >= low && value <= high) return VKA_OK;
    return vka__invalid(error, rule, "%s is %" PRId64 "; it must be from %" PRId64 " to %" PRId64,
                        field, value, low, high);
}

/* Names the field as the caller wrote it, such as "problem.head_size". */
#define VKA_CHECK_RANGE(owner, field, low, high, rule)                                             \
    VKA_TRY(vka__check_range(#owner "." #field, (owner)->field, low, high, rule, error))

/* Aligned rows are a multiple of this many elements. */
enum { VKA_ALIGNED_COLUMNS = 2 };

#endif
