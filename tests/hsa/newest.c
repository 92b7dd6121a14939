/* Programs for what the newest runtime adds: described queues, batches of packets, clusters. */
#include "kernel.h"
#include "scenario.h"

#include <inttypes.h>
#include <pthread.h>

#define OK(call) CHECK((call) == HSA_STATUS_SUCCESS)
#define ORDERED (1 << HSA_PACKET_HEADER_BARRIER)
#define PLAIN_QUEUE                                                                                \
    .version = 1, .queue_size_bytes = 64 * 64, .priority = HSA_AMD_QUEUE_PRIORITY_NORMAL

static hsa_agent_t agents[3];
static uint64_t kernel_object;
static hsa_signal_t done;

static hsa_status_t add_agent(hsa_agent_t agent, void *count)
{
    agents[(*(int *)count)++] = agent;
    return HSA_STATUS_SUCCESS;
}

static void start(void)
{
    hsa_code_object_reader_t reader;

    OK(hsa_init());
    OK(hsa_iterate_agents(add_agent, &(int){0}));
    OK(hsa_code_object_reader_create_from_memory("add.kd", 6, &reader));
    OK(hsa_executable_freeze((hsa_executable_t){1}, NULL));
    OK(hsa_executable_symbol_get_info((hsa_executable_symbol_t){1},
                                      HSA_EXECUTABLE_SYMBOL_INFO_KERNEL_OBJECT, &kernel_object));
    OK(hsa_signal_create(0, 0, NULL, &done));
}

static void stop(hsa_queue_t *queue)
{
    OK(hsa_queue_destroy(queue));
    OK(hsa_signal_destroy(done));
    OK(hsa_shut_down());
}

static hsa_queue_t *new_queue(void)
{
    hsa_queue_t *queue;

    OK(hsa_queue_create(agents[1], 64, HSA_QUEUE_TYPE_MULTI, NULL, NULL, 0, 0, &queue));
    return queue;
}

static void put(hsa_queue_t *queue, const void *packet)
{
    uint64_t index = hsa_queue_add_write_index_relaxed(queue, 1);

    memcpy((char *)queue->base_address + index % queue->size * 64, packet, 64);
}

static void put_kernel(hsa_queue_t *queue, struct kernel_arguments *kernel, bool signals)
{
    put(queue, &(hsa_kernel_dispatch_packet_t){
                   .header = HSA_PACKET_TYPE_KERNEL_DISPATCH | ORDERED,
                   .kernel_object = kernel_object,
                   .kernarg_address = kernel,
                   .completion_signal = signals ? done : (hsa_signal_t){0},
               });
}

static void ring_and_wait(hsa_queue_t *queue, hsa_signal_value_t signals)
{
    hsa_signal_store_screlease(done, signals);
    hsa_signal_store_screlease(queue->doorbell_signal, 0);
    CHECK(hsa_signal_wait_scacquire(done, HSA_SIGNAL_CONDITION_LT, 1, UINT64_MAX,
                                    HSA_WAIT_STATE_BLOCKED) == 0);
}

static void run_kernel(hsa_queue_t *queue)
{
    struct kernel_arguments kernel = {.ticks = 100};

    put_kernel(queue, &kernel, true);
    ring_and_wait(queue, 1);
    CHECK(kernel.runs == 1);
}

/* The second of three descriptions is wrong. */
static void described(void)
{
    const uint32_t mask = 0xF0;
    struct queue_description descs[] = {{PLAIN_QUEUE}, {PLAIN_QUEUE}, {PLAIN_QUEUE}};

    descs[1].queue_size_bytes = 100;
    descs[2].priority = HSA_AMD_QUEUE_PRIORITY_HIGH;
    descs[2].cu_mask = &mask;
    descs[2].cu_mask_count = 32;
    start();
    printf("%#x\n", hsa_amd_queue_create(agents[2], NULL, 1));
    printf("%#x\n", hsa_amd_queue_create(agents[2], descs, 3));
    CHECK(!descs[1].queue);
    for (int i = 0; i < 3; i += 2) {
        uint32_t priority, units;

        standin_queue_settings(descs[i].queue, &priority, &units);
        printf("%" PRIu32 ":%" PRIx32 "\n", priority, units);
        run_kernel(descs[i].queue);
    }
    OK(hsa_queue_destroy(descs[0].queue));
    stop(descs[2].queue);
}

