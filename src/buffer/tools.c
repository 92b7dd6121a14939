/* What tools set up while they initialise. After that, only which contexts are started changes. */
#include "buffer/tools.h"

#define MAX_TOOLS 32

/* A reference from here makes the linker export the function of a tool that is a program. */
#pragma weak hetrace_tool_initialize
HT_EXPORT int (*const hetrace_private_tool)(hetrace_tool_t *) = hetrace_tool_initialize;

struct tool {
    hetrace_tool_t given;
    struct ht_courier courier;
    uint32_t contexts;
};

static struct tool tools[MAX_TOOLS];
static size_t tool_count;
static __thread struct tool *configuring;

static HT_VECTOR(struct ht_buffer *) buffers;
static uint32_t context_count, usable;
static _Atomic uint32_t started;

static struct {
    uint32_t contexts, *by_operation;
    struct ht_buffer *buffers[HT_MAX_CONTEXTS];
} services[HT_KINDS];

bool ht_tools_initialize(const struct ht_tap_host *host)
{
    void *entries[MAX_TOOLS];
    size_t count = host->definitions("hetrace_tool_initialize", entries, MAX_TOOLS);

    for (hetrace_kind_t kind = 1; kind < HT_KINDS; kind++)
        services[kind].by_operation = ht_zalloc(ht_kind_operations(kind) * sizeof(uint32_t));
    for (; tool_count < count; tool_count++) {
        struct tool *tool = configuring = &tools[tool_count];

        tool->given = (hetrace_tool_t){sizeof tool->given, .version = HETRACE_BUFFER_VERSION};
        ht_courier_open(&tool->courier, host->mute);
        if (((int (*)(hetrace_tool_t *))entries[tool_count])(&tool->given) != 0) {
            usable &= ~tool->contexts;
            started &= usable;
            tool->given.finalize = NULL;
        }
    }
    configuring = NULL;
    return count;
}

void ht_tools_finalize(void)
{
    started = 0;
    for (struct tool *tool = tools; tool < tools + tool_count; tool++) {
        ht_courier_close(&tool->courier);
        if (tool->given.finalize)
            tool->given.finalize(tool->given.data);
    }
}

void ht_tools_set_transient(bool transient)
{
    for (size_t i = 0; i < tool_count; i++)
        ht_courier_set_transient(&tools[i].courier, transient);
}

void ht_tools_before_fork(void)
{
    for (size_t i = 0; i < tool_count; i++)
        pthread_mutex_lock(&tools[i].courier.lock);
}

void ht_tools_after_fork(bool in_child)
{
    for (size_t i = 0; i < tool_count; i++) {
        pthread_mutex_unlock(&tools[i].courier.lock);
        if (in_child)
            ht_courier_forked(&tools[i].courier);
    }
}

bool ht_context_exists(hetrace_context_t context)
{
    return context - 1 < HT_MAX_CONTEXTS && usable >> (context - 1) & 1;
}

uint32_t ht_contexts_started(void)
{
    return atomic_load_explicit(&started, memory_order_relaxed);
}

uint32_t ht_contexts_wanting(hetrace_kind_t kind, hetrace_operation_t operation)
{
    if (!kind || operation == UINT32_MAX)
        return services[kind].contexts & usable;
    return services[kind].by_operation[operation] & usable;
}

struct ht_buffer *ht_context_buffer(unsigned index, hetrace_kind_t kind)
{
    return services[kind].buffers[index];
}

struct ht_buffer *ht_buffer_find(hetrace_buffer_t handle)
{
    return handle - 1 < buffers.count ? buffers.items[handle - 1] : NULL;
}

HT_EXPORT hetrace_status_t hetrace_context_create(hetrace_context_t *context)
{
    if (!configuring)
        return HETRACE_ERROR_CONFIGURATION_LOCKED;
    if (!context)
        return HETRACE_ERROR_INVALID_ARGUMENT;
    if (context_count == HT_MAX_CONTEXTS)
        return HETRACE_ERROR_OUT_OF_MEMORY;
    configuring->contexts |= 1U << context_count;
    usable |= 1U << context_count;
    *context = ++context_count;
    return HETRACE_SUCCESS;
}

