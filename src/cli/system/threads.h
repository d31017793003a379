/* Threads on POSIX and Win32. */
#ifndef VKA_CLI_SYSTEM_THREADS_H
#define VKA_CLI_SYSTEM_THREADS_H

#include <stddef.h>

enum { CLI_MAX_THREADS = 32 };

int cli_core_count(void);

/* Calls `work` for each task below `task_count`, on up to `thread_count` threads, and waits. */
void cli_parallel_for(size_t task_count, size_t thread_count,
                      void (*work)(void *user, size_t thread, size_t task), void *user);

#endif
