/* The stand-in's signals, whose handles are reused at once, and the thread that runs handlers. */
#include "standin.h"

#define MOST 16384

static struct signal signals[MOST];
static size_t ever_used;

struct signal *find_signal(hsa_signal_t handle)
{
    return handle.handle - 1 < MOST && signals[handle.handle - 1].live ? &signals[handle.handle - 1]
                                                                       : NULL;
}

struct signal *live_signal(hsa_signal_t handle)
{
    struct signal *signal = find_signal(handle);

    REQUIRE(signal);
    return signal;
}

hsa_status_t make_signal(hsa_signal_value_t value, hsa_signal_t *handle)
{
    const char *limit = getenv("STANDIN_SIGNALS");
    size_t count = limit ? strtoul(limit, NULL, 10) : MOST;

    for (size_t i = 0; i < count; i++) {
        if (!signals[i].live) {
            signals[i] = (struct signal){.live = true, .value = value};
            handle->handle = i + 1;
            ever_used = i < ever_used ? ever_used : i + 1;
            return HSA_STATUS_SUCCESS;
        }
    }
    return HSA_STATUS_ERROR_OUT_OF_RESOURCES;
}

void end_all_signals(void)
{
    for (size_t i = 0; i < ever_used; i++) {
        if (signals[i].live)
            fprintf(stderr, "stand-in: a signal was never destroyed\n");
        signals[i] = (struct signal){0};
    }
}

hsa_status_t hsa_signal_create(hsa_signal_value_t value, uint32_t count,
                               const hsa_agent_t *consumers, hsa_signal_t *signal)
{
    if (!signal || (count && !consumers))
        return HSA_STATUS_ERROR_INVALID_ARGUMENT;
    pthread_mutex_lock(&lock);

    hsa_status_t status = make_signal(value, signal);
    pthread_mutex_unlock(&lock);
    return status;
}

hsa_status_t destroy_signal(hsa_signal_t handle)
{
    pthread_mutex_lock(&lock);

    struct signal *signal = find_signal(handle);
    if (signal) {
        REQUIRE(!signal->handler);
        signal->live = false;
    }
    pthread_mutex_unlock(&lock);
    return signal ? HSA_STATUS_SUCCESS : HSA_STATUS_ERROR_INVALID_SIGNAL;
}

static struct signal look_at(hsa_signal_t handle)
{
    pthread_mutex_lock(&lock);

    const struct signal *signal = find_signal(handle);
    struct signal copy = signal ? *signal : (struct signal){0};
    pthread_mutex_unlock(&lock);
    return copy;
}

hsa_signal_value_t hsa_signal_load_scacquire(hsa_signal_t handle)
{
    struct signal signal = look_at(handle);

    REQUIRE(signal.live);
    return signal.value;
}

static void change(hsa_signal_t handle, bool keep, hsa_signal_value_t amount)
{
    pthread_mutex_lock(&lock);

    struct signal *signal = live_signal(handle);
    struct queue *queue = signal->doorbell_of;
    signal->value = (keep ? signal->value : 0) + amount;
    pthread_cond_broadcast(&changed);
    pthread_mutex_unlock(&lock);
    if (queue)
        ring(queue);
}

void hsa_signal_store_screlease(hsa_signal_t handle, hsa_signal_value_t value)
{
    change(handle, false, value);
}

void hsa_signal_subtract_screlease(hsa_signal_t handle, hsa_signal_value_t value)
{
    change(handle, true, -value);
}

hsa_signal_value_t hsa_signal_wait_scacquire(hsa_signal_t handle, hsa_signal_condition_t condition,
                                             hsa_signal_value_t below, uint64_t timeout,
                                             hsa_wait_state_t state)
{
    hsa_signal_value_t value;

    (void)timeout, (void)state;
    REQUIRE(condition == HSA_SIGNAL_CONDITION_LT);
    pthread_mutex_lock(&lock);
    while ((value = live_signal(handle)->value) >= below)
        pthread_cond_wait(&changed, &lock);
    pthread_mutex_unlock(&lock);
    return value;
}

hsa_status_t hsa_amd_signal_async_handler(hsa_signal_t handle, hsa_signal_condition_t condition,
                                          hsa_signal_value_t below, hsa_amd_signal_handler handler,
                                          void *argument)
{
    if (fails("handler"))
        return HSA_STATUS_ERROR_OUT_OF_RESOURCES;
    pthread_mutex_lock(&lock);

    struct signal *signal = live_signal(handle);
    REQUIRE(condition == HSA_SIGNAL_CONDITION_LT && !signal->handler);
    signal->handler = handler;
    signal->below = below;
    signal->argument = argument;
    pthread_cond_broadcast(&changed);
    pthread_mutex_unlock(&lock);
    return HSA_STATUS_SUCCESS;
}

void *run_handlers(void *unused)
{
    pthread_mutex_lock(&lock);
    while (running) {
        struct signal *signal = signals;

        while (signal < signals + ever_used && !(signal->handler && signal->value < signal->below))
            signal++;
        if (signal == signals + ever_used) {
            pthread_cond_wait(&changed, &lock);
            continue;
        }

        struct signal due = *signal;
        signal->handler = NULL;
        pthread_mutex_unlock(&lock);
        REQUIRE(!due.handler(due.value, due.argument));
        pthread_mutex_lock(&lock);
    }
    pthread_mutex_unlock(&lock);
    return unused;
}

hsa_status_t dispatch_time(hsa_agent_t agent, hsa_signal_t handle,
                           hsa_amd_profiling_dispatch_time_t *time)
{
    struct signal signal = look_at(handle);

    if (!is_agent(agent) || agent.handle == HOST)
        return HSA_STATUS_ERROR_INVALID_AGENT;
    if (!signal.live)
        return HSA_STATUS_ERROR_INVALID_SIGNAL;
    REQUIRE(signal.value < 1);
    *time = (hsa_amd_profiling_dispatch_time_t){signal.start, signal.end};
    return fails("times") ? HSA_STATUS_ERROR : HSA_STATUS_SUCCESS;
}

hsa_status_t copy_time(hsa_signal_t handle, hsa_amd_profiling_async_copy_time_t *time)
{
    struct signal signal = look_at(handle);

    if (!signal.live)
        return HSA_STATUS_ERROR_INVALID_SIGNAL;
    if (!signal.stamped_by_copy || fails("times"))
        return HSA_STATUS_ERROR;
    *time = (hsa_amd_profiling_async_copy_time_t){signal.start, signal.end};
    return HSA_STATUS_SUCCESS;
}
