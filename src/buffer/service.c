/* The tap: taking each event from the core, safely across signals, forks and threads' ends. */
#include "buffer/allocations.h"
#include "buffer/calls.h"
#include "buffer/records.h"
#include "session/sys.h"

#define EXTERNAL_DEPTH 64

static pthread_key_t thread_end;
static __thread struct ht_calls *self;
static __thread volatile bool inside;

/* Forked by a handler that had interrupted this library, whose state may be half changed. */
static bool abandoned;

static bool is_busy(void)
{
    return inside || abandoned;
}

/* Runs `work` with handlers kept out, unless this is a handler that has interrupted us. */
#define GUARDED(work)                                                                              \
    do {                                                                                           \
        if (!is_busy()) {                                                                          \
            inside = true;                                                                         \
            work;                                                                                  \
            inside = false;                                                                        \
        }                                                                                          \
    } while (0)

static struct ht_calls *current(void)
{
    if (HT_UNLIKELY(!self))
        pthread_setspecific(thread_end, self = ht_zalloc(sizeof *self));
    return self;
}

/* Were a thread to start and end during the `exit` that the last one runs, it would run another. */
static void keep_couriers(void)
{
    GUARDED(ht_tools_set_transient(false));
}

static void end_thread(void *pointer)
{
    struct ht_calls *thread = pointer;

    if (abandoned)
        return;
    inside = true;
    ht_calls_settle(thread);

    /* After `main` calls pthread_exit, the process ends only with its last thread. */
    if (HT_SYS(gettid, 0) == HT_SYS(getpid, 0) && atexit(keep_couriers) == 0)
        ht_tools_set_transient(true);
    ht_calls_free(thread);
    self = NULL;
    inside = false;
}

/* A signal handler that interrupts this library cannot wait for it. */
static void count_as_dropped(const struct ht_meaning *meaning)
{
    uint32_t contexts = ht_contexts_wanting(meaning->kind, meaning->operation);

    if (meaning->class->kind == HT_EVENT_ENTRY)
        return;
    for (uint32_t i = 0; meaning->kind == HETRACE_KIND_MEMORY_COPY && i < HT_DIRECTIONS; i++)
        contexts |= ht_contexts_wanting(meaning->kind, i);
    HT_EACH_CONTEXT (index, ht_contexts_started() & contexts)
        ht_context_buffer(index, meaning->kind)->dropped++;
}

static bool take_event(const struct ht_tapped *tapped)
{
    const struct ht_meaning *meaning = ht_meaning_of_event(tapped->id);

    if ((!meaning->kind && !meaning->describes_device) || ht_courier_is_current())
        return true;
    if (is_busy()) {
        count_as_dropped(meaning);
        return true;
    }
    inside = true;

    bool for_trace = ht_calls_take(current(), meaning, tapped);
    inside = false;
    return for_trace;
}

static bool is_enabled(hetrace_kind_t kind)
{
    return ht_contexts_wanting(kind, UINT32_MAX);
}

static bool wants(const struct ht_function *function)
{
    const struct ht_meaning *meaning = ht_meaning_of_function(function);

    return meaning->kind &&
           (ht_contexts_wanting(meaning->kind, meaning->kind == HETRACE_KIND_MARKER_API
                                                   ? UINT32_MAX
                                                   : meaning->operation) ||
            (meaning->effect && ht_allocations_wanted()) ||
            (meaning->class->causes_device_work &&
             (is_enabled(HETRACE_KIND_KERNEL_DISPATCH) || is_enabled(HETRACE_KIND_MEMORY_COPY) ||
              is_enabled(HETRACE_KIND_PAGE_MIGRATION))));
}

static bool wants_detail(enum ht_tap_detail detail)
{
    return detail == HT_DETAIL_AGENTS ? ht_allocations_wanted()
                                      : is_enabled(HETRACE_KIND_PAGE_FAULT);
}

static void launched(uint64_t correlation)
{
    GUARDED(ht_causes_hold(correlation));
}

_Static_assert(HT_AGENT_UNKNOWN == HETRACE_AGENT_UNKNOWN && HT_AGENT_HOST == HETRACE_AGENT_HOST,
               "the core's agents are the header's");

static void allocated(int32_t agent)
{
    if (self)
        GUARDED(ht_calls_allocated(self, agent));
}

static void finish(void)
{
    if (!ht_courier_is_current()) {
        GUARDED(ht_causes_retire_all());
        if (!is_busy())
            ht_tools_finalize();
    }
}

static __thread struct {
    uint64_t mask;
    bool locked;
} forking;

/* A signal that comes during the fork waits until the locks are free, so its calls have records. */
static void before_fork(void)
{
    uint64_t mask = ht_signals_block();

    forking.mask = mask;
    forking.locked = !is_busy();
    if (forking.locked) {
        inside = true;
        current();
        ht_records_before_fork();
        ht_causes_before_fork();
        ht_tools_before_fork();
    }
}

static void after_fork(bool in_child)
{
    if (forking.locked) {
        ht_tools_after_fork(in_child);
        ht_causes_after_fork(in_child);
        ht_records_after_fork();
        inside = false;
    } else if (in_child) {
        abandoned = true;
    }
    ht_signals_restore(forking.mask);
}

static void in_parent(void)
{
    after_fork(false);
}

static void in_child(void)
{
    after_fork(true);
}

HT_EXPORT ht_tap_start HT_TOOLS_ENTRY;

bool HT_TOOLS_ENTRY(const struct ht_tap_host *host, struct ht_tap *tap)
{
    ht_calls_start(host);
    pthread_key_create(&thread_end, end_thread);
    current(); /* so that the end of the main thread is seen */
    ht_kinds_learn(host->units);
    *tap = (struct ht_tap){take_event, wants, wants_detail, launched, allocated, finish};
    return ht_tools_initialize(host) && pthread_atfork(before_fork, in_parent, in_child) == 0;
}

HT_EXPORT hetrace_status_t hetrace_buffer_flush(hetrace_buffer_t buffer)
{
    struct ht_buffer *found = ht_buffer_find(buffer);
    hetrace_status_t status = HETRACE_ERROR_BUFFER_BUSY;

    if (!found)
        return HETRACE_ERROR_BUFFER_NOT_FOUND;
    GUARDED(ht_calls_settle(current()); status = ht_buffer_flush(found));
    return status;
}

HT_EXPORT hetrace_status_t hetrace_external_id_push(hetrace_context_t context, uint64_t value)
{
    if (!ht_context_exists(context))
        return HETRACE_ERROR_CONTEXT_NOT_FOUND;
    if (current()->externals[context - 1].count == EXTERNAL_DEPTH)
        return HETRACE_ERROR_STACK_FULL;
    HT_PUSH(self->externals[context - 1], value);
    return HETRACE_SUCCESS;
}

HT_EXPORT hetrace_status_t hetrace_external_id_pop(hetrace_context_t context, uint64_t *value)
{
    if (!ht_context_exists(context))
        return HETRACE_ERROR_CONTEXT_NOT_FOUND;
    if (!current()->externals[context - 1].count)
        return HETRACE_ERROR_STACK_EMPTY;

    uint64_t top = self->externals[context - 1].items[--self->externals[context - 1].count];
    if (value)
        *value = top;
    return HETRACE_SUCCESS;
}
