/*
 * counted WORKERS LIFE EVERY SIZE CALLS...: numbered calls, of which it keeps its own ledger.
 *
 * Each worker makes each number of CALLS in turn. Between those stages all meet, and the program
 * prints a line and reads one. With a LIFE other than 0, a worker is a series of threads that make
 * that many calls. One call in EVERY has a name of SIZE bytes.
 */
#include "ledger.h"
#include "opencl.h"

#include <pthread.h>

enum { WORKER_COUNT = 1, LIFE, EVERY, SIZE, FIRST_STAGE };

static struct ledger *ledger;
static pthread_barrier_t meeting;

struct worker {
    long number, until;
    char *name;
    pthread_t thread;
};

static __attribute__((noinline)) void call(const struct worker *worker, long index, long every)
{
    ledger->workers[worker->number].begun = index + 1;
    if (every && index % every == 0) {
        worker->name[sprintf(worker->name, "%ld %ld", worker->number, index)] = ' ';
        clCreateKernel(NULL, worker->name, NULL);
    } else {
        clSetKernelArg(NULL, (cl_uint)index, sizeof worker->number, &worker->number);
    }
    ledger->workers[worker->number].ended = index + 1;
}

static void *make_calls(void *argument)
{
    const struct worker *worker = argument;
    long every = number_argument(EVERY);

    for (long index = ledger->workers[worker->number].ended; index < worker->until; index++)
        call(worker, index, every);
    return NULL;
}

static void do_stage(struct worker *worker, long calls)
{
    long life = number_argument(LIFE), goal = worker->until + calls;

    while (life && worker->until < goal) {
        pthread_t thread;

        worker->until = worker->until + life < goal ? worker->until + life : goal;
        CHECK(pthread_create(&thread, NULL, make_calls, worker) == 0);
        pthread_join(thread, NULL);
    }
    worker->until = goal;
    make_calls(worker);
}

static void *work(void *argument)
{
    struct worker *worker = argument;
    size_t size = (size_t)number_argument(SIZE) + 32;

    worker->name = memset(calloc(size + 1, 1), '.', size);
    for (int stage = FIRST_STAGE; arguments[stage]; stage++) {
        do_stage(worker, number_argument(stage));
        pthread_barrier_wait(&meeting);
        if (arguments[stage + 1] && worker->number == 0) {
            puts("paused");
            fflush(stdout);
            getchar();
        }
        pthread_barrier_wait(&meeting);
    }
    free(worker->name);
    return NULL;
}

int main(int argc, char **argv)
{
    static struct worker workers[WORKERS];

    CHECK(argc > FIRST_STAGE);
    arguments = argv;
    ledger = open_ledger();
    ledger->pid = getpid();

    long count = number_argument(WORKER_COUNT);
    pthread_barrier_init(&meeting, NULL, (unsigned)count);
    for (long i = 1; i < count; i++) {
        workers[i].number = i;
        CHECK(pthread_create(&workers[i].thread, NULL, work, &workers[i]) == 0);
    }
    work(&workers[0]);
    for (long i = 1; i < count; i++)
        pthread_join(workers[i].thread, NULL);
    puts("done");
    return 0;
}
