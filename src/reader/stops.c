/*
 * Turning a host's switch log into running sums of stopped time. Whichever switch was set last
 * counts, the job's or a process's own. The job's changes are kept once, and not for each process.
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
    const struct ht_stops *job;       /* NULL in the job's own list */
    bool has_stop;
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
        return stopped_before(stops->job, ticks);

    const struct change *last = &stops->changes.items[count - 1];
    uint64_t overruled = HT_MIN(next_change(stops->job, last->ticks), ticks);
    return last->stopped + (last->on ? 0 : overruled - last->ticks) +
           stopped_before(stops->job, ticks) - stopped_before(stops->job, overruled);
}

static struct ht_stops *list_of(struct ht_host *host, uint32_t process)
{
    return ht_dict_add(&host->stops, &process, sizeof process, sizeof(struct ht_stops));
}

static void take_entry(struct ht_host *host, const struct ht_switch_entry *entry)
{
    struct ht_stops *stops = list_of(host, entry->process);

    stops->job = entry->process ? list_of(host, 0) : NULL;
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
        entries[count - 1] = (struct ht_switch_entry){entries[count - 1].ticks, 0, true};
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

const struct ht_stops *ht_stops_of(const struct ht_host *host, uint32_t process)
{
    const struct ht_stops *stops = ht_dict_find(&host->stops, &process, sizeof process);

    stops = stops ? stops : ht_dict_find(&host->stops, &(uint32_t){0}, sizeof process);
    return stops && (stops->has_stop || (stops->job && stops->job->has_stop)) ? stops : NULL;
}

uint64_t ht_stops_between(const struct ht_stops *stops, uint64_t traced_at, uint64_t until)
{
    uint64_t own = next_change(stops, traced_at), jobs = next_change(stops->job, traced_at);
    uint64_t from = HT_MIN(own, jobs);

    return from < until ? stopped_before(stops, until) - stopped_before(stops, from) : 0;
}
