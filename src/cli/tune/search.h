/* Searches the tiles of one kernel at one head size, by climbing from those in use. */
#ifndef VKA_CLI_TUNE_SEARCH_H
#define VKA_CLI_TUNE_SEARCH_H

#include "cli/session.h"
#include "select/tuning/profile.h"

typedef struct cli_finding {
    bool applies; /* False if no shape that was tried runs this kernel on this device. */
    bool improved;
    vka__tuning_row row;
    double seconds_before, seconds_after;
    int tried, rejected;
} cli_finding;

/* Tries one wave of candidates, and more until `deadline`, by vka__seconds. */
vka_status cli_search(cli_session *session, const vka__profile *profile, vka__kernel kernel,
                      int64_t head_size, double deadline, cli_finding *finding, vka_error *error);

/* Only times the tiles in use. The time is infinite if their result is wrong. */
vka_status cli_time_kernel(cli_session *session, const vka__profile *profile, vka__kernel kernel,
                           int64_t head_size, cli_finding *finding, vka_error *error);

#endif
