/* Programs for the stand-in runtime. Each checks what its own signals and its data show. */
#include "kernel.h"
#include "late.h"
#include "scenario.h"

#include <dlfcn.h>
#include <inttypes.h>
#include <pthread.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

#define OK(call) CHECK((call) == HSA_STATUS_SUCCESS)
#define NONE ((hsa_signal_t){0})
#define ORDERED (1 << HSA_PACKET_HEADER_BARRIER)
#define BATCH 50

static hsa_agent_t agents[3];
static uint64_t kernel_object;
static uint32_t private_bytes;
static char source[4096], target[4096];

static hsa_status_t add_agent(hsa_agent_t agent, void *count)
{
    agents[(*(int *)count)++] = agent;
    return HSA_STATUS_SUCCESS;
}

static void load(const char *name)
{
    hsa_code_object_reader_t reader;

    OK(hsa_code_object_reader_create_from_memory(name, strlen(name), &reader));
    OK(hsa_executable_freeze((hsa_executable_t){1}, NULL));
    OK(hsa_executable_symbol_get_info((hsa_executable_symbol_t){1},
                                      HSA_EXECUTABLE_SYMBOL_INFO_KERNEL_OBJECT, &kernel_object));
}

static void start(void)
{
    OK(hsa_init());
    OK(hsa_iterate_agents(add_agent, &(int){0}));
    load("add.kd");
    for (size_t i = 0; i < sizeof source; i++)
        source[i] = (char)(i * 7 + 1);
}

static hsa_queue_t *new_queue(int gpu, hsa_queue_type32_t type)
{
    hsa_queue_t *queue;

    OK(hsa_queue_create(agents[1 + gpu], 64, type, NULL, NULL, 0, 0, &queue));
    return queue;
}

static hsa_signal_t new_signal(hsa_signal_value_t value)
{
    hsa_signal_t signal;

    OK(hsa_signal_create(value, 0, NULL, &signal));
    return signal;
}

static hsa_signal_value_t wait_for(hsa_signal_t signal)
{
    return hsa_signal_wait_scacquire(signal, HSA_SIGNAL_CONDITION_LT, 1, UINT64_MAX,
                                     HSA_WAIT_STATE_BLOCKED);
}

static void submit(hsa_queue_t *queue, const void *packet)
{
    uint64_t index = hsa_queue_add_write_index_relaxed(queue, 1);

    memcpy((char *)queue->base_address + index % queue->size * 64, packet, 64);
    hsa_signal_store_screlease(queue->doorbell_signal, (hsa_signal_value_t)index);
}

static void launch(hsa_queue_t *queue, struct kernel_arguments *kernel, hsa_signal_t done)
{
    const hsa_kernel_dispatch_packet_t packet = {
        .header = HSA_PACKET_TYPE_KERNEL_DISPATCH | ORDERED,
        .setup = 3,
        .workgroup_size_x = 64,
        .workgroup_size_y = 2,
        .workgroup_size_z = 1,
        .grid_size_x = 1000,
        .grid_size_y = 8,
        .grid_size_z = 3,
        .private_segment_size = private_bytes,
        .group_segment_size = 512,
        .kernel_object = kernel_object,
        .kernarg_address = kernel,
        .completion_signal = done,
    };

    submit(queue, &packet);
}

static void finish(hsa_queue_t *queue, hsa_signal_t done)
{
    hsa_signal_store_screlease(done, 1);
    submit(queue, &(hsa_barrier_and_packet_t){.header = HSA_PACKET_TYPE_BARRIER_AND | ORDERED,
                                              .completion_signal = done});
    CHECK(wait_for(done) == 0);
}

/* Every other kernel has a signal, which a whole batch shares. */
static void run_batches(hsa_queue_t *queue, long count)
{
    struct kernel_arguments kernel = {.ticks = 100};
    hsa_signal_t done = new_signal(0);

    for (long launched = 0; launched < count; launched += BATCH) {
        hsa_signal_store_screlease(done, BATCH / 2);
        for (int i = 0; i < BATCH; i++)
            launch(queue, &kernel, i % 2 ? done : NONE);
        CHECK(wait_for(done) == 0 && kernel.runs == launched + BATCH);
    }
    OK(hsa_signal_destroy(done));
}

