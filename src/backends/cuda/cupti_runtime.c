/* Recording the calls of a statically linked CUDA runtime, as CUPTI reports them. */
#include "backends/cuda/cupti_parts.h"
#include "capture/forms.h"
#include "capture/repeats.h"
#include "capture/table.h"
#include "capture/unmodelled.h"
#include "session/text.h"

#define MAX_DEPTH 4
#define CLOSING_TIMEOUT_MS 1000

extern const struct ht_unit ht_cudart_unit;

static __thread struct {
    unsigned wrapped, depth;
    struct ht_call calls[MAX_DEPTH];
    const struct ht_reporter *reporters[MAX_DEPTH];
} thread __attribute__((tls_model("initial-exec")));

static _Atomic int threads_inside;
static _Atomic bool closed;

bool ht_cupti_open_runtime(void)
{
    closed = false;
    return ht_process_traces_unit(ht_cudart_unit.functions->unit);
}

void ht_cupti_close_runtime(void)
{
    closed = true;
    for (int ms = 0; threads_inside > (thread.depth > 0) && ms < CLOSING_TIMEOUT_MS; ms++)
        ht_sleep(HT_MILLISECOND);
}

/* A thread counts itself before it reads `closed`, so either it stays out or it is waited for. */
static bool go_inside(void)
{
    threads_inside++;
    if (!closed)
        return true;
    threads_inside--;
    return false;
}

void ht_cupti_runtime_wrapped(bool inside)
{
    thread.wrapped += inside ? 1 : -1;
    if (inside)
        ht_repeats_defer();
    else
        ht_repeats_resume();
}

/* Some versions of CUPTI add the CUDA version to the name: cudaMalloc_v3020. */
static const struct ht_function *function_named(const char *name)
{
    const char *suffix = strrchr(name, '_');
    bool versioned = suffix && suffix[1] == 'v' && strlen(suffix) > strlen("_v99");
    char plain[128];
    size_t length = HT_MIN(versioned ? (size_t)(suffix - name) : strlen(name), sizeof plain - 1);

    memcpy(plain, name, length);
    plain[length] = '\0';

    unsigned unit = ht_cudart_unit.functions->unit;
    const struct ht_function *function = ht_unit_function(unit, plain);
    if (!function && ht_unmodelled_may_be(plain))
        ht_unmodelled_called(plain, UINT64_C(1) << ht_unit_infos[unit].api);
    return function && ht_cuda_runtime_is_older() ? ht_function_older_form(function) : function;
}

static const struct ht_route *route_to(const struct ht_function *function)
{
    static struct ht_route *_Atomic routes;

    if (!routes)
        atomic_compare_exchange_strong(
            &routes, &(struct ht_route *){NULL},
            ht_keep(ht_cudart_unit.function_count * sizeof(struct ht_route)));

    struct ht_route *route = routes ? &routes[function - ht_cudart_unit.functions] : NULL;
    if (route)
        route->function = function;
    return route;
}

void ht_cupti_on_runtime_call(const struct CUpti_CallbackData *data)
{
    const struct ht_function *function = thread.wrapped || !data->functionName
                                             ? NULL
                                             : function_named((const char *)data->functionName);
    const struct ht_route *route = function ? route_to(function) : NULL;

    if (!route || (data->callbackSite == CUPTI_API_ENTER && !thread.depth && !go_inside()))
        return;
    if (data->callbackSite == CUPTI_API_ENTER && thread.depth++ < MAX_DEPTH) {
        struct ht_call *call = &thread.calls[thread.depth - 1];
        const struct ht_reporter *reporter =
            &ht_cudart_unit.reporters[function - ht_cudart_unit.functions];

        thread.reporters[thread.depth - 1] = reporter;
        ht_span_begin(call, route, NULL);
        reporter->entry(call, (const void *)data->functionParams);
        ht_repeats_defer();
    } else if (data->callbackSite == CUPTI_API_EXIT && thread.depth && --thread.depth < MAX_DEPTH) {
        /* The call during which we subscribed has an exit and no entry, and does not come here. */
        thread.reporters[thread.depth]->exit(&thread.calls[thread.depth],
                                             (const void *)data->functionParams,
                                             (const void *)data->functionReturnValue);
        ht_repeats_resume();
        if (!thread.depth)
            threads_inside--;
    }
    if (data->callbackSite == CUPTI_API_EXIT && ht_starts_with(function->name, "cudaProfilerSt"))
        ht_process_pause(ht_compare(function->name, "cudaProfilerStop") == 0);
}
