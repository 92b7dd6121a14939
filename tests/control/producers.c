/* A program that is its own tool. Many threads make calls into a lossless and a lossy buffer. */
#include "opencl.h"

#include <hetrace/buffer.h>
#include <pthread.h>
#include <signal.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/wait.h>
#include <unistd.h>

#define THREADS 16
#define API HETRACE_KIND_OPENCL_API
#define FAILS(call, error) CHECK((call) == HETRACE_ERROR_##error)

static struct sink {
    hetrace_context_t context;
    hetrace_buffer_t buffer;
    uint64_t calls, retired, dropped;
    uint64_t open[THREADS + 1], next[THREADS + 1]; /* by external id */
} whole, lossy;

static bool lingers;
static _Atomic bool finalized;

static void take(hetrace_buffer_t buffer, const hetrace_record_t *const *records, size_t count,
                 uint64_t dropped, void *data)
{
    struct sink *sink = data;

    if (finalized)
        abort();
    if (lingers)
        usleep(5000);
    CHECK(buffer == sink->buffer && dropped >= sink->dropped);
    sink->dropped = dropped;
    for (size_t i = 0; i < count; i++) {
        const hetrace_api_record_t *call = (const void *)records[i];
        hetrace_correlation_t id = records[i]->correlation;

        if (records[i]->kind != API) {
            CHECK(sink->open[id.external] == id.internal);
            sink->open[id.external] = 0;
            sink->retired++;
        } else if (sink->calls++, sink == &whole) {
            CHECK(!sink->open[id.external] && call->failed && call->result == CL_INVALID_KERNEL);
            CHECK(!id.external || call->arguments[1].value == sink->next[id.external]++);
            sink->open[id.external] = id.internal;
        }
    }
    if (sink == &lossy)
        usleep(200);
}

static void check_refusals(void)
{
    hetrace_operation_t operation = 1 << 20;
    hetrace_buffer_t buffer;
    const char *name;

    FAILS(hetrace_context_enable(99, API, NULL, 0, whole.buffer), CONTEXT_NOT_FOUND);
    FAILS(hetrace_context_enable(whole.context, API, NULL, 0, 99), BUFFER_NOT_FOUND);
    FAILS(hetrace_context_enable(whole.context, 0, NULL, 0, whole.buffer), KIND_NOT_FOUND);
    FAILS(hetrace_context_enable(whole.context, HETRACE_KIND_MPI_API, &operation, 1, whole.buffer),
          OPERATION_NOT_FOUND);
    FAILS(hetrace_context_enable(whole.context, API, NULL, 0, whole.buffer),
          SERVICE_ALREADY_CONFIGURED);
    FAILS(hetrace_buffer_create(1, 2, HETRACE_BUFFER_DISCARD, take, NULL, &buffer),
          INVALID_ARGUMENT);
    FAILS(hetrace_operation_find(API, "clNothing", &operation), OPERATION_NOT_FOUND);
    FAILS(hetrace_kind_name(99, &name), KIND_NOT_FOUND);
    FAILS(hetrace_external_id_pop(whole.context, NULL), STACK_EMPTY);
    CHECK(strcmp(hetrace_status_name(HETRACE_ERROR_STACK_FULL), "stack full") == 0);
}

static void raise_signal(void)
{
    raise(SIGURG);
}

static void finalize(void *data)
{
    (void)data;
    finalized = true;
    if (lingers) {
        printf("%lu\n", whole.calls);
        usleep(50000);
    }
}

