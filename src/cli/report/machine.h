/* What the report says of the computer. None of it touches a GPU's driver. */
#ifndef VKA_CLI_REPORT_MACHINE_H
#define VKA_CLI_REPORT_MACHINE_H

#include "cli/report/text.h"

/* Adds lines on the system, the processor, the memory, and the variables that steer drivers. */
void cli_describe_machine(cli_text *text);

#endif
