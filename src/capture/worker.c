/* A worker sleeps on the count of requests, and those who asked sleep on the count of answers. */
#include "capture/worker.h"

#include "session/clock.h"
#include "session/sys.h"

#include <linux/futex.h>
#include <pthread.h>
#include <sys/prctl.h>
#include <sys/stat.h>

static _Atomic unsigned running;

static void sleep_while(_Atomic uint32_t *word, uint32_t value, uint64_t ns)
{
    struct timespec limit = {(time_t)(ns / HT_SECOND), (long)(ns % HT_SECOND)};

    HT_SYS(futex, word, FUTEX_WAIT_PRIVATE, value, &limit);
}

static void wake(_Atomic uint32_t *word)
{
    HT_SYS(futex, word, FUTEX_WAKE_PRIVATE, INT_MAX);
}

/*
 * After `main` has called pthread_exit, the process exits with its last thread. The main thread is
 * then still listed, but has no program. A folder of tasks has two links, and one for each thread.
 */
static bool only_workers_are_left(void)
{
    struct stat tasks;
    char first;

    return HT_SYS(readlinkat, AT_FDCWD, "/proc/self/exe", &first, 1) == -ENOENT &&
           HT_SYS(newfstatat, AT_FDCWD, "/proc/self/task", &tasks, 0) == 0 &&
           tasks.st_nlink <= 2 + 1 + running;
}

static void *serve(void *pointer)
{
    struct ht_worker *worker = pointer;

    HT_SYS(prctl, PR_SET_NAME, HT_WORKER_NAME);
    worker->tid = (int32_t)HT_SYS(gettid, 0);
    running++;
    do {
        sleep_while(&worker->asked, worker->done,
                    worker->period_ns ? worker->period_ns : HT_SECOND);

        uint32_t asked = worker->asked;
        if (asked != worker->done || worker->period_ns)
            worker->job(asked != worker->done);
        worker->overdue = false;
        if (atomic_exchange(&worker->done, asked) != asked)
            wake(&worker->done);
    } while (!only_workers_are_left() || worker->asked != worker->done);
    worker->pid = 0;
    running--;
    return NULL;
}

int ht_worker_start(struct ht_worker *worker)
{
    int32_t pid = (int32_t)HT_SYS(getpid, 0);
    pthread_t thread;
    int error;

    if (atomic_exchange(&worker->pid, pid) == pid)
        return 0;
    worker->tid = 0;
    worker->overdue = false;

    uint64_t mask = ht_signals_block();
    HT_KEEPING_ERRNO(error = pthread_create(&thread, NULL, serve, worker));
    ht_signals_restore(mask);
    if (error)
        worker->pid = 0;
    else
        pthread_detach(thread);
    return error;
}

void ht_worker_wake(struct ht_worker *worker)
{
    worker->asked++;
    wake(&worker->asked);
}

enum ht_worker_answer ht_worker_ask(struct ht_worker *worker)
{
    if (!worker->pid || worker->pid != HT_SYS(getpid, 0) || worker->tid == HT_SYS(gettid, 0))
        return HT_WORKER_ABSENT;

    uint64_t deadline = ht_monotonic_ns() + HT_WORKER_TIMEOUT_SECONDS * HT_SECOND;
    uint32_t request = ++worker->asked;

    wake(&worker->asked);
    for (uint32_t done; (int32_t)((done = worker->done) - request) < 0;) {
        uint64_t now = ht_monotonic_ns();

        if (worker->overdue || now >= deadline) {
            worker->overdue = true;
            return HT_WORKER_LATE;
        }
        sleep_while(&worker->done, done, deadline - now);
    }
    return HT_WORKER_DONE;
}

void ht_workers_forked(void)
{
    running = 0;
}
