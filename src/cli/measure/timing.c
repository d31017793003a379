#include "cli/measure/timing.h"

#include "base/system.h"
#include "cli/system/console.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { BATCHES = 5, MAX_REPEATS = 2000 };

typedef struct stopwatch {
    vka_runtime *runtime;
    const vka_problem *problem;
    const vka_call *call;
    cli_timing *last;
} stopwatch;

/* Runs for about `seconds`, judging by the last time, and at least once. */
static vka_status run_for(const stopwatch *watch, double seconds, vka_error *error) {
    const double fit = seconds / fmax(watch->last->seconds, 1e-6);
    double total;
    const vka_run_desc desc = {.struct_size = sizeof desc,
                               .repeats = (uint32_t)fmin(fmax(fit, 1), MAX_REPEATS),
                               .progress = cli_show_share,
                               .info = &watch->last->info,
                               .device_seconds = &total};
    VKA_TRY(vka_run(watch->runtime, watch->problem, watch->call, &desc, error));
    watch->last->seconds = total / desc.repeats;
    return VKA_OK;
}

/* Drivers lower the clock of an idle GPU, and take about as long to raise it again. */
static vka_status warm_up(const cli_session *session, const stopwatch *watch, vka_error *error) {
    if (session->device.kind == VKA_DEVICE_CPU) return VKA_OK;
    const double start = vka__seconds();
    const double end = start + fmin(start - session->last_timed, session->options->warm_up);
    do {
        VKA_TRY(run_for(watch, fmin(end - vka__seconds(), 0.02), error));
    } while (vka__seconds() < end);
    return VKA_OK;
}

static int by_value(const void *a, const void *b) {
    const double difference = *(const double *)a - *(const double *)b;
    return (difference > 0) - (difference < 0);
}

vka_status cli_time(cli_session *session, const vka_problem *problem, const vka_call *call,
                    cli_timing *timing, vka_error *error) {
    *timing = (cli_timing){.info = {.struct_size = sizeof timing->info}};
    const stopwatch watch = {session->runtime, problem, call, timing};
    VKA_TRY(run_for(&watch, 0, error));
    VKA_TRY(warm_up(session, &watch, error));

    const double wanted = session->options->seconds;
    const size_t count = timing->seconds > fmax(wanted, 0.1) ? 1 : BATCHES;
    double samples[BATCHES];
    for (size_t i = 0; i < count; i++) {
        VKA_TRY(run_for(&watch, wanted / BATCHES, error));
        samples[i] = timing->seconds;
    }
    qsort(samples, count, sizeof *samples, by_value);
    timing->seconds = samples[count / 2];
    session->last_timed = vka__seconds();
    return VKA_OK;
}

void cli_print_call_info(FILE *stream, const vka_call_info *info) {
    fprintf(stream,
            "    kernel %s, %" PRIu32 " key splits, %" PRIu32 " dispatches, %" PRIu64
            " bytes of workspace\n",
            info->kernel, info->key_splits, info->dispatches, info->workspace_size);
    for (const char *row = info->tuning; *row;) {
        const size_t length = strcspn(row, "\n");
        fprintf(stream, "    %.*s\n", (int)length, row);
        row += length + (row[length] != 0);
    }
    fflush(stream);
}
