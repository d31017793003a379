/* The host's share of dropout; shaders/abi/dropout.h has the rest. */
#ifndef VKA_SELECT_CALL_DROPOUT_H
#define VKA_SELECT_CALL_DROPOUT_H

#include <vkattn/attention.h>

uint32_t vka__dropout_call_key(const vka_call *call);
uint32_t vka__dropout_threshold(float probability);

#endif
