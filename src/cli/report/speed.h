/* The report's table of times, from what `vkattn ceilings` and `vkattn bench` print. */
#ifndef VKA_CLI_REPORT_SPEED_H
#define VKA_CLI_REPORT_SPEED_H

#include "cli/report/text.h"

typedef enum cli_ceiling { CLI_MATRIX, CLI_VECTOR, CLI_MEMORY, CLI_CEILING_COUNT } cli_ceiling;

/* As `vkattn ceilings` names them. */
extern const char *const cli_ceiling_names[CLI_CEILING_COUNT];

/* Zeroed, it is empty. */
typedef struct cli_speed {
    double ceilings[CLI_CEILING_COUNT]; /* For each second. 0: not measured. */
    cli_text rows;
} cli_speed;

/* Each takes a command's output, whole or cut short. The ceilings come first. */
void cli_speed_read_ceilings(cli_speed *speed, const char *output);
void cli_speed_read_bench(cli_speed *speed, const char *output);

void cli_speed_write(const cli_speed *speed, cli_text *markdown);

#endif
