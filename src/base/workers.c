#include "base/workers.h"

#include <string.h>

/* The lock is held, but not during a task. */
static void take_tasks(vka__workers *pool, size_t thread) {
    while (pool->taken < pool->task_count) {
        const size_t task = pool->taken++;
        vka__mutex_unlock(&pool->lock);
        pool->work(pool->user, thread, task);
        vka__mutex_lock(&pool->lock);
        if (++pool->finished == pool->task_count) vka__condition_wake_all(&pool->is_done);
    }
}

static void serve(const vka__worker *self) {
    vka__workers *pool = self->pool;
    vka__mutex_lock(&pool->lock);
    for (;;) {
        take_tasks(pool, (size_t)(self - pool->threads));
        if (pool->stopping) break;
        vka__condition_wait(&pool->has_tasks, &pool->lock);
    }
    vka__mutex_unlock(&pool->lock);
}

#ifdef _WIN32
#define WIN32_LEAN_AND_MEAN
#include <windows.h>

static DWORD WINAPI thread_main(void *self) {
    serve(self);
    return 0;
}

static bool start_thread(vka__worker *worker) {
    worker->handle = CreateThread(NULL, 0, thread_main, worker, 0, NULL);
    return worker->handle != NULL;
}

static void join_thread(const vka__worker *worker) {
    WaitForSingleObject(worker->handle, INFINITE);
    CloseHandle(worker->handle);
}

size_t vka__core_count(void) {
    SYSTEM_INFO info;
    GetSystemInfo(&info);
    return info.dwNumberOfProcessors;
}
#else
#include <unistd.h>

static void *thread_main(void *self) {
    serve(self);
    return NULL;
}

static bool start_thread(vka__worker *worker) {
    return pthread_create(&worker->handle, NULL, thread_main, worker) == 0;
}

static void join_thread(const vka__worker *worker) {
    pthread_join(worker->handle, NULL);
}

size_t vka__core_count(void) {
    const long count = sysconf(_SC_NPROCESSORS_ONLN);
    return count > 0 ? (size_t)count : 1;
}
#endif

void vka__workers_start(vka__workers *pool, size_t thread_count) {
    *pool = (vka__workers){.thread_count = 1};
    vka__mutex_init(&pool->lock);
    vka__condition_init(&pool->has_tasks);
    vka__condition_init(&pool->is_done);
    while (pool->thread_count < thread_count && pool->thread_count < VKA__MAX_THREADS) {
        vka__worker *worker = &pool->threads[pool->thread_count];
        worker->pool = pool;
        if (!start_thread(worker)) break;
        pool->thread_count++;
    }
}

void vka__workers_run(vka__workers *pool, size_t task_count, vka__work_fn work, void *user) {
    vka__mutex_lock(&pool->lock);
    pool->work = work;
    pool->user = user;
    pool->task_count = task_count;
    pool->taken = pool->finished = 0;
    vka__condition_wake_all(&pool->has_tasks);
    take_tasks(pool, 0);
    while (pool->finished < task_count) vka__condition_wait(&pool->is_done, &pool->lock);
    vka__mutex_unlock(&pool->lock);
}

void vka__workers_stop(vka__workers *pool) {
    if (pool->thread_count == 0) return;
    vka__mutex_lock(&pool->lock);
    pool->stopping = true;
    vka__condition_wake_all(&pool->has_tasks);
    vka__mutex_unlock(&pool->lock);
    for (size_t i = 1; i < pool->thread_count; i++) join_thread(&pool->threads[i]);
    vka__condition_destroy(&pool->has_tasks);
    vka__condition_destroy(&pool->is_done);
    vka__mutex_destroy(&pool->lock);
    memset(pool, 0, sizeof *pool);
}
