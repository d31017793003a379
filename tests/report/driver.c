/* A Vulkan driver that names the user's home folder as it is loaded, and then crashes or hangs, as
 * the variable FAULT says. For Linux. */
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

__attribute__((constructor)) static void fail(void) {
    const char *fault = getenv("FAULT"), *home = getenv("HOME");
    fprintf(stderr, "driver: reading %s/settings\n", home ? home : "");
    if (fault && strcmp(fault, "hang") == 0) pause();
    raise(SIGSEGV);
}
