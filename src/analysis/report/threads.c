/* Where the threads' time went: by API, over the run, and by rank. Each instant counts once. */
#include "analysis/report/page.h"

#define MOST_APIS 24
#define MOST_RANK_ROWS 64

/* page/time.js has their names, in this order. */
enum kind { OUTSIDE, LAUNCHING, MOVING, WAITING, OTHER, KINDS };

struct api {
    const char *name;
    uint64_t total, ns[KINDS];
};

/* What the time in a function counts as. */
struct account {
    bool known;
    bool is_idle; /* the thread waits for work, and its time is not counted */
    enum kind kind;
    struct api *api; /* NULL for time outside calls */
};

struct thread {
    uint64_t since_ns; /* its time before this has been counted */
    struct account account;
    bool has_called;
};

struct process {
    uint64_t last_ns, ns[KINDS];
    const struct ht_traced_thread *main;
};

struct ht_page_threads {
    const struct ht_steps *steps;
    HT_VECTOR(struct thread) threads;
    HT_VECTOR(struct process) processes;
    struct account *accounts; /* by a class's serial */
    struct ht_dict apis;
    struct ht_dict regions; /* OpenMP's open ones, by process and id */
    struct ht_series series[KINDS];
    uint64_t unreturned_ns;
};

struct rank {
    int32_t number;
    uint64_t ns[KINDS];
};

struct ht_page_threads *ht_page_threads_open(const struct ht_steps *steps)
{
    struct ht_page_threads *all = ht_zalloc(sizeof *all);

    all->steps = steps;
    all->accounts = ht_zalloc((steps->trace->class_count + 1) * sizeof *all->accounts);
    return all;
}

/* Ranges, Python functions, and OpenMP's regions and tasks are the program's own work. */
static bool holds_own_code(const struct ht_event_class *class)
{
    return class->named_by || class->python_role ||
           (strcmp(class->api, "openmp") == 0 && class->call_class <= HT_CLASS_LAUNCH &&
            !strstr(class->name, "target"));
}

static enum kind kind_of(const struct ht_event_class *class)
{
    switch (class->call_class) {
    case HT_CLASS_LAUNCH:
        return LAUNCHING;
    case HT_CLASS_TRANSFER:
        return MOVING;
    case HT_CLASS_WAIT:
    case HT_CLASS_POLL:
        return WAITING;
    default:
        return OTHER;
    }
}

/* As in the tally, the time of a call that is kept for bookkeeping alone is its caller's. */
static struct account account_of(struct ht_page_threads *all, const struct ht_traced_thread *thread)
{
    size_t depth = thread->calls.count;

    while (depth && thread->calls.items[depth - 1].unselected)
        depth--;
    if (!depth)
        return (struct account){0};

    const struct ht_event_class *class = thread->calls.items[depth - 1].entry.class;
    struct account *account = &all->accounts[class->serial];
    if (HT_UNLIKELY(!account->known) && !holds_own_code(class)) {
        account->kind = kind_of(class);
        account->api = ht_dict_add(&all->apis, class->api, strlen(class->api), sizeof(struct api));
        account->api->name = class->api;
    }
    account->known = true;
    return *account;
}

static bool is_construct(const struct ht_open_call *call, const char *name)
{
    const struct ht_event_class *class = call->entry.class;

    return class->name[0] == name[0] && strcmp(class->name, name) == 0;
}

static void follow_region(struct ht_page_threads *all, const struct ht_step *step)
{
    uint64_t key[] = {step->thread->process->index,
                      ht_record_number(&step->call->entry, "parallel_id")};

    if (step->record->class->kind == HT_EVENT_ENTRY)
        ht_dict_add(&all->regions, key, sizeof key, 1);
    else
        ht_dict_remove(&all->regions, key, sizeof key);
}

/* A worker that is killed while idle was never woken to leave its last region's barrier. */
static bool is_left_in_ended_region(const struct ht_page_threads *all,
                                    const struct ht_traced_thread *thread)
{
    const struct ht_open_call *calls = thread->calls.items;

    if (thread->calls.count != 2 || !is_construct(&calls[0], "implicit_task") ||
        !is_construct(&calls[1], "implicit_barrier"))
        return false;

    uint64_t key[] = {thread->process->index, ht_record_number(&calls[0].entry, "parallel_id")};
    return !ht_dict_find(&all->regions, key, sizeof key);
}

