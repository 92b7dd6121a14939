/* Turning a host's switch log into each process's list of stops, with running sums. */
#include "reader/stops.h"

#include "session/switch_log.h"

struct stop {
    uint64_t begin, end;
    uint64_t earlier; /* the length of all the stops before this one */
};

struct ht_stops {
    HT_VECTOR(struct stop) all; /* in order */
};

/* Whichever switch was set last counts, so each entry ends the stop before it. */
static void take_entry(struct ht_stops *stops, const struct ht_switch_entry *entry)
{
    uint64_t earlier = 0;

    if (stops->all.items) {
        struct stop *last = &stops->all.items[stops->all.count - 1];

        last->end = HT_MIN(last->end, entry->ticks);
        earlier = last->earlier + last->end - last->begin;
    }
    if (!entry->on)
        HT_PUSH(stops->all, (struct stop){entry->ticks, UINT64_MAX, earlier});
}

static struct ht_stops *list_of(struct ht_host *host, uint32_t process)
{
    return ht_dict_add(&host->stops, &process, sizeof process, sizeof(struct ht_stops));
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
    int fd = taken ? ht_open(ht_switch_log_path(path, host->folder), O_RDONLY | O_NONBLOCK) : -1;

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
    for (size_t i = 0; i < count; i++)
        list_of(host, entries[i].process);
    for (const struct ht_switch_entry *entry = entries; entry < entries + count; entry++) {
        if (entry->process) {
            take_entry(list_of(host, entry->process), entry);
        } else if (entry->ticks) {
            HT_EACH (stops, host->stops.values)
                take_entry(*stops, entry);
        }
    }
    free(entries);
}

void ht_stops_free(struct ht_host *host)
{
    HT_EACH (stops, host->stops.values)
        free(((struct ht_stops *)*stops)->all.items);
    ht_dict_free(&host->stops);
}

const struct ht_stops *ht_stops_of(const struct ht_host *host, uint32_t process)
{
    const struct ht_stops *stops = ht_dict_find(&host->stops, &process, sizeof process);

    stops = stops ? stops : ht_dict_find(&host->stops, &(uint32_t){0}, sizeof process);
    return stops && stops->all.count ? stops : NULL;
}

static size_t count_begun_before(const struct ht_stops *stops, uint64_t ticks)
{
    size_t low = 0, high = stops->all.count;

    while (low < high) {
        size_t middle = low + (high - low) / 2;

        if (stops->all.items[middle].begin < ticks)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

uint64_t ht_stops_between(const struct ht_stops *stops, uint64_t traced_at, uint64_t until)
{
    size_t first = count_begun_before(stops, traced_at), end = count_begun_before(stops, until);

    if (end <= first)
        return 0;

    const struct stop *last = &stops->all.items[end - 1];
    return last->earlier - stops->all.items[first].earlier + HT_MIN(last->end, until) - last->begin;
}