HT_EXPORT hetrace_status_t hetrace_buffer_create(size_t size, size_t watermark,
                                                 hetrace_buffer_policy_t policy,
                                                 hetrace_buffer_callback_t callback, void *data,
                                                 hetrace_buffer_t *buffer)
{
    if (!configuring)
        return HETRACE_ERROR_CONFIGURATION_LOCKED;
    if (!size || watermark > size || !callback || !buffer ||
        (policy != HETRACE_BUFFER_LOSSLESS && policy != HETRACE_BUFFER_DISCARD))
        return HETRACE_ERROR_INVALID_ARGUMENT;

    struct ht_batch filling = {malloc(size), 0, size}, taken = {malloc(size), 0, size};
    if (!filling.bytes || !taken.bytes) {
        free(filling.bytes);
        free(taken.bytes);
        return HETRACE_ERROR_OUT_OF_MEMORY;
    }

    struct ht_buffer *made = ht_zalloc(sizeof *made);
    *made = (struct ht_buffer){
        .handle = buffers.count + 1,
        .courier = &configuring->courier,
        .size = size,
        .watermark = watermark,
        .lossless = policy == HETRACE_BUFFER_LOSSLESS,
        .callback = callback,
        .data = data,
        .filling = filling,
        .taken = taken,
    };
    HT_PUSH(buffers, made);
    HT_PUSH(configuring->courier.buffers, made);
    *buffer = made->handle;
    return HETRACE_SUCCESS;
}

HT_EXPORT hetrace_status_t hetrace_context_enable(hetrace_context_t context, hetrace_kind_t kind,
                                                  const hetrace_operation_t *operations,
                                                  size_t count, hetrace_buffer_t buffer)
{
    if (!configuring)
        return HETRACE_ERROR_CONFIGURATION_LOCKED;

    struct ht_buffer *found = ht_buffer_find(buffer);
    uint32_t bit = ht_context_exists(context) ? 1U << (context - 1) : 0;
    if (!(configuring->contexts & bit))
        return HETRACE_ERROR_CONTEXT_NOT_FOUND;
    if (!found || found->courier != &configuring->courier)
        return HETRACE_ERROR_BUFFER_NOT_FOUND;
    if (!ht_kind_exists(kind))
        return HETRACE_ERROR_KIND_NOT_FOUND;
    if (count && !operations)
        return HETRACE_ERROR_INVALID_ARGUMENT;
    for (size_t i = 0; i < count; i++) {
        if (operations[i] >= ht_kind_operations(kind))
            return HETRACE_ERROR_OPERATION_NOT_FOUND;
    }
    if (services[kind].contexts & bit)
        return HETRACE_ERROR_SERVICE_ALREADY_CONFIGURED;

    for (size_t i = 0; i < (count ? count : ht_kind_operations(kind)); i++)
        services[kind].by_operation[count ? operations[i] : i] |= bit;
    services[kind].contexts |= bit;
    services[kind].buffers[context - 1] = found;
    found->has_retirements |= kind == HETRACE_KIND_CORRELATION_ID_RETIREMENT;
    return HETRACE_SUCCESS;
}

HT_EXPORT hetrace_status_t hetrace_context_start(hetrace_context_t context)
{
    if (!ht_context_exists(context))
        return HETRACE_ERROR_CONTEXT_NOT_FOUND;
    started |= 1U << (context - 1);
    return HETRACE_SUCCESS;
}

HT_EXPORT hetrace_status_t hetrace_context_stop(hetrace_context_t context)
{
    if (!ht_context_exists(context))
        return HETRACE_ERROR_CONTEXT_NOT_FOUND;
    started &= ~(1U << (context - 1));
    return HETRACE_SUCCESS;
}

HT_EXPORT hetrace_status_t hetrace_context_is_started(hetrace_context_t context, int *is_started)
{
    if (!ht_context_exists(context))
        return HETRACE_ERROR_CONTEXT_NOT_FOUND;
    if (!is_started)
        return HETRACE_ERROR_INVALID_ARGUMENT;
    *is_started = (int)(started >> (context - 1) & 1);
    return HETRACE_SUCCESS;
}