static void kernels(void)
{
    start();

    hsa_queue_t *queue = new_queue(0, HSA_QUEUE_TYPE_SINGLE);
    run_batches(queue, number_argument(2));
    OK(hsa_queue_destroy(queue));
    OK(hsa_shut_down());
}

static void late(void)
{
    struct kernel_arguments kernel = {.ticks = 100};

    start();

    hsa_queue_t *queue = new_queue(1, HSA_QUEUE_TYPE_SINGLE);
    hsa_signal_t done = new_signal(0);
    LATE(launch(queue, &kernel, NONE))
    finish(queue, done);
    OK(hsa_shut_down());
}

static void restart(void)
{
    kernels();
    kernels();
}

static void *run_thread(void *gpu)
{
    for (int round = 0; round < 4; round++) {
        hsa_queue_t *queue = new_queue((int)(intptr_t)gpu, HSA_QUEUE_TYPE_SINGLE);

        run_batches(queue, 100);
        OK(hsa_queue_destroy(queue));
    }
    return NULL;
}

static void threads(void)
{
    pthread_t ids[4];

    start();
    for (intptr_t i = 0; i < 4; i++)
        CHECK(pthread_create(&ids[i], NULL, run_thread, (void *)(intptr_t)(i > 0)) == 0);
    for (int i = 0; i < 4; i++)
        pthread_join(ids[i], NULL);
    OK(hsa_shut_down());
}

static void names(void)
{
    static char long_name[3000 + 1];

    start();

    hsa_queue_t *queue = new_queue(0, HSA_QUEUE_TYPE_SINGLE);
    struct kernel_arguments kernel = {.ticks = 1, .gate = new_signal(1)};
    launch(queue, &kernel, NONE);
    load("_Z5scaleIfEvPT_.kd");
    launch(queue, &kernel, NONE);
    load(memset(long_name, 'k', sizeof long_name - 1));
    launch(queue, &kernel, NONE);
    kernel_object++;
    launch(queue, &kernel, NONE);
    hsa_signal_store_screlease(kernel.gate, 0);
    finish(queue, new_signal(0));
}

static void copy(int to, int from, size_t size, hsa_signal_t done)
{
    OK(hsa_amd_memory_async_copy(target, agents[to], source, agents[from], size, 0, NULL, done));
}

static void copies(void)
{
    start();

    hsa_signal_t done = new_signal(5), gate = new_signal(1);
    OK(hsa_amd_memory_async_copy(target, agents[1], source, agents[0], 1000, 1, &gate, done));
    copy(0, 2, 200, done);
    copy(1, 2, 30, done);
    copy(0, 0, 4, done);
    copy(1, 0, 0, done);
    OK(hsa_amd_memory_async_copy_rect(&(hsa_pitched_ptr_t){target, 16, 128}, &(hsa_dim3_t){0},
                                      &(hsa_pitched_ptr_t){source, 16, 128}, &(hsa_dim3_t){0},
                                      &(hsa_dim3_t){16, 8, 2}, agents[1], hsaHostToDevice, 0, NULL,
                                      done));
    CHECK(hsa_signal_load_scacquire(done) == 5 && !target[0]);
    hsa_signal_store_screlease(gate, 0);
    CHECK(wait_for(done) == 0 && memcmp(source, target, 1000) == 0);
    OK(hsa_signal_destroy(done));
    OK(hsa_signal_destroy(gate));
    OK(hsa_shut_down());
}

