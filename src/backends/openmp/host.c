/* Turning OMPT's callbacks about regions, work, tasks and waits into well-nested spans. */
#include "backends/openmp/ompt.h"
#include "backends/openmp/teams.h"

#define TRACKED_DEPTH 128

/* In a task's data word, above which is its id; or its region's, if it leads a team. */
#define TASK_EXPLICIT 1U
#define TASK_RUNNING 2U
#define TASK_ID_SHIFT 2

/* In the data word of the region in which the runtime keeps its helper threads. */
#define HELPERS_REGION UINT64_MAX

enum span {
    NOTHING,
    PARALLEL,
    IMPLICIT_TASK,
    MASKED,
    TASK,
    TASKLOOP,
    BARRIER,
    IMPLICIT_BARRIER,
    TASKWAIT,
    TASKGROUP,
    /* Through GCC's entry points, libomp reports no end for some of these. */
    LOOP,
    SECTIONS,
    SINGLE,
    DISTRIBUTE,
    WORKSHARE,
    /* A failed try of a lock, in older versions, has no end either. */
    CRITICAL,
    ORDERED,
    ATOMIC,
    LOCK,
};

static void (*const exits[])(void) = {
    [PARALLEL] = ht_ompt_parallel_exit,   [IMPLICIT_TASK] = ht_ompt_implicit_task_exit,
    [MASKED] = ht_ompt_masked_exit,       [TASKLOOP] = ht_ompt_taskloop_exit,
    [BARRIER] = ht_ompt_barrier_exit,     [IMPLICIT_BARRIER] = ht_ompt_implicit_barrier_exit,
    [TASKWAIT] = ht_ompt_taskwait_exit,   [TASKGROUP] = ht_ompt_taskgroup_exit,
    [LOOP] = ht_ompt_loop_exit,           [SECTIONS] = ht_ompt_sections_exit,
    [SINGLE] = ht_ompt_single_exit,       [DISTRIBUTE] = ht_ompt_distribute_exit,
    [WORKSHARE] = ht_ompt_workshare_exit, [CRITICAL] = ht_ompt_critical_exit,
    [ORDERED] = ht_ompt_ordered_exit,     [ATOMIC] = ht_ompt_atomic_exit,
    [LOCK] = ht_ompt_lock_exit,
};

static __thread struct {
    uint32_t depth;
    bool in_league, is_helper;
    uint8_t spans[TRACKED_DEPTH];
} stack __attribute__((tls_model("initial-exec")));

static _Atomic uint64_t last_id;
static struct ht_ompt_runtime runtime;

static enum span innermost(void)
{
    return stack.depth && stack.depth <= TRACKED_DEPTH ? stack.spans[stack.depth - 1] : NOTHING;
}

/* A task's exit has a field, and is written apart. */
static void record_exit(enum span span)
{
    void (*emit)(void) = exits[span];

    if (emit)
        emit();
}

/* Ends the innermost spans while they are of a kind that may lack an end, from `first` on. */
static void end_dangling(enum span first, enum span spare)
{
    for (enum span span; (span = innermost()) >= first && span != spare; stack.depth--) {
        if (span >= CRITICAL)
            ht_span_backdate(0);
        record_exit(span);
    }
}

/* Call before the span's entry. A barrier, or other shared work, means that earlier work is over.
 */
static void begin(enum span span)
{
    bool ends_work =
        span == BARRIER || span == IMPLICIT_BARRIER || (span >= LOOP && span < CRITICAL);

    end_dangling(ends_work && innermost() != DISTRIBUTE ? LOOP : CRITICAL, NOTHING);
    if (stack.depth < TRACKED_DEPTH)
        stack.spans[stack.depth] = (uint8_t)span;
    stack.depth++;
}

static bool leave(enum span span)
{
    end_dangling(span >= LOOP ? CRITICAL : LOOP, span);
    if (innermost() != span && stack.depth <= TRACKED_DEPTH)
        return false;
    stack.depth--;
    return true;
}

static void end(enum span span)
{
    if (!leave(span))
        return;
    if ((span == IMPLICIT_TASK || span == IMPLICIT_BARRIER || span == BARRIER) &&
        ht_ompt_dismissed_at())
        ht_span_backdate(ht_ompt_dismissed_at());
    record_exit(span);
}

/*
 * For `target nowait`, the runtime opens a region of its own, whose threads sit in its barrier for
 * the rest of the run. Only the tasks that they run get spans.
 */
static bool opens_helpers_region(uintptr_t caller)
{
    return !stack.depth && !stack.in_league && caller >= runtime.start && caller < runtime.end;
}

