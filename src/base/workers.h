/* Threads that share out numbered tasks, and sleep in between. */
#ifndef VKA_BASE_WORKERS_H
#define VKA_BASE_WORKERS_H

#include "base/mutex.h"

#include <stdbool.h>
#include <stddef.h>

enum { VKA__MAX_THREADS = 32 };

/* `thread` is 0 for the thread that asked for the work. */
typedef void (*vka__work_fn)(void *user, size_t thread, size_t task);

typedef struct vka__worker {
    struct vka__workers *pool;
#ifdef _WIN32
    void *handle;
#else
    pthread_t handle;
#endif
} vka__worker;

/* For one thread at a time. Zeroed, it is stopped. It must not move until it is stopped again. */
typedef struct vka__workers {
    size_t thread_count; /* With the caller's, which has the first entry. */
    vka__worker threads[VKA__MAX_THREADS];

    vka__mutex lock; /* Guards the rest. */
    vka__condition has_tasks, is_done;
    bool stopping;
    vka__work_fn work;
    void *user;
    size_t task_count, taken, finished;
} vka__workers;

size_t vka__core_count(void);

/* `thread_count` includes the caller, who does all the work if no other thread starts. */
void vka__workers_start(vka__workers *pool, size_t thread_count);
/* Calls `work` for each task below `task_count`, and waits. */
void vka__workers_run(vka__workers *pool, size_t task_count, vka__work_fn work, void *user);
/* Does nothing if it is stopped. */
void vka__workers_stop(vka__workers *pool);

#endif
