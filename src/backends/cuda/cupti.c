/* Loading CUPTI, subscribing to it, and taking its buffers. */
#include "backends/cuda/cupti.h"

#include "capture/leaving.h"
#include "capture/modules.h"
#include "capture/table.h"
#include "capture/worker.h"
#include "generated/cupti.h"
#include "session/text.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdlib.h>

#define FLUSH_EVERY (200 * HT_MILLISECOND)

static struct {
    int (*Subscribe)(void **subscriber, void *callback, void *data);
    int (*Unsubscribe)(void *subscriber);
    int (*EnableDomain)(uint32_t enable, void *subscriber, int domain);
    int (*GetTimestamp)(uint64_t *ns);
    int (*ActivityRegisterCallbacks)(void *request, void *complete);
    int (*ActivityEnable)(int kind);
    int (*ActivityDisable)(int kind);
    int (*ActivityFlushAll)(uint32_t flags);
    int (*ActivityGetNextRecord)(uint8_t *buffer, size_t size, void **record);
    int (*ActivityGetNumDroppedRecords)(uintptr_t context, uint32_t stream, size_t *dropped);
    int (*ActivityConfigureUnifiedMemoryCounter)(void *counters, uint32_t count);
} cupti;

static const int kinds[] = {
    CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL,
    CUPTI_ACTIVITY_KIND_MEMCPY,
    CUPTI_ACTIVITY_KIND_MEMCPY2,
    CUPTI_ACTIVITY_KIND_MEMSET,
    CUPTI_ACTIVITY_KIND_UNIFIED_MEMORY_COUNTER,
};

static _Atomic bool tried, timing;
static void *_Atomic subscriber;
static struct ht_lock flushing;

struct moment {
    uint64_t ns, ticks;
};
static struct moment first;
static __thread struct moment latest __attribute__((tls_model("initial-exec")));
static __thread uint32_t runtime_id __attribute__((tls_model("initial-exec")));

bool ht_cupti_times_device(void)
{
    return timing;
}

static void on_call(void *unused, int domain, uint32_t which, const struct CUpti_CallbackData *data)
{
    (void)unused, (void)which;
    if (domain == CUPTI_CB_DOMAIN_RUNTIME_API) {
        runtime_id = data->callbackSite == CUPTI_API_ENTER ? data->correlationId : 0;
        HT_KEEPING_ERRNO(ht_cupti_on_runtime_call(data));
    } else if (domain == CUPTI_CB_DOMAIN_DRIVER_API && data->callbackSite == CUPTI_API_ENTER) {
        ht_cupti_on_launch_call(data->correlationId, runtime_id, data->context);
    }
}

static struct moment now(void)
{
    struct moment moment = {0};

    cupti.GetTimestamp(&moment.ns);
    moment.ticks = ht_now();
    return moment;
}

/* CUPTI's clock is the host's own, but not ours. The line through two readings of both maps it. */
static uint64_t to_ticks(uint64_t ns)
{
    double rate = (double)(latest.ticks - first.ticks) / (double)HT_MAX(latest.ns - first.ns, 1U);
    double age = (double)(latest.ns - HT_MIN(ns, latest.ns)) * rate;

    return latest.ticks - HT_MIN((uint64_t)age, latest.ticks - first.ticks);
}

static void take_buffer(uintptr_t context, uint32_t stream, uint8_t *buffer, size_t size,
                        size_t used)
{
    void *record = NULL;
    size_t dropped = 0;

    (void)size;
    latest = now();
    while (used && cupti.ActivityGetNextRecord(buffer, used, &record) == CUPTI_SUCCESS)
        ht_cupti_on_record(record, to_ticks);
    cupti.ActivityGetNumDroppedRecords(context, stream, &dropped);
    while (dropped--)
        ht_device_lost();
    ht_cupti_free_buffer(buffer);
}

/* The one that the program has loaded, or else the one beside its CUDA runtime, suits it best. */
static void find_nearby(void *path)
{
    HT_EACH_MODULE (module, ht_first_module()) {
        const char *name = ht_elf_name(module);
        int folder = (int)(ht_base_name(module->l_name) - module->l_name);

        if (ht_starts_with(name, "libcupti")) {
            ht_path(path, "%s", module->l_name);
            return;
        }
        if (ht_starts_with(name, "libcudart.so"))
            ht_path(path, "%.*slibcupti%s", folder, module->l_name, name + strlen("libcudart"));
    }
}

static void *load(const char *chosen)
{
    static const char *const folders[] = {"extras/CUPTI/lib64", "lib64", "lib"};
    static const char *const names[] = {"libcupti.so.13", "libcupti.so.12", "libcupti.so"};
    const char *home = getenv("CUDA_HOME");
    char path[PATH_MAX] = "";

    if (!chosen)
        ht_with_modules(find_nearby, path);

    void *library = chosen || path[0] ? dlopen(chosen ? chosen : path, RTLD_LAZY) : NULL;
    for (size_t i = 0; !library && !chosen && i < HT_COUNT(names); i++)
        library = dlopen(names[i], RTLD_LAZY);
    for (size_t i = 0; !library && !chosen && i < HT_COUNT(folders); i++)
        library =
            dlopen(ht_path(path, "%s/%s/libcupti.so", home ? home : "/usr/local/cuda", folders[i]),
                   RTLD_LAZY);
    return library;
}

