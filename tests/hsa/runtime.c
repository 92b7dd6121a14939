/* The stand-in's start and end, its tools and tables, and its agents and clock. */
#include "standin.h"

#include <dlfcn.h>
#include <stddef.h>
#include <time.h>

#define DRIVER_UID 0xA112 /* not in Debian 12's header */
#define VERSION(major, table) ((struct version){major, sizeof(table), 0, 0})

pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
pthread_cond_t changed = PTHREAD_COND_INITIALIZER;
bool running;
struct tools_table tools;

static struct core_table core;
static struct amd_table amd;
static struct root_table root;
static pthread_t threads[2];
static void *loaded[8];
static size_t loaded_count, users;

bool fails(const char *what)
{
    const char *chosen = getenv("STANDIN_FAIL");

    return chosen && strcmp(chosen, what) == 0;
}

bool is_agent(hsa_agent_t agent)
{
    return agent.handle >= HOST && agent.handle <= HOST + 2;
}

/* 100 MHz, from an origin of its own, and fast by a part in a hundred. */
uint64_t now(void)
{
    struct timespec time;

    clock_gettime(CLOCK_MONOTONIC, &time);

    uint64_t ticks = (uint64_t)time.tv_sec * 100000000 + (uint64_t)time.tv_nsec / 10;
    return ticks + ticks / 100 + (UINT64_C(1) << 50);
}

static void reset_tables(void)
{
    core = (struct core_table){
        VERSION(ROCM == 5 ? 1 : 2, core), .hsa_queue_create_fn = create_queue,
        .hsa_queue_destroy_fn = destroy_queue, .hsa_signal_destroy_fn = destroy_signal};
    amd = (struct amd_table){
        VERSION(ROCM == 5 ? 1 : 2, amd),
        .hsa_amd_profiling_set_profiler_enabled_fn = profile_queue,
        .hsa_amd_profiling_async_copy_enable_fn = profile_copies,
        .hsa_amd_profiling_get_dispatch_time_fn = dispatch_time,
        .hsa_amd_profiling_get_async_copy_time_fn = copy_time,
        .hsa_amd_queue_intercept_create_fn = create_intercepting_queue,
        .hsa_amd_queue_intercept_register_fn = register_interceptor,
    };
#if ROCM == 10
    amd.hsa_amd_queue_create_fn = create_described_queues;
#endif
    tools = (struct tools_table){VERSION(1, tools), {0}};
    root = (struct root_table){VERSION(3, root), &core, &amd, .tools = &tools};
    if (ROCM == 5) {
        root.version = (struct version){1, offsetof(struct root_table, tools), 0, 0};
        root.tools = (void *)-1;
    }
    if (fails("table_version"))
        amd.version.major_id = 3;
    if (fails("table_size"))
        amd.version.minor_id = offsetof(struct amd_table, hsa_amd_queue_intercept_register_fn);
}

static void load_tools(void)
{
    const char *list = getenv("HSA_TOOLS_LIB");

    if (!list || fails("tools") || (ROCM >= 6 && !getenv("HSA_TOOLS_ROCPROFILER_V1_TOOLS")))
        return;

    char *copy = strdup(list), *rest = copy;
    for (const char *name; (name = strtok_r(rest, " ", &rest));) {
        void *tool = dlopen(name, RTLD_LAZY);
        bool (*load)(void *, uint64_t, uint64_t, const char *const *) =
            tool ? dlsym(tool, "OnLoad") : NULL;

        if (load && load(&root, root.version.major_id, 0, NULL))
            loaded[loaded_count++] = tool;
        else if (tool)
            dlclose(tool);
    }
    free(copy);
}

hsa_status_t hsa_init(void)
{
    if (users++ == 0) {
        running = true;
        reset_tables();
        pthread_create(&threads[0], NULL, run_device, NULL);
        pthread_create(&threads[1], NULL, run_handlers, NULL);
        load_tools();
    }
    return HSA_STATUS_SUCCESS;
}

hsa_status_t hsa_shut_down(void)
{
    if (!users)
        return HSA_STATUS_ERROR_NOT_INITIALIZED;
    if (--users)
        return HSA_STATUS_SUCCESS;
    for (size_t i = loaded_count; i--;) {
        void (*unload)(void) = dlsym(loaded[i], "OnUnload");

        if (unload)
            unload();
    }
    reset_tables();
    profile_copies(false);
    pthread_mutex_lock(&lock);
    running = false;
    pthread_cond_broadcast(&changed);
    pthread_mutex_unlock(&lock);
    pthread_join(threads[0], NULL);
    pthread_join(threads[1], NULL);
    end_all_signals();
    while (loaded_count)
        dlclose(loaded[--loaded_count]);
    return HSA_STATUS_SUCCESS;
}

hsa_status_t hsa_system_get_info(hsa_system_info_t attribute, void *value)
{
    REQUIRE(running);
    if (attribute != HSA_SYSTEM_INFO_TIMESTAMP && attribute != HSA_SYSTEM_INFO_TIMESTAMP_FREQUENCY)
        return HSA_STATUS_ERROR_INVALID_ARGUMENT;
    *(uint64_t *)value = attribute == HSA_SYSTEM_INFO_TIMESTAMP ? now() : 100000000;
    return HSA_STATUS_SUCCESS;
}