static void one_copy(void)
{
    hsa_status_t (*on_engine)(void *, hsa_agent_t, const void *, hsa_agent_t, size_t, uint32_t,
                              const hsa_signal_t *, hsa_signal_t, unsigned, bool) =
        dlsym(RTLD_DEFAULT, "hsa_amd_memory_async_copy_on_engine");

    start();

    hsa_signal_t done = new_signal(1);
    OK(on_engine(target, agents[1], source, agents[0], 77, 0, NULL, done, 2, true));
    printf("%" PRId64 "\n", wait_for(done));
}

static void kernel_and_copy(hsa_queue_t *queue, size_t size)
{
    hsa_signal_t done = new_signal(2);
    struct kernel_arguments kernel = {.ticks = size};

    launch(queue, &kernel, done);
    copy(1, 0, size, done);
    CHECK(wait_for(done) == 0);
}

static void marked(void)
{
    start();

    hsa_queue_t *queue = new_queue(0, HSA_QUEUE_TYPE_SINGLE);
    hetrace_range_push("step");
    kernel_and_copy(queue, 1);
    hetrace_range_pop();
    hetrace_stop();
    kernel_and_copy(queue, 2);
    hetrace_start();
    kernel_and_copy(queue, 3);
}

static void refused(void)
{
    hsa_queue_t *queue;

    start();

    hsa_agent_t host = agents[0], gpu = agents[1], nobody = {99};
    hsa_signal_t done = new_signal(1), unknown = {9999};
    printf("%#x\n", hsa_amd_memory_async_copy(NULL, gpu, source, host, 8, 0, NULL, done));
    printf("%#x\n", hsa_amd_memory_async_copy(target, nobody, source, host, 8, 0, NULL, done));
    printf("%#x\n", hsa_amd_memory_async_copy(target, gpu, source, host, 8, 0, NULL, NONE));
    printf("%#x\n", hsa_amd_memory_async_copy(target, gpu, source, host, 8, 0, NULL, unknown));
    printf("%#x\n", hsa_amd_memory_async_copy_rect(NULL, NULL, NULL, NULL, NULL, gpu,
                                                   hsaHostToDevice, 0, NULL, done));
    printf("%#x\n", hsa_queue_create(gpu, 63, HSA_QUEUE_TYPE_SINGLE, NULL, NULL, 0, 0, &queue));
    printf("%#x\n", hsa_queue_create(gpu, 64, HSA_QUEUE_TYPE_SINGLE, NULL, NULL, 0, 0, NULL));
    printf("%#x\n", hsa_queue_destroy(NULL));
    printf("%#x\n", hsa_executable_freeze((hsa_executable_t){0}, NULL));
    CHECK(hsa_signal_load_scacquire(done) == 1);
    copy(1, 0, 8, done);
    CHECK(wait_for(done) == 0);
}

static void print_dispatch_ticks(hsa_signal_t signal)
{
    hsa_amd_profiling_dispatch_time_t time;

    OK(hsa_amd_profiling_get_dispatch_time(agents[1], signal, &time));
    printf("%" PRIu64 "\n", time.end - time.start);
}

static void own_timing(void)
{
    hsa_amd_profiling_async_copy_time_t time;

    start();

    hsa_queue_t *queue = new_queue(0, HSA_QUEUE_TYPE_SINGLE);
    hsa_signal_t done = new_signal(1);
    OK(hsa_amd_profiling_set_profiler_enabled(queue, 1));
    launch(queue, &(struct kernel_arguments){.ticks = 1234}, done);
    wait_for(done);
    run_batches(queue, BATCH);
    print_dispatch_ticks(done);
    finish(queue, done);
    print_dispatch_ticks(done);

    for (int enable = 0; enable < 2; enable++) {
        OK(hsa_amd_profiling_async_copy_enable(enable));
        hsa_signal_store_screlease(done, 1);
        copy(1, 0, 300, done);
        wait_for(done);
        printf("%#x\n", hsa_amd_profiling_get_async_copy_time(done, &time));
    }
    printf("%" PRIu64 "\n", time.end - time.start);

    OK(hsa_signal_destroy(done));
    done = new_signal(0);
    print_dispatch_ticks(done);
    OK(hsa_amd_profiling_set_profiler_enabled(queue, 0));
    run_batches(queue, BATCH);
    OK(hsa_signal_destroy(done));
    OK(hsa_queue_destroy(queue));
    OK(hsa_shut_down());
}