static bool is_idle_helper(void)
{
    return stack.is_helper && !stack.depth;
}

static void on_parallel_begin(ht_ompt_data *task, const void *frame, ht_ompt_data *parallel,
                              unsigned requested, int flags, const void *caller)
{
    (void)task, (void)frame;
    if (opens_helpers_region((uintptr_t)caller)) {
        *parallel = HELPERS_REGION;
        return;
    }
    *parallel = ++last_id;
    begin(PARALLEL);
    ht_ompt_parallel_entry(caller, *parallel, requested, (ompt_parallel_flag_t)flags);
}

static void on_parallel_end(void)
{
    end(PARALLEL);
}

static void on_implicit_task(int endpoint, const ht_ompt_data *parallel, ht_ompt_data *task,
                             unsigned parallelism, unsigned index, int flags)
{
    /* The program's own initial task has no region, and a team's in a league has no row. */
    uint64_t region = parallel ? *parallel : 0;
    bool has_row = !(flags & ompt_task_initial);

    if (endpoint == ompt_scope_begin && region == HELPERS_REGION) {
        *task = 0;
        stack.is_helper = true;
        return;
    }
    if (!has_row)
        stack.in_league = endpoint == ompt_scope_begin && region;
    if (endpoint == ompt_scope_begin) {
        *task = index == 0 && parallelism > 1 ? region << TASK_ID_SHIFT : 0;
        if (index && region)
            ht_ompt_join_team(region);
        if (has_row) {
            begin(IMPLICIT_TASK);
            ht_ompt_implicit_task_entry(NULL, region, parallelism, index);
        }
        return;
    }
    if (task && *task)
        ht_ompt_dismiss_team(*task >> TASK_ID_SHIFT);
    if (has_row)
        end(IMPLICIT_TASK);
}

static enum span work_span(ompt_work_t type)
{
    switch (type) {
    case ompt_work_sections:
        return SECTIONS;
    case ompt_work_single_executor:
    case ompt_work_single_other:
        return SINGLE;
    case ompt_work_distribute:
        return DISTRIBUTE;
    case ompt_work_taskloop:
        return TASKLOOP;
    case ompt_work_workshare:
    case ompt_work_scope:
        return WORKSHARE;
    default:
        return LOOP;
    }
}

/*
 * GCC's code never says where a `single` ends, and what follows one cannot be told from its body.
 * So its span is the call that begins it, as on GCC's own runtime. `from` lies in one of the two
 * functions, and so in the one that begins nearer below it.
 */
static bool is_endless(ompt_work_t type, uintptr_t from)
{
    return type == ompt_work_single_executor && runtime.gcc_single &&
           from - runtime.gcc_single < from - runtime.llvm_single;
}

static void on_work(ompt_work_t type, int endpoint, ht_ompt_data *parallel, ht_ompt_data *task,
                    uint64_t count, const void *caller)
{
    static struct ht_call (*const entries[])(const void *, ompt_work_t, uint64_t) = {
        [LOOP] = ht_ompt_loop_entry,         [SECTIONS] = ht_ompt_sections_entry,
        [SINGLE] = ht_ompt_single_entry,     [DISTRIBUTE] = ht_ompt_distribute_entry,
        [TASKLOOP] = ht_ompt_taskloop_entry, [WORKSHARE] = ht_ompt_workshare_entry,
    };
    enum span span = work_span(type);

    (void)parallel, (void)task;
    if (endpoint & ompt_scope_begin) {
        begin(span);
        entries[span](caller, type, count);
    }

    /* libomp may begin sections or a distribute under their own name, and end them as a loop. */
    if (endpoint & ompt_scope_end || is_endless(type, (uintptr_t)__builtin_return_address(0)))
        end(span == LOOP && innermost() >= LOOP && innermost() < CRITICAL ? innermost() : span);
}

static void on_masked(int endpoint, ht_ompt_data *parallel, ht_ompt_data *task, const void *caller)
{
    (void)parallel, (void)task;
    if (is_idle_helper())
        return;
    if (endpoint == ompt_scope_begin) {
        begin(MASKED);
        ht_ompt_masked_entry(caller);
    } else {
        end(MASKED);
    }
}

