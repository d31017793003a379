/* Times a call with GPU timestamps. */
#ifndef VKA_CLI_MEASURE_TIMING_H
#define VKA_CLI_MEASURE_TIMING_H

#include "cli/session.h"

typedef struct cli_timing {
    double seconds; /* Of one call: the median of a few batches. */
    vka_call_info info;
} cli_timing;

/* Warms the GPU up if it was idle, then spends about `--time` on the call. */
vka_status cli_time(cli_session *session, const vka_problem *problem, const vka_call *call,
                    cli_timing *timing, vka_error *error);

/* The kernel, its splits and its tiles, as indented lines. */
void cli_print_call_info(FILE *stream, const vka_call_info *info);

#endif
