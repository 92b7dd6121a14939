/*
 * Known amounts of GPU work. Usage: PROGRAM SCENARIO [ARGUMENT]
 * The output is one JSON object. Its `result` must be the same traced and untraced.
 */
#include "gpu.h"

#include <nvtx3/nvToolsExt.h>
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define COUNT(array) (sizeof(array) / sizeof *(array))
#define DATA_BYTES (256 << 10)
#define MANAGED_BYTES (2 << 20)
#define BLOCKS_A_MS (1000000 / NS_A_BLOCK)
#define SHORTEST_GATE_MS 20
#define LONGEST_GATE_MS 5120

/* Far beyond the hang timeout, and yet the GPU is soon free if nothing ends the program. */
#define ENDLESS_MS 30000

static const char *argument;
static void *stream;
static int *data;

static void fact(const char *name, double value)
{
    printf("\"%s\": %.17g, ", name, value);
}

static void report(long result)
{
    printf("\"result\": %ld}\n", result);
    fflush(stdout);
}

static long sum(const int *values, size_t bytes)
{
    long total = 0;

    for (size_t i = 0; i < bytes / sizeof *values; i++)
        total += values[i];
    return total;
}

static void report_data(void)
{
    static int host[DATA_BYTES / sizeof(int)];

    gpu_wait();
    gpu_copy_out(host, data, DATA_BYTES);
    report(sum(host, DATA_BYTES));
}

static void launch(enum kernel kernel, unsigned blocks, void *on)
{
    gpu_launch((struct launch){kernel, blocks, 1, .stream = on, .data = data});
}

static void ticks(int count, void *on)
{
    while (count--)
        launch(TICK, 1, on);
}

static void work(void)
{
    static int pageable[1024] = {5};
    int *pinned = gpu_allocate_pinned(DATA_BYTES);

    memset(pinned, 1, DATA_BYTES);
    gpu_copy_in(data, pinned, DATA_BYTES, stream);
    gpu_copy_in(data, pageable, sizeof pageable, stream);
    for (int i = 1; i <= 1000; i++) {
        gpu_launch((struct launch){TICK, 2, 64, 1024, 0, stream, data});
        if (i % 100 == 0)
            gpu_wait_for_stream(stream);
    }
    fact("registers", gpu_registers(TICK));
    report_data();
}

static void cluster(void)
{
    unsigned size = gpu_has_clusters() ? 2 : 0;

    gpu_launch((struct launch){TICK, 4, 32, 0, size, stream, data});
    fact("cluster", size);
    report_data();
}

/*
 * Calls `queue` while a kernel holds up the stream, so that the host's speed is in none of the
 * device's times. A gate that opens too soon is tried again, twice as long. The last round counts.
 */
static void behind_a_gate(void (*queue)(void))
{
    bool held = false;
    int rounds = 0, ms = SHORTEST_GATE_MS / 2;

    for (; !held && ms < LONGEST_GATE_MS; rounds++) {
        ms *= 2;
        nvtxMarkA("before");
        launch(GATE, ms * BLOCKS_A_MS, stream);

        void *opened = gpu_event(stream);
        queue();
        held = !gpu_event_done(opened);
        gpu_wait();
        nvtxMarkA("after");
    }
    fact("rounds", rounds);
    fact("gate_ns", ms * 1e6);
    fact("held", held);
}

static const unsigned spin_ms[] = {1, 2, 5, 20};
static void *events[COUNT(spin_ms) + 1];

static void queue_spins(void)
{
    events[0] = gpu_event(stream);
    for (size_t i = 0; i < COUNT(spin_ms); i++) {
        launch(SPIN, spin_ms[i] * BLOCKS_A_MS, stream);
        events[i + 1] = gpu_event(stream);
    }
}

static void times(void)
{
    ticks(1, stream);
    behind_a_gate(queue_spins);
    printf("\"events_ns\": [");
    for (size_t i = 0; i < COUNT(spin_ms); i++)
        printf("%s%.0f", i ? ", " : "", gpu_ns_between(events[i], events[i + 1]));
    printf("], ");
    report_data();
}

static void *side_stream;

static void spin_beside(void)
{
    launch(SPIN, BLOCKS_A_MS, side_stream);
    gpu_wait_for_stream(side_stream);
}

static void overlap(void)
{
    side_stream = gpu_stream();
    ticks(1, side_stream);
    behind_a_gate(spin_beside);
    report_data();
}

struct worker {
    pthread_t thread;
    void *stream;
    int ticks;
};

static void *tick_in_thread(void *pointer)
{
    const struct worker *worker = pointer;

    gpu_start_thread();
    for (int done = 0; done < worker->ticks; done += 50) {
        ticks(50, worker->stream);
        gpu_wait_for_stream(worker->stream);
    }
    return NULL;
}

static void threads(void)
{
    struct worker workers[4];

    for (size_t i = 0; i < COUNT(workers); i++)
        workers[i] = (struct worker){.stream = gpu_stream(), .ticks = 100 * ((int)i + 1)};
    for (size_t i = 0; i < COUNT(workers); i++)
        pthread_create(&workers[i].thread, NULL, tick_in_thread, &workers[i]);
    for (size_t i = 0; i < COUNT(workers); i++)
        pthread_join(workers[i].thread, NULL);
    report_data();
}

