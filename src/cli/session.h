/* A runtime as the options describe it, with the means to compile its pipelines on many threads. */
#ifndef VKA_CLI_SESSION_H
#define VKA_CLI_SESSION_H

#include "base/workers.h"
#include "cli/options.h"
#include "runtime/hooks.h"

#include <stdio.h>

typedef enum cli_purpose {
    CLI_TO_RUN,
    CLI_TO_TUNE /* With a spare context for each job, and nothing read from or written to disk. */
} cli_purpose;

typedef struct cli_session {
    const cli_options *options;
    cli_purpose purpose;
    vka_runtime *runtime;
    vka_device_info device;
    vka_context_info context;
    int validation_messages;
    double last_timed; /* When the GPU was last kept busy, by vka__seconds. */

    size_t jobs;              /* Threads to compile on. */
    vka_context *own_context; /* The runtime's. */
    size_t
        plan_count; /* Plans of that context, which keep their pipelines alive for the runtime. */
    vka_plan **plans;

    /* More contexts on the runtime's device and pipeline cache. A profile belongs to a context, so
     * each thread that compiles a candidate needs its own. */
    size_t spare_count;
    vka_context *spares[VKA__MAX_THREADS];
} cli_session;

/* Close it also after a failure. */
vka_status cli_session_open(cli_session *session, const cli_options *options, cli_purpose purpose,
                            vka_error *error);

/* Returns `status`, or a failure if the validation layer has reported anything. */
vka_status cli_session_close(cli_session *session, vka_status status, vka_error *error);

/* The version, the device, its driver and its path. */
void cli_session_introduce(const cli_session *session, FILE *stream);

#endif