int hetrace_tool_initialize(hetrace_tool_t *tool)
{
    hetrace_operation_t one;

    /* This comes before the service's own handlers, so it runs while they hold their locks. */
    pthread_atfork(NULL, raise_signal, NULL);
    tool->finalize = finalize;
    CHECK(tool->version == HETRACE_BUFFER_VERSION);
    CHECK(!hetrace_operation_find(API, "clSetKernelArg", &one));
    CHECK(!hetrace_context_create(&whole.context) && !hetrace_context_create(&lossy.context));
    CHECK(!hetrace_buffer_create(1 << 16, getenv("EAGER") ? 0 : 1 << 15, HETRACE_BUFFER_LOSSLESS,
                                 take, &whole, &whole.buffer));
    CHECK(!hetrace_buffer_create(4096, 2048, HETRACE_BUFFER_DISCARD, take, &lossy, &lossy.buffer));
    CHECK(!hetrace_context_enable(whole.context, API, &one, 1, whole.buffer));
    CHECK(!hetrace_context_enable(whole.context, HETRACE_KIND_CORRELATION_ID_RETIREMENT, NULL, 0,
                                  whole.buffer));
    CHECK(!hetrace_context_enable(lossy.context, API, &one, 1, lossy.buffer));
    check_refusals();
    return 0;
}

static void *produce(void *number)
{
    uint64_t popped;

    CHECK(!hetrace_external_id_push(whole.context, (uintptr_t)number));
    ping(number_argument(2));
    clRetainSampler(NULL);
    CHECK(!hetrace_external_id_pop(whole.context, &popped) && popped == (uintptr_t)number);
    return NULL;
}

static void report(void)
{
    CHECK(!hetrace_buffer_flush(whole.buffer) && !hetrace_buffer_flush(lossy.buffer));
    printf("%lu %lu %lu %lu %lu\n", whole.calls, whole.retired, whole.dropped, lossy.calls,
           lossy.dropped);
    fflush(stdout);
}

static void many(void)
{
    pthread_t threads[THREADS];
    hetrace_context_t late;
    int started;

    FAILS(hetrace_context_create(&late), CONFIGURATION_LOCKED);
    ping(5);
    CHECK(!hetrace_context_start(whole.context) && !hetrace_context_start(lossy.context));
    for (uintptr_t i = 0; i < THREADS; i++)
        CHECK(pthread_create(&threads[i], NULL, produce, (void *)(i + 1)) == 0);
    for (int i = 0; i < THREADS; i++)
        CHECK(!hetrace_buffer_flush(lossy.buffer) && pthread_join(threads[i], NULL) == 0);
    CHECK(!hetrace_context_stop(whole.context) && !hetrace_context_stop(lossy.context));
    CHECK(!hetrace_context_is_started(whole.context, &started) && !started);
    ping(5);
    report();
}

static void forked(void)
{
    CHECK(!hetrace_context_start(whole.context));
    ping(3);
    if (fork() == 0)
        ping(2000);
    else
        wait(NULL);
    report();
}

static void ping_once(int signal)
{
    (void)signal;
    ping(1);
}

static void fork_and_wait(int signal)
{
    (void)signal;
    if (fork() == 0)
        _exit(0);
    wait(NULL);
}

static void signal_in_fork(void)
{
    CHECK(!hetrace_context_start(whole.context));
    sigaction(SIGURG, &(struct sigaction){.sa_handler = ping_once}, NULL);
    fork_and_wait(0);
    report();
}

static void fork_in_signal(void)
{
    CHECK(!hetrace_context_start(whole.context));
    ping(1);
    signal(SIGALRM, fork_and_wait);
    for (int i = 0; i < 100; i++) {
        ualarm(50, 0);
        ping(1000);
    }
    report();
}

static void *ping_often(void *times)
{
    ping((long)times);
    return NULL;
}

static void start_pinging(long times)
{
    pthread_t thread;

    lingers = true;
    CHECK(pthread_create(&thread, NULL, ping_often, (void *)times) == 0);
}

static void main_ends_first(void)
{
    CHECK(!hetrace_context_start(whole.context));
    start_pinging(3000);
    pthread_exit(NULL);
}

static void exit_among_threads(void)
{
    CHECK(!hetrace_context_start(whole.context));
    start_pinging(1L << 40);
    usleep(50000);
}

MAIN(SCENARIO(many), SCENARIO(forked), SCENARIO(signal_in_fork), SCENARIO(fork_in_signal),
     SCENARIO(main_ends_first), SCENARIO(exit_among_threads))
