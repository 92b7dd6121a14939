/* Threads that last for one piece of work. */
#include "util/workers.h"

#include "schema/base.h"

#include <pthread.h>
#include <sched.h>

#define MAX_WORKERS 64U

struct work {
    ht_task *run;
    void *context;
    size_t tasks;
    _Atomic size_t next_task, next_worker;
};

size_t ht_workers_for(size_t tasks)
{
    cpu_set_t cores;
    size_t count = sched_getaffinity(0, sizeof cores, &cores) == 0 ? (size_t)CPU_COUNT(&cores) : 1;

    count = HT_MIN(HT_MIN(count, tasks), MAX_WORKERS);
    return HT_MAX(count, 1U);
}

static void take_tasks(struct work *work, size_t worker)
{
    for (size_t task; (task = work->next_task++) < work->tasks;)
        work->run(work->context, task, worker);
}

static void *begin(void *pointer)
{
    struct work *work = pointer;

    take_tasks(work, work->next_worker++);
    return NULL;
}

void ht_workers_run(size_t workers, size_t tasks, ht_task *run, void *context)
{
    struct work work = {run, context, tasks, 0, 1};
    pthread_t threads[MAX_WORKERS];
    size_t started = 1;

    while (started < HT_MIN(workers, MAX_WORKERS) &&
           pthread_create(&threads[started], NULL, begin, &work) == 0)
        started++;
    take_tasks(&work, 0);
    while (--started)
        pthread_join(threads[started], NULL);
}
