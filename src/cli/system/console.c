#include "cli/system/console.h"

#include <stdarg.h>

#ifdef _WIN32
#include <io.h>
#define isatty _isatty
#else
#include <unistd.h>
#endif

enum { STDERR = 2 };

static char activity[72]; /* Fits a narrow terminal, together with a percentage. */
static int shown;         /* Columns that the progress takes up. */

void cli_clear_progress(void) {
    if (shown > 0) fprintf(stderr, "\r%*s\r", shown, "");
    shown = 0;
}

void cli_print(const char *format, ...) {
    cli_clear_progress();
    va_list arguments;
    va_start(arguments, format);
    vprintf(format, arguments);
    va_end(arguments);
    fflush(stdout);
}

void cli_progress(const char *format, ...) {
    cli_clear_progress();
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(activity, sizeof activity, format, arguments);
    va_end(arguments);
    if (isatty(STDERR)) {
        shown = fprintf(stderr, "%s", activity);
    } else {
        fprintf(stderr, "%s\n", activity);
    }
}

int cli_show_share(void *user, double done) {
    (void)user;
    if (shown > 0) shown = fprintf(stderr, "\r%s %3.0f%%", activity, 100 * done);
    return 0;
}
