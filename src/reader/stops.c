/*
 * Turning a host's switch log into running sums of stopped time. Whichever switch was set last
 * counts, the job's or a process's own. The job's changes are kept once, and not for each process.
 * A thread is stopped while its process is, and while it is paused itself.
 */
#include "reader/stops.h"

#include "session/switch_log.h"
#include "util/regular_file.h"

struct change {
    uint64_t ticks;
    uint64_t stopped; /* for how long tracing had been stopped by then */
    bool on;
};

struct ht_stops {
    HT_VECTOR(struct change) changes; /* of one switch, in order */
    const struct ht_stops *outer;     /* a thread's process, a process's job, or NULL */
    bool is_threads, has_stop;
};

static size_t count_before(const struct ht_stops *stops, uint64_t ticks)
{
    size_t low = 0, high = stops->changes.count;

    while (low < high) {
        size_t middle = low + (high - low) / 2;

        if (stops->changes.items[middle].ticks < ticks)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

/* When the switch was next set, at `ticks` or later; or UINT64_MAX. `stops` may be NULL. */
static uint64_t next_change(const struct ht_stops *stops, uint64_t ticks)
{
    size_t next = stops ? count_before(stops, ticks) : 0;

    return stops && next < stops->changes.count ? stops->changes.items[next].ticks : UINT64_MAX;
}

/* For how long tracing was stopped before `ticks`. `stops` may be NULL. */
static uint64_t stopped_before(const struct ht_stops *stops, uint64_t ticks)
{
    if (!stops)
        return 0;

    size_t count = count_before(stops, ticks);
    if (!count)
        return stopped_before(stops->outer, ticks);

    const struct change *last = &stops->changes.items[count - 1];
    if (stops->is_threads)
        return last->stopped + (last->on ? stopped_before(stops->outer, ticks) -
                                               stopped_before(stops->outer, last->ticks)
                                         : ticks - last->ticks);

    uint64_t overruled = HT_MIN(next_change(stops->outer, last->ticks), ticks);
    return last->stopped + (last->on ? 0 : overruled - last->ticks) +
           stopped_before(stops->outer, ticks) - stopped_before(stops->outer, overruled);
}

static struct ht_stops *list_of(struct ht_host *host, uint32_t process, uint32_t tid)
{
    uint32_t key[] = {process, tid};
    struct ht_stops *stops = ht_dict_add(&host->stops, key, sizeof key, sizeof *stops);

    stops->is_threads = tid;
    stops->outer = process || tid ? list_of(host, tid ? process : 0, 0) : NULL;
    return stops;
}

static void take_entry(struct ht_host *host, const struct ht_switch_entry *entry)
{
    struct ht_stops *stops = list_of(host, entry->process, entry->tid);

    stops->has_stop |= !entry->on;

    struct change change = {entry->ticks, stopped_before(stops, entry->ticks), entry->on};
    HT_PUSH(stops->changes, change);
}

static int compare_times(const void *left, const void *right)
{
    const struct ht_switch_entry *a = left, *b = right;

    return HT_ORDER(a->ticks, b->ticks);
}

void ht_stops_load(struct ht_host *host)
{
    size_t taken = host->session ? host->session->switch_entries : 0;
    char path[PATH_MAX];
    int fd = taken ? ht_open_regular(ht_switch_log_path(path, host->folder)) : -1;

    if (fd < 0)
        return;

    size_t size = HT_MIN(taken, HT_MOST_SWITCHES) * sizeof(struct ht_switch_entry);
    struct ht_switch_entry *entries = ht_zalloc(size);
    long got = ht_read_at(fd, entries, size, 0);
    size_t count = (size_t)HT_MAX(got, 0) / sizeof *entries;
    ht_close(fd);
    qsort(entries, count, sizeof *entries, compare_times);

    /* A log that is full or cut off does not say when its last stops ended, so they end with it. */
    if (count && count < taken)
        entries[count - 1] = (struct ht_switch_entry){entries[count - 1].ticks, .on = true};
    for (size_t i = 0; i < count; i++) {
        if (entries[i].ticks)
            take_entry(host, &entries[i]);
    }
    free(entries);
}

void ht_stops_free(struct ht_host *host)
{
    HT_EACH (stops, host->stops.values)
        free(((struct ht_stops *)*stops)->changes.items);
    ht_dict_free(&host->stops);
}

const struct ht_stops *ht_stops_of(const struct ht_host *host, uint32_t process, int32_t tid)
{
    const uint32_t keys[][2] = {{process, (uint32_t)tid}, {process, 0}, {0, 0}};
    const struct ht_stops *stops = NULL;

    for (size_t i = 0; !stops && i < HT_COUNT(keys); i++)
        stops = ht_dict_find(&host->stops, keys[i], sizeof keys[i]);
    for (const struct ht_stops *each = stops; each; each = each->outer) {
        if (each->has_stop)
            return stops;
    }
    return NULL;
}

uint64_t ht_stops_between(const struct ht_stops *stops, uint64_t traced_at, uint64_t until)
{
    uint64_t from = UINT64_MAX;

    for (const struct ht_stops *each = stops; each; each = each->outer)
        from = HT_MIN(from, next_change(each, traced_at));
    return from < until ? stopped_before(stops, until) - stopped_before(stops, from) : 0;
}
