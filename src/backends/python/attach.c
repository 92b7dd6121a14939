/*
 * Getting into an unmodified interpreter. An audit hook is the one thing that may be added before
 * Python starts; it sees uncaught exceptions. For --python calls, its first event after the start
 * also gives us the GIL, to install the real hook with.
 */
#include "backends/python/calls.h"
#include "backends/python/failures.h"
#include "capture/crash.h"
#include "capture/loader.h"
#include "capture/modules.h"

#define RAW_DOMAIN 0

static bool records_calls, installed;

/*
 * Python frees an audit hook's entry with the allocator of that time. Under -X dev that is not the
 * one from before it started, and aborts. So the entry is ours, and is never freed.
 */
static void *hook_entry[8];
static struct ht_py_allocator allocator;

static void *give_entry(void *context, size_t size)
{
    return size <= sizeof hook_entry ? hook_entry : allocator.allocate(context, size);
}

static void spare_entry(void *context, void *memory)
{
    if (memory == hook_entry)
        ht_py.PyMem_SetAllocator(RAW_DOMAIN, &allocator);
    else
        allocator.release(context, memory);
}

static int audit(const char *event, void *arguments, void *early);

static void add_early_hook(void)
{
    ht_py.PyMem_GetAllocator(RAW_DOMAIN, &allocator);

    struct ht_py_allocator giving = allocator;
    giving.allocate = give_entry;
    ht_py.PyMem_SetAllocator(RAW_DOMAIN, &giving);
    ht_py.PySys_AddAuditHook(audit, hook_entry);
    ht_py.PyMem_SetAllocator(RAW_DOMAIN, &allocator);
}

static void protect_early_hook(void)
{
    ht_py.PyMem_GetAllocator(RAW_DOMAIN, &allocator);

    struct ht_py_allocator sparing = allocator;
    sparing.release = spare_entry;
    ht_py.PyMem_SetAllocator(RAW_DOMAIN, &sparing);
}

/* A program that embeds Python may start it again. */
static void after_finalizing(void)
{
    installed = false;
    ht_process.before_entry = NULL;
    add_early_hook();
}

static void install(void)
{
    installed = true;
    ht_py.Py_AtExit(after_finalizing);
    ht_py_code_slot = ht_py.PyUnstable_Eval_RequestCodeExtraIndex(NULL);
    if (ht_py_code_slot < 0) {
        HT_PY_WARN_UNRECORDED(
            "other tools hold every slot in Python's code objects; its calls are not recorded");
        return;
    }
    ht_py_profile_make_way();
    if (ht_py.minor < 12)
        ht_py_profile_install();
    if (ht_py.minor < 12 || ht_py_monitoring_install())
        ht_process.before_entry = ht_py_record_line;
}

static bool in_subinterpreter(void)
{
    void *state = ht_py.PyThreadState_GetUnchecked();

    return state && ht_py.PyThreadState_GetInterpreter(state) != ht_py.PyInterpreterState_Main();
}

static int audit(const char *event, void *arguments, void *early)
{
    static _Atomic bool warned;

    if (strcmp(event, "cpython._PySys_ClearAuditHooks") == 0) {
        if (early)
            protect_early_hook();
        return 0;
    }
    if (ht_crash_is_watching())
        ht_py_watch_exceptions(event, arguments);
    if (!records_calls)
        return 0;
    if (in_subinterpreter()) {
        if (!atomic_exchange(&warned, true))
            HT_KEEPING_ERRNO(
                HT_PY_WARN_UNRECORDED("Python calls in subinterpreters are not recorded"));
    } else if (!installed) {
        if (ht_py.Py_IsInitialized())
            HT_PY_UNSEEN(install());
    } else if (ht_py.minor < 12 && strcmp(event, "sys.setprofile") == 0) {
        HT_KEEPING_ERRNO(ht_py_profile_displaced());
    } else if (ht_py.minor < 12 && !ht_py.Py_IsFinalizing()) {
        ht_py_profile_resume();
    }
    return 0;
}

static int install_late(void *unused)
{
    (void)unused;
    HT_PY_UNSEEN(install(); ht_py.PySys_AddAuditHook(audit, NULL));
    return 0;
}

static void attach(void)
{
    ht_crash_add_frames = ht_py_note_frames;
    if (records_calls)
        ht_py_calls_start();

    /* A library's constructor has started it, and who has the GIL is not known. */
    if (!ht_py.Py_IsInitialized())
        add_early_hook();
    else if (records_calls)
        ht_py.Py_AddPendingCall(install_late, NULL);
}

static void look_for_python(void)
{
    static _Atomic bool looking;
    int saved = errno;

    if (atomic_exchange(&looking, true))
        return;

    enum ht_py_search outcome = ht_py_find(records_calls);
    if (outcome == HT_PY_FOUND)
        attach();

    /* Watching for a later one would slow each dlsym of every program that has no Python. */
    if (records_calls)
        ht_loader_watcher = outcome == HT_PY_ABSENT ? look_for_python : NULL;
    looking = outcome != HT_PY_ABSENT;
    errno = saved;
}

/* Either of --python calls and `python` in --api is enough. */
static bool is_wanted(void)
{
    uint64_t apis = ht_process.config.apis;
    bool listed = apis >> ht_unit_infos[HT_UNIT_python].api & 1 &&
                  (apis | 1) != (UINT64_C(1) << ht_api_count) - 1;

    return (ht_process.config.python_calls || listed) && ht_process_traces(UINT64_MAX);
}

__attribute__((constructor)) static void start(void)
{
    ht_process_start();
    records_calls = is_wanted();
    if (records_calls || (ht_process.storing && !ht_modules_came_late()))
        look_for_python();
}