static void charge(struct ht_page_threads *all, const struct ht_traced_thread *traced, uint64_t now)
{
    struct thread *thread = &all->threads.items[traced->index];
    uint64_t start = all->steps->trace->start_ns;

    if (thread->account.is_idle)
        thread->since_ns = HT_MAX(thread->since_ns, now);
    if (now <= thread->since_ns)
        return;

    uint64_t ns = now - thread->since_ns;
    ht_series_add(&all->series[thread->account.kind],
                  (struct ht_stretch){thread->since_ns - start, now - start});
    all->processes.items[traced->process->index].ns[thread->account.kind] += ns;
    if (thread->account.api) {
        thread->account.api->ns[thread->account.kind] += ns;
        thread->account.api->total += ns;
    }
    thread->since_ns = now;
}

/*
 * A thread counts from its first call to its last, and a main thread for its process's whole life.
 * One that makes no call, such as a runtime's own, does not count.
 */
void ht_page_threads_step(struct ht_page_threads *all, const struct ht_step *step)
{
    const struct ht_traced_thread *traced = step->thread;
    uint64_t now = HT_MAX(step->time_ns, all->steps->trace->start_ns);

    while (HT_UNLIKELY(all->threads.count <= traced->index))
        HT_PUSH(all->threads, (struct thread){.since_ns = now});
    while (HT_UNLIKELY(all->processes.count <= traced->process->index))
        HT_PUSH(all->processes, (struct process){0});

    struct thread *thread = &all->threads.items[traced->index];
    struct process *process = &all->processes.items[traced->process->index];
    process->last_ns = now;
    if (HT_UNLIKELY(step->unseen_ns) && thread->has_called) {
        charge(all, traced, now - HT_MIN(step->unseen_ns, now));
        thread->since_ns = now;
    }
    if (!step->call && !step->abandoned_count)
        return;
    if (HT_UNLIKELY(!thread->has_called)) {
        if (!process->main && traced->tid == traced->process->pid)
            process->main = traced;
        else
            thread->since_ns = now;
        thread->has_called = true;
    }
    charge(all, traced, now);
    thread->account = account_of(all, traced);

    /* An OpenMP worker has nothing to do between its parts in regions. */
    if (step->call && !traced->calls.count && traced != process->main)
        thread->account.is_idle = is_construct(step->call, "implicit_task");
    if (step->call && is_construct(step->call, "parallel"))
        follow_region(all, step);
}

uint64_t ht_page_threads_finish(struct ht_page_threads *all)
{
    uint64_t latest = 0;

    HT_EACH (process, all->processes)
        latest = HT_MAX(latest, process->last_ns);
    for (size_t i = 0; i < all->threads.count; i++) {
        const struct ht_traced_thread *traced = all->steps->threads.items[i];
        const struct ht_host *host = traced->process->host;
        const struct process *process = &all->processes.items[traced->process->index];
        uint64_t end = process->last_ns;

        /* A process that hangs in a call is silent, so only its launcher knows for how long. */
        if (all->threads.items[i].account.api && !traced->process->exited &&
            !traced->process->has_gaps && !host->events_missing && host->session &&
            !host->session->lost && host->session->end.ticks)
            end = HT_MAX(end, ht_host_time(host, host->session->end.ticks));
        if ((traced->calls.count && !is_left_in_ended_region(all, traced)) ||
            traced == process->main) {
            const struct thread *thread = &all->threads.items[i];

            if (thread->account.api)
                all->unreturned_ns += end - HT_MIN(thread->since_ns, end);
            charge(all, traced, end);
            latest = HT_MAX(latest, end);
        }
    }
    return latest;
}

static void write_kinds(struct ht_page *page, const uint64_t ns[KINDS], size_t divisor)
{
    ht_page_begin(page, "ns", '[');
    for (size_t kind = 0; kind < KINDS; kind++)
        ht_page_number(page, NULL, ns[kind] / HT_MAX(divisor, 1U));
    ht_page_end(page, ']');
}

static int compare_apis(const void *left, const void *right)
{
    const struct api *const *a = left, *const *b = right;

    return HT_ORDER((*b)->total, (*a)->total);
}