hsa_status_t hsa_iterate_agents(hsa_status_t (*callback)(hsa_agent_t, void *), void *data)
{
    hsa_status_t status = fails("agents") ? HSA_STATUS_ERROR : HSA_STATUS_SUCCESS;

    for (hsa_agent_t agent = {HOST}; !status && is_agent(agent); agent.handle++)
        status = callback(agent, data);
    return status;
}

hsa_status_t hsa_agent_get_info(hsa_agent_t agent, hsa_agent_info_t attribute, void *value)
{
    if (!is_agent(agent))
        return HSA_STATUS_ERROR_INVALID_AGENT;
    if (attribute == HSA_AGENT_INFO_DEVICE)
        *(hsa_device_type_t *)value =
            agent.handle == HOST ? HSA_DEVICE_TYPE_CPU : HSA_DEVICE_TYPE_GPU;
    else if (attribute == HSA_AGENT_INFO_NAME)
        snprintf(memset(value, 0, 64), 64, "gfx%d", (int)(agent.handle - HOST));
    else if ((int)attribute == HSA_AMD_AGENT_INFO_PRODUCT_NAME)
        snprintf(memset(value, 0, 64), 64, "%s", agent.handle == HOST + 1 ? "Instinct" : "");
    else if ((int)attribute == HSA_AMD_AGENT_INFO_UUID) /* as in amd_gpu_agent.cpp */
        snprintf(value, 21, "GPU-%s", agent.handle == HOST + 1 ? "0123456789abcdef" : "XX");
    else if ((int)attribute == HSA_AMD_AGENT_INFO_DOMAIN)
        *(uint32_t *)value = (uint32_t)(agent.handle - HOST - 1);
    else if ((int)attribute == HSA_AMD_AGENT_INFO_BDFID)
        *(uint32_t *)value = agent.handle == HOST + 1 ? 0xC100 : 0x2619;
    else if (ROCM >= 6 && (int)attribute == DRIVER_UID)
        *(uint32_t *)value = GPU_ID(agent);
    else
        return HSA_STATUS_ERROR_INVALID_ARGUMENT;
    return HSA_STATUS_SUCCESS;
}

/* Each agent has one pool, whose handle is the agent's own plus 0x100. */
hsa_status_t hsa_amd_agent_iterate_memory_pools(
    hsa_agent_t agent, hsa_status_t (*callback)(hsa_amd_memory_pool_t pool, void *data), void *data)
{
    return callback((hsa_amd_memory_pool_t){agent.handle + 0x100}, data);
}

static void (*after_free)(void);
static void *last_freed;

hsa_status_t hsa_amd_memory_pool_allocate(hsa_amd_memory_pool_t pool, size_t size, uint32_t flags,
                                          void **address)
{
    if (flags || !is_agent((hsa_agent_t){pool.handle - 0x100}))
        return HSA_STATUS_ERROR_INVALID_ARGUMENT;
    *address = last_freed ? last_freed : malloc(size);
    last_freed = NULL;
    return HSA_STATUS_SUCCESS;
}

void standin_after_next_free(void (*function)(void))
{
    after_free = function;
}

hsa_status_t hsa_amd_memory_pool_free(void *address)
{
    void (*then)(void) = after_free;

    after_free = NULL;
    if (then) {
        last_freed = address;
        then();
    } else {
        free(address);
    }
    return HSA_STATUS_SUCCESS;
}

/* As in the real library, an export calls whatever its table holds. */
#define THROUGH(table, name, parameters, ...)                                                      \
    hsa_status_t name parameters                                                                   \
    {                                                                                              \
        return ((__typeof__(name) *)(table).name##_fn)(__VA_ARGS__);                               \
    }

THROUGH(core, hsa_queue_create,
        (hsa_agent_t agent, uint32_t size, hsa_queue_type32_t type, queue_callback *callback,
         void *data, uint32_t private_size, uint32_t group_size, hsa_queue_t **queue),
        agent, size, type, callback, data, private_size, group_size, queue)
#if ROCM == 10
THROUGH(amd, hsa_amd_queue_create,
        (hsa_agent_t agent, struct queue_description *descs, uint32_t num_descs), agent, descs,
        num_descs)
#endif
THROUGH(core, hsa_queue_destroy, (hsa_queue_t * queue), queue)
THROUGH(core, hsa_signal_destroy, (hsa_signal_t signal), signal)
THROUGH(amd, hsa_amd_profiling_set_profiler_enabled, (hsa_queue_t * queue, int on), queue, on)
THROUGH(amd, hsa_amd_profiling_async_copy_enable, (bool on), on)
THROUGH(amd, hsa_amd_profiling_get_dispatch_time,
        (hsa_agent_t agent, hsa_signal_t signal, hsa_amd_profiling_dispatch_time_t *time), agent,
        signal, time)
THROUGH(amd, hsa_amd_profiling_get_async_copy_time,
        (hsa_signal_t signal, hsa_amd_profiling_async_copy_time_t *time), signal, time)
