#include "cli/system/threads.h"

#include "base/mutex.h"

#include <stdbool.h>

typedef struct task_pool {
    vka__mutex lock;
    size_t next, count;
    void (*work)(void *user, size_t thread, size_t task);
    void *user;
} task_pool;

typedef struct worker {
    task_pool *pool;
    size_t index;
} worker;

static void take_tasks(const worker *self) {
    task_pool *pool = self->pool;
    for (;;) {
        vka__mutex_lock(&pool->lock);
        const size_t task = pool->next++;
        vka__mutex_unlock(&pool->lock);
        if (task >= pool->count) return;
        pool->work(pool->user, self->index, task);
    }
}

#ifdef _WIN32
#define WIN32_LEAN_AND_MEAN
#include <windows.h>

typedef HANDLE thread;

static DWORD WINAPI thread_main(void *self) {
    take_tasks(self);
    return 0;
}

static bool start_thread(thread *handle, worker *self) {
    *handle = CreateThread(NULL, 0, thread_main, self, 0, NULL);
    return *handle != NULL;
}

static void join_thread(thread handle) {
    WaitForSingleObject(handle, INFINITE);
    CloseHandle(handle);
}

int cli_core_count(void) {
    SYSTEM_INFO info;
    GetSystemInfo(&info);
    return (int)info.dwNumberOfProcessors;
}
#else
#include <unistd.h>

typedef pthread_t thread;

static void *thread_main(void *self) {
    take_tasks(self);
    return NULL;
}

static bool start_thread(thread *handle, worker *self) {
    return pthread_create(handle, NULL, thread_main, self) == 0;
}

static void join_thread(thread handle) {
    pthread_join(handle, NULL);
}

int cli_core_count(void) {
    const long count = sysconf(_SC_NPROCESSORS_ONLN);
    return count > 0 ? (int)count : 1;
}
#endif

void cli_parallel_for(size_t task_count, size_t thread_count,
                      void (*work)(void *user, size_t thread, size_t task), void *user) {
    task_pool pool = {.count = task_count, .work = work, .user = user};
    vka__mutex_init(&pool.lock);
    worker workers[CLI_MAX_THREADS] = {{&pool, 0}};
    thread threads[CLI_MAX_THREADS];
    size_t started = 1; /* This thread is the first, and does all if no other starts. */
    for (; started < thread_count && started < task_count && started < CLI_MAX_THREADS; started++) {
        workers[started] = (worker){&pool, started};
        if (!start_thread(&threads[started], &workers[started])) break;
    }
    take_tasks(&workers[0]);
    while (--started > 0) join_thread(threads[started]);
    vka__mutex_destroy(&pool.lock);
}