static void counted(void)
{
    hsa_queue_t *queue;

    start();
    OK(hsa_amd_counted_queue_acquire(agents[1], HSA_QUEUE_TYPE_MULTI, HSA_AMD_QUEUE_PRIORITY_NORMAL,
                                     NULL, NULL, 0, &queue));
    run_kernel(queue);
}

/* One doorbell for 60 kernels, of which every third has a signal. */
static void batch(void)
{
    struct kernel_arguments kernels[60];

    start();

    hsa_queue_t *queue = new_queue();
    for (int i = 0; i < 60; i++) {
        kernels[i] = (struct kernel_arguments){.ticks = 100};
        put_kernel(queue, &kernels[i], i % 3 == 2);
    }
    ring_and_wait(queue, 20);
    for (int i = 0; i < 60; i++)
        CHECK(kernels[i].order == i + 1);
    stop(queue);
}

static void clustered(void)
{
    struct kernel_arguments kernel = {.ticks = 100};

    start();

    hsa_queue_t *queue = new_queue();
    put(queue, &(struct clustered_packet){
                   .header = HSA_PACKET_TYPE_VENDOR_SPECIFIC | ORDERED,
                   .amd_format = EXT_KERNEL_DISPATCH,
                   .setup = 3,
                   .workgroup_size = {64, 2, 1},
                   .cluster_count_x = 5,
                   .cluster_count_y = 6,
                   .cluster_count_z = 7,
                   .cluster_size = {4, 2, 1},
                   .private_segment_size = 48,
                   .group_segment_size = 512,
                   .kernel_object = kernel_object,
                   .kernarg_address = &kernel,
                   .completion_signal = done,
               });
    ring_and_wait(queue, 1);
    stop(queue);
}

static hsa_status_t take_pool(hsa_amd_memory_pool_t pool, void *taken)
{
    *(hsa_amd_memory_pool_t *)taken = pool;
    return HSA_STATUS_SUCCESS;
}

static void *allocate(hsa_agent_t agent, size_t bytes)
{
    hsa_amd_memory_pool_t pool;
    void *address;

    OK(hsa_amd_agent_iterate_memory_pools(agent, take_pool, &pool));
    OK(hsa_amd_memory_pool_allocate(pool, bytes, 0, &address));
    return address;
}

/* 100 bytes of the host's, 200 of the first GPU's, and 300 of the second's. */
static void allocations(void)
{
    start();
    for (size_t i = 0; i < 3; i++)
        OK(hsa_amd_memory_pool_free(allocate(agents[i], 100 * (i + 1))));
}

static void *allocate_on_second_gpu(void *unused)
{
    (void)unused;
    return allocate(agents[2], 100);
}

static void *second_address;

static void allocate_in_a_thread(void)
{
    pthread_t thread;

    CHECK(!pthread_create(&thread, NULL, allocate_on_second_gpu, NULL));
    CHECK(!pthread_join(thread, &second_address));
}

/* Another thread is given an address before the call that freed it has returned. */
static void reused(void)
{
    start();

    void *address = allocate(agents[1], 200);
    standin_after_next_free(allocate_in_a_thread);
    OK(hsa_amd_memory_pool_free(address));
    CHECK(second_address == address);
    OK(hsa_amd_memory_pool_free(second_address));
}

MAIN(SCENARIO(described), SCENARIO(counted), SCENARIO(batch), SCENARIO(clustered),
     SCENARIO(allocations), SCENARIO(reused))
