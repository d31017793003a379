/* A small attention on the production kernel, against the same sum on the host. */
#ifndef VKA_API_CHECK_KNOWN_ANSWER_H
#define VKA_API_CHECK_KNOWN_ANSWER_H

#include "api/context.h"
#include "vk/testbed.h"

/* Runs on the context's target as it stands. The testbed must have 64 KiB. */
vka_status vka__check_known_answer(vka_context *context, const vka__testbed *testbed, vka_type type,
                                   bool *passed, vka_error *error);

#endif
