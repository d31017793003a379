/* Compiles pipelines ahead of their use, on many threads. */
#ifndef VKA_CLI_MEASURE_COMPILE_H
#define VKA_CLI_MEASURE_COMPILE_H

#include "cli/measure/workload.h"
#include "cli/session.h"

typedef struct cli_compilation {
    vka_problem problem;
    vka_call call;
    const char *profile;
    size_t profile_size;

    vka_status status;
    vka_error error;
    vka_call_info info;
} cli_compilation;

/* Compiles candidates into the runtime's pipeline cache. The session is for tuning. */
void cli_compile(const cli_session *session, cli_compilation *tasks, size_t count);

/* Compiles for the passes of some cases, once in a session. A failure is left for the run to
 * report. */
void cli_compile_cases(cli_session *session, const cli_case *cases, size_t count);

#endif