static bool bind(void *library)
{
#define BIND(name) (cupti.name = HT_NEXT(dlsym)(library, "cupti" #name))
    return library && BIND(Subscribe) && BIND(Unsubscribe) && BIND(EnableDomain) &&
           BIND(GetTimestamp) && BIND(ActivityRegisterCallbacks) && BIND(ActivityEnable) &&
           BIND(ActivityDisable) && BIND(ActivityFlushAll) && BIND(ActivityGetNextRecord) &&
           BIND(ActivityGetNumDroppedRecords) && BIND(ActivityConfigureUnifiedMemoryCounter);
}

static bool enable_activity(void *handle)
{
    static const int directions[] = {
        CUPTI_ACTIVITY_UNIFIED_MEMORY_COUNTER_KIND_BYTES_TRANSFER_HTOD,
        CUPTI_ACTIVITY_UNIFIED_MEMORY_COUNTER_KIND_BYTES_TRANSFER_DTOH,
    };
    struct CUpti_ActivityUnifiedMemoryCounterConfig counters[HT_COUNT(directions)];

    first = now();
    if (cupti.EnableDomain(1, handle, CUPTI_CB_DOMAIN_DRIVER_API) ||
        cupti.ActivityRegisterCallbacks(ht_cupti_give_buffer, take_buffer) ||
        cupti.ActivityEnable(kinds[0]))
        return false;
    for (size_t i = 0; i < HT_COUNT(directions); i++)
        counters[i] = (struct CUpti_ActivityUnifiedMemoryCounterConfig){
            CUPTI_ACTIVITY_UNIFIED_MEMORY_COUNTER_SCOPE_PROCESS_ALL_DEVICES, directions[i], 0, 1};

    /* Not every device or setup has the rest. */
    cupti.ActivityConfigureUnifiedMemoryCounter(counters, HT_COUNT(counters));
    for (size_t i = 1; i < HT_COUNT(kinds); i++)
        cupti.ActivityEnable(kinds[i]);
    ht_process_drain_at_exit();
    return true;
}

/* CUPTI's own periodic flush gives only full buffers, which a killed process would never see. */
static void flush_regularly(bool asked)
{
    (void)asked;
    ht_lock(&flushing);
    if (timing) {
        cupti.ActivityFlushAll(0);
        ht_cupti_retire_finished();
    }
    ht_unlock(&flushing);
}

static struct ht_worker flusher = {.job = flush_regularly, .period_ns = FLUSH_EVERY};

static void warn(const char *why)
{
    ht_warn("%s, so CUDA's device times come from event pairs: a graph is one row, and a static "
            "CUDA runtime's own calls do not show",
            why);
}

void ht_cupti_start(void)
{
    const char *chosen = getenv("HETRACE_CUPTI");
    void *handle = NULL;

    if (atomic_exchange(&tried, true) || (chosen && ht_compare(chosen, "off") == 0))
        return;

    bool loaded = bind(load(chosen && chosen[0] ? chosen : NULL));
    dlerror();
    if (!loaded || cupti.Subscribe(&handle, on_call, NULL) != CUPTI_SUCCESS) {
        warn(loaded ? "CUPTI is in use or refuses this driver"
                    : "CUPTI was not found (HETRACE_CUPTI can name it)");
        return;
    }
    subscriber = handle;
    cupti.EnableDomain(1, handle, CUPTI_CB_DOMAIN_RUNTIME_API);
    timing = ht_process.config.device && enable_activity(handle);
    if (timing)
        ht_worker_start(&flusher);
    else if (ht_process.config.device)
        warn("CUPTI cannot record activity here");
}

void ht_cupti_finish(void)
{
    if (timing && ht_leaving_is_draining()) {
        cupti.ActivityFlushAll(CUPTI_ACTIVITY_FLAG_FLUSH_FORCED);
        ht_cupti_retire_all();
    } else if (atomic_exchange(&timing, false)) {
        if (ht_lock(&flushing))
            ht_unlock(&flushing);
        cupti.ActivityFlushAll(CUPTI_ACTIVITY_FLAG_FLUSH_FORCED);
        for (size_t i = 0; i < HT_COUNT(kinds); i++)
            cupti.ActivityDisable(kinds[i]);
        ht_cupti_retire_all();
    }
}

void ht_cupti_yield(void)
{
    void *handle = atomic_exchange(&subscriber, NULL);

    if (!atomic_exchange(&tried, true) || handle)
        warn("the program uses CUPTI itself");
    if (handle) {
        ht_cupti_finish();
        cupti.Unsubscribe(handle);
    }
}

void ht_cupti_forked(void)
{
    timing = false;
    subscriber = NULL;
}
