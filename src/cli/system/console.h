/* Results go to stdout. Progress goes to stderr, where on a terminal each line replaces the last.
 */
#ifndef VKA_CLI_SYSTEM_CONSOLE_H
#define VKA_CLI_SYSTEM_CONSOLE_H

#include "base/error.h"

/* printf, after clearing the progress, and flushed. */
void cli_print(const char *format, ...) VKA_PRINTF(1);

/* Says what is being done now. */
void cli_progress(const char *format, ...) VKA_PRINTF(1);
void cli_clear_progress(void);

/* A vka_progress_fn that adds a percentage to the progress, on a terminal. */
int cli_show_share(void *user, double done);

#endif
