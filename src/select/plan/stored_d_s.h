/* Which problems can have dQ from a stored dS; see shaders/kernels/backward_ds.comp. */
#ifndef VKA_SELECT_PLAN_STORED_D_S_H
#define VKA_SELECT_PLAN_STORED_D_S_H

#include "select/plan/recipe.h"

/* Whether the problem and the described jobs allow it. */
bool vka__may_store_d_s(const vka__abilities *limits, const vka__recipe *recipe);

/* Whether the recipe's kernels do, and these lengths are long enough to gain by it. */
bool vka__stores_d_s(const vka__recipe *recipe, int64_t q_len, int64_t k_len);

#endif