static void graph(void)
{
    ticks(1, stream);
    gpu_begin_capture(stream);
    for (int i = 0; i < 3; i++)
        launch(NODE, 1, stream);

    /* Time for a thread of the tracer's to wake, and to break the capture if it is going to. */
    usleep(300000);

    void *runnable = gpu_end_capture(stream);
    nvtxRangePushA("replay");
    for (int i = 0; i < 10; i++)
        gpu_launch_graph(runnable, stream);
    nvtxRangePop();
    report_data();
}

/* A GPU can hang when managed memory does not fit, so this asks for little, and looks first. */
static void managed(void)
{
    if (gpu_free_bytes() < 128 * (size_t)MANAGED_BYTES) {
        fputs("the GPU has too little memory free\n", stderr);
        exit(1);
    }

    int *values = gpu_allocate_managed(MANAGED_BYTES);
    memset(values, 1, MANAGED_BYTES);
    if (strcmp(argument, "prefetch") == 0)
        gpu_prefetch(values, MANAGED_BYTES, stream);
    gpu_launch((struct launch){TICK, MANAGED_BYTES / sizeof(int) / 512, 512, 0, 0, stream, values});
    gpu_wait();
    fact("bytes", MANAGED_BYTES);
    report(sum(values, MANAGED_BYTES));
}

static void push_in(nvtxDomainHandle_t domain, const char *name)
{
    nvtxDomainRangePushEx(domain, &(nvtxEventAttributes_t){.version = NVTX_VERSION,
                                                           .size = NVTX_EVENT_ATTRIB_STRUCT_SIZE,
                                                           .messageType = NVTX_MESSAGE_TYPE_ASCII,
                                                           .message.ascii = name});
}

/* Each number of kernels is a power of two, so a wrong sum says which went astray. */
static void ranges(void)
{
    nvtxDomainHandle_t own = nvtxDomainCreateA("solver"), library = nvtxDomainCreateA("NCCL");

    nvtxRangePushA("outer");
    ticks(1, stream);
    nvtxRangePushA("inner");
    ticks(2, stream);
    nvtxRangePop();
    push_in(library, "library");
    ticks(4, stream);
    nvtxDomainRangePop(library);
    push_in(own, "sweep");
    ticks(8, stream);
    nvtxRangePop();
    ticks(16, stream);
    nvtxDomainRangePop(own);
    ticks(32, stream);
    report_data();
}

/* Ends in the way that the argument names, straight after its work. */
static void leave(void)
{
    ticks(100, stream);
    if (strcmp(argument, "fork") == 0) {
        int status = -1;
        pid_t child = fork();

        if (child == 0)
            _exit(0);
        if (child < 0 || waitpid(child, &status, 0) != child || status != 0) {
            fprintf(stderr, "the child's status is %d\n", status);
            exit(1);
        }
    }
    report_data();
    if (strcmp(argument, "_exit") == 0)
        _exit(0);
    if (strcmp(argument, "exec") == 0)
        exit(execlp("true", "true", NULL));
}

static void fault(void)
{
    ticks(100, stream);
    gpu_wait();
    gpu_launch((struct launch){FAULT, 1, 1, .stream = stream, .data = NULL});

    int first = gpu_wait_status();
    fact("next_status", gpu_wait_status());
    report(first);
}

/* No wait comes between the kernels, so only the tracer can tell which have finished. */
static void hang(void)
{
    ticks(100, stream);
    launch(ENDLESS, ENDLESS_MS * BLOCKS_A_MS, stream);
    report_data();
}

/* Holds memory and keeps the GPU at work, until the file that the argument names is there. */
static void busy(void)
{
    gpu_allocate(1 << 30);
    nvtxMarkA("busy");
    for (int ms = 0; ms < 120000 && access(argument, F_OK) != 0; ms += 50) {
        launch(SPIN, 50 * BLOCKS_A_MS, stream);
        gpu_wait();
    }
    report_data();
}

static double now_ns(void)
{
    struct timespec time;

    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec * 1e9 + (double)time.tv_nsec;
}

/* The argument is the number of launches to time. A tenth as many come first. */
static void launches(void)
{
    int count = (int)strtol(argument, NULL, 10);

    ticks(count / 10, stream);
    gpu_wait();

    double start = now_ns();
    ticks(count, stream);
    gpu_wait();
    fact("launch_ns", (now_ns() - start) / count);
    report_data();
}

int main(int count, char **words)
{
    static const struct {
        const char *name;
        void (*run)(void);
    } scenarios[] = {
        {"work", work},         {"cluster", cluster}, {"times", times},     {"overlap", overlap},
        {"threads", threads},   {"graph", graph},     {"managed", managed}, {"ranges", ranges},
        {"leave", leave},       {"fault", fault},     {"hang", hang},       {"busy", busy},
        {"launches", launches},
    };

    argument = count > 2 ? words[2] : "";
    for (size_t i = 0; count > 1 && i < COUNT(scenarios); i++) {
        if (strcmp(words[1], scenarios[i].name) == 0) {
            gpu_start();
            stream = gpu_stream();
            data = gpu_allocate(DATA_BYTES);
            gpu_zero(data, DATA_BYTES, stream);
            gpu_wait();
            printf("{");
            scenarios[i].run();
            return 0;
        }
    }
    fputs("no such scenario\n", stderr);
    return 2;
}