/* Sees its kernel end with no wait, and leaves with no teardown. */
static void polls(void)
{
    start();

    hsa_signal_t done = new_signal(1);
    struct kernel_arguments kernel = {.ticks = 10, .gate = new_signal(1)};
    launch(new_queue(0, HSA_QUEUE_TYPE_SINGLE), &kernel, done);
    hsa_signal_store_screlease(kernel.gate, 0);
    while (hsa_signal_load_scacquire(done))
        usleep(1000);

    pid_t child = fork();
    if (child == 0)
        exit(0);
    CHECK(waitpid(child, NULL, 0) == child);
}

static void killed(void)
{
    start();
    run_batches(new_queue(0, HSA_QUEUE_TYPE_SINGLE), 100);
    raise(SIGKILL);
}

static void stuck(void)
{
    static struct kernel_arguments kernel = {.ticks = 1};

    start();

    hsa_queue_t *queue = new_queue(0, HSA_QUEUE_TYPE_SINGLE);
    kernel.gate = new_signal(1);
    launch(queue, &kernel, NONE);
    if (number_argument(2))
        OK(hsa_queue_destroy(queue));
    run_batches(new_queue(0, HSA_QUEUE_TYPE_SINGLE), BATCH);
}

static void cooperative(void)
{
    start();
    run_batches(new_queue(0, HSA_QUEUE_TYPE_COOPERATIVE), BATCH);
}

static void scratch(void)
{
    start();

    hsa_queue_t *queue = new_queue(1, HSA_QUEUE_TYPE_SINGLE);
    struct kernel_arguments kernel = {.ticks = 1};
    launch(queue, &kernel, NONE);
    private_bytes = 100;
    launch(queue, &kernel, NONE);
    finish(queue, new_signal(0));
}

static void migration(void)
{
    size_t page = (size_t)getpagesize();

    start();
    for (long i = 0; i < number_argument(2); i++) {
        OK(hsa_amd_svm_prefetch_async((void *)0x7f0000000000, 16 * page, agents[1], 0, NULL, NONE));
        OK(hsa_amd_svm_prefetch_async((void *)0x7f0000000000, 2 * page, agents[2], 0, NULL, NONE));
        OK(hsa_amd_svm_prefetch_async((void *)0x7f0000000000, page, agents[0], 0, NULL, NONE));
    }
}

/* Puts a file of its own under every number, and checks at the very end that none was read. */
static FILE *own_file;

static void check_unread(void)
{
    printf("%ld\n", (long)lseek(fileno(own_file), 0, SEEK_CUR));
}

static void descriptors(void)
{
    atexit(check_unread);
    start();
    own_file = tmpfile();
    CHECK(own_file && pwrite(fileno(own_file), "mine\n", 5, 0) == 5);
    for (int fd = 64; fd > STDERR_FILENO; fd--)
        CHECK(dup2(fileno(own_file), fd) == fd);
}

static void capabilities(void)
{
    migration();
    CHECK(system("grep CapEff /proc/$PPID/status") == 0);
}

static void idle(void)
{
    OK(hsa_init());
    printf("%s\n", dlsym(RTLD_DEFAULT, "OnLoad") ? "OnLoad is defined" : "no OnLoad");
    OK(hsa_shut_down());
}

MAIN(SCENARIO(kernels), SCENARIO(restart), SCENARIO(threads), SCENARIO(names), SCENARIO(copies),
     SCENARIO(one_copy), SCENARIO(refused), SCENARIO(own_timing), SCENARIO(polls), SCENARIO(killed),
     SCENARIO(stuck), SCENARIO(cooperative), SCENARIO(scratch), SCENARIO(migration),
     SCENARIO(descriptors), SCENARIO(marked), SCENARIO(idle), SCENARIO(capabilities),
     SCENARIO(late))