static void write_apis(struct ht_page *page, struct ht_page_threads *all)
{
    HT_SORT(all->apis.values, compare_apis);
    ht_page_begin(page, "apis", '[');
    for (size_t i = 0; i < HT_MIN(all->apis.values.count, (size_t)MOST_APIS); i++) {
        const struct api *api = all->apis.values.items[i];

        ht_page_begin(page, NULL, '{');
        ht_page_text(page, "name", api->name, HT_PAGE_LABEL);
        write_kinds(page, api->ns, 1);
        ht_page_end(page, '}');
    }
    ht_page_end(page, ']');
    ht_page_number(page, "api_count", all->apis.values.count);
}

static int compare_ranks(const void *left, const void *right)
{
    const struct rank *const *a = left, *const *b = right;

    return HT_ORDER((*a)->number, (*b)->number);
}

/* The mean of some ranks; and those with the most and the least time outside calls. */
static void write_rank_row(struct ht_page *page, const char *key, struct rank *const *ranks,
                           size_t count)
{
    const struct rank *most = ranks[0], *least = ranks[0];
    uint64_t ns[KINDS] = {0};

    for (size_t i = 0; i < count; i++) {
        for (size_t kind = 0; kind < KINDS; kind++)
            ns[kind] += ranks[i]->ns[kind];
        most = ranks[i]->ns[OUTSIDE] > most->ns[OUTSIDE] ? ranks[i] : most;
        least = ranks[i]->ns[OUTSIDE] < least->ns[OUTSIDE] ? ranks[i] : least;
    }
    ht_page_begin(page, key, '{');
    ht_page_number(page, "first", (uint64_t)ranks[0]->number);
    ht_page_number(page, "last", (uint64_t)ranks[count - 1]->number);
    ht_page_number(page, "count", count);
    write_kinds(page, ns, count);
    ht_page_number(page, "most", most->ns[OUTSIDE]);
    ht_page_number(page, "most_rank", (uint64_t)most->number);
    ht_page_number(page, "least", least->ns[OUTSIDE]);
    ht_page_number(page, "least_rank", (uint64_t)least->number);
    ht_page_end(page, '}');
}

static void write_ranks(struct ht_page *page, const struct ht_page_threads *all)
{
    struct ht_dict ranks = {0};

    for (size_t i = 0; i < all->processes.count; i++) {
        int32_t number = all->steps->processes.items[i]->rank;

        for (size_t kind = 0; number >= 0 && kind < KINDS; kind++) {
            if (all->processes.items[i].ns[kind]) {
                struct rank *rank = ht_dict_add(&ranks, &number, sizeof number, sizeof *rank);

                rank->number = number;
                rank->ns[kind] += all->processes.items[i].ns[kind];
            }
        }
    }
    HT_SORT(ranks.values, compare_ranks);

    struct rank *const *sorted = (void *)ranks.values.items;
    size_t count = ranks.values.count, each = (count + MOST_RANK_ROWS - 1) / MOST_RANK_ROWS;
    if (count > 1) {
        write_rank_row(page, "all_ranks", sorted, count);
        ht_page_begin(page, "ranks", '[');
        for (size_t i = 0; i < count; i += each)
            write_rank_row(page, NULL, sorted + i, HT_MIN(each, count - i));
        ht_page_end(page, ']');
    }
    ht_dict_free(&ranks);
}

void ht_page_add_threads(struct ht_page *page, struct ht_page_threads *all)
{
    uint64_t ns[KINDS], count = 0;

    HT_EACH (thread, all->threads)
        count += thread->has_called;
    ht_page_begin(page, "time", '{');
    ht_page_number(page, "threads", count);
    ht_page_begin(page, "series", '[');
    for (size_t kind = 0; kind < KINDS; kind++) {
        ht_page_series(page, NULL, &all->series[kind], 1);
        ns[kind] = all->series[kind].total;
        free(all->series[kind].bins);
    }
    ht_page_end(page, ']');
    ht_page_number(page, "bin_ns", UINT64_C(1) << all->series[0].shift);
    write_kinds(page, ns, 1);
    ht_page_number(page, "unreturned_ns", all->unreturned_ns);
    write_apis(page, all);
    write_ranks(page, all);
    ht_page_end(page, '}');

    ht_dict_free(&all->apis);
    ht_dict_free(&all->regions);
    free(all->threads.items);
    free(all->processes.items);
    free(all->accounts);
    free(all);
}
