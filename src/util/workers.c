/* Threads that last for one piece of work. */
#include "util/workers.h"

#include "schema/base.h"

#include <pthread.h>
#include <sched.h>

#define MAX_WORKERS 64U

struct worker {
    pthread_t thread;
    void (*work)(void *context, size_t number);
    void *context;
    size_t number;
};

size_t ht_workers_for(size_t tasks)
{
    cpu_set_t cores;
    size_t count = sched_getaffinity(0, sizeof cores, &cores) == 0 ? (size_t)CPU_COUNT(&cores) : 1;

    count = HT_MIN(HT_MIN(count, tasks), MAX_WORKERS);
    return HT_MAX(count, 1U);
}

static void *begin(void *pointer)
{
    const struct worker *worker = pointer;

    worker->work(worker->context, worker->number);
    return NULL;
}

void ht_workers_run(size_t count, void (*work)(void *context, size_t number), void *context)
{
    struct worker workers[MAX_WORKERS];
    size_t started = 1;

    for (; started < HT_MIN(count, MAX_WORKERS); started++) {
        workers[started] = (struct worker){.work = work, .context = context, .number = started};
        if (pthread_create(&workers[started].thread, NULL, begin, &workers[started]) != 0)
            break;
    }
    work(context, 0);
    while (--started)
        pthread_join(workers[started].thread, NULL);
}