static void on_wait(ompt_sync_region_t kind, int endpoint, ht_ompt_data *parallel,
                    ht_ompt_data *task, const void *caller)
{
    static struct ht_call (*const entries[])(const void *, ompt_sync_region_t) = {
        [BARRIER] = ht_ompt_barrier_entry,
        [IMPLICIT_BARRIER] = ht_ompt_implicit_barrier_entry,
        [TASKWAIT] = ht_ompt_taskwait_entry,
        [TASKGROUP] = ht_ompt_taskgroup_entry,
    };
    enum span span = IMPLICIT_BARRIER;

    (void)parallel, (void)task;
    if (is_idle_helper())
        return;
    if (kind == ompt_sync_region_taskwait)
        span = TASKWAIT;
    else if (kind == ompt_sync_region_taskgroup)
        span = TASKGROUP;
    else if (kind == ompt_sync_region_barrier_explicit || kind == ompt_sync_region_barrier)
        span = BARRIER;
    if (endpoint == ompt_scope_begin) {
        begin(span);
        entries[span](caller, kind);
    } else {
        end(span);
    }
}

static void on_task_create(ht_ompt_data *parent, const void *frame, ht_ompt_data *task, int flags,
                           int has_dependences, const void *caller)
{
    uint64_t id = ++last_id;

    (void)parent, (void)frame;
    if (!(flags & (ompt_task_explicit | ompt_task_target)))
        return;
    *task = id << TASK_ID_SHIFT | TASK_EXPLICIT;
    end_dangling(CRITICAL, NOTHING);
    ht_ompt_task_create_entry(caller, id, (ompt_task_flag_t)flags, has_dependences);
    ht_ompt_task_create_exit();
}

static void on_task_schedule(ht_ompt_data *prior, ompt_task_status_t status, ht_ompt_data *next)
{
    const uint64_t state = TASK_EXPLICIT | TASK_RUNNING;
    bool goes_on = status == ompt_task_switch || status == ompt_task_yield;

    if (status == ompt_task_early_fulfill || status == ompt_task_late_fulfill ||
        status == ompt_taskwait_complete)
        return;

    /* A switch is either down into a task, or back up out of an untied one that has paused. */
    if (goes_on && next && (*next & state) == TASK_EXPLICIT) {
        *next |= TASK_RUNNING;
        begin(TASK);
        ht_ompt_task_entry(NULL, *next >> TASK_ID_SHIFT);
    } else if (prior && prior != next && (*prior & state) == state) {
        *prior &= ~(uint64_t)TASK_RUNNING;
        if (leave(TASK))
            ht_ompt_task_exit(status);
    }
}

static void on_mutex_acquire(ompt_mutex_t kind, unsigned hint, unsigned implementation,
                             uint64_t wait_id, const void *caller)
{
    static struct ht_call (*const entries[])(const void *, ompt_mutex_t, uintptr_t) = {
        [CRITICAL] = ht_ompt_critical_entry,
        [ORDERED] = ht_ompt_ordered_entry,
        [ATOMIC] = ht_ompt_atomic_entry,
        [LOCK] = ht_ompt_lock_entry,
    };
    enum span span = kind == ompt_mutex_critical  ? CRITICAL
                     : kind == ompt_mutex_ordered ? ORDERED
                     : kind == ompt_mutex_atomic  ? ATOMIC
                                                  : LOCK;

    (void)hint, (void)implementation;
    if (kind == ompt_mutex_test_lock || kind == ompt_mutex_test_nest_lock) {
        ht_ompt_test_lock_entry(caller, kind, wait_id);
        ht_ompt_test_lock_exit();
    } else {
        begin(span);
        entries[span](caller, kind, wait_id);
    }
}

static void on_mutex_acquired(void)
{
    if (innermost() >= CRITICAL)
        end(innermost());
}

static void on_mutex_released(ompt_mutex_t kind, uint64_t wait_id, const void *caller)
{
    end_dangling(CRITICAL, NOTHING);
    ht_ompt_release_entry(caller, kind, wait_id);
    ht_ompt_release_exit();
}

void ht_ompt_register_host(ht_ompt_set_callback *set, const struct ht_ompt_runtime *found)
{
    runtime = *found;
    set(ompt_callback_thread_end, ht_ompt_release_slot);
    set(ompt_callback_parallel_begin, on_parallel_begin);
    set(ompt_callback_parallel_end, on_parallel_end);
    set(ompt_callback_implicit_task, on_implicit_task);
    set(ompt_callback_work, on_work);
    set(ompt_callback_masked, on_masked);
    set(ompt_callback_sync_region_wait, on_wait);
    set(ompt_callback_task_create, on_task_create);
    set(ompt_callback_task_schedule, on_task_schedule);
    set(ompt_callback_mutex_acquire, on_mutex_acquire);
    set(ompt_callback_mutex_acquired, on_mutex_acquired);
    set(ompt_callback_nest_lock, on_mutex_acquired);
    set(ompt_callback_mutex_released, on_mutex_released);
}
