/* Migrations, faults, evictions and unmaps: parsing the driver's lines, and pairing them. */
#include "backends/hsa/paging.h"

#include "session/clock.h"
#include "session/text.h"

#include <stdlib.h>
#include <time.h>
#include <unistd.h>

/* A count of dropped lines above this is nonsense. */
#define MOST_DROPPED 1000000

#define NAMED(names, number) ((number) < HT_COUNT(names) ? (names)[number] : "unknown")

static const char *const migration_triggers[] = {"prefetch", "device fault", "host fault",
                                                 "eviction"};
static const char *const eviction_triggers[] = {"migration", "host memory", "buffer move",
                                                "suspend",   "checkpoint",  "restore"};
static const char *const unmap_triggers[] = {"host memory", "migration", "free"};

/* Reads a number and the text that must follow it. */
static bool field(char **at, int base, const char *then, uint64_t *value)
{
    char *end;

    *value = strtoull(*at, &end, base);
    if (end == *at || !ht_starts_with(end, then))
        return false;
    *at = end + strlen(then);
    return true;
}

/* `@PAGE(NUMBER) ` */
static bool pages(char **at, uint64_t *page, uint64_t *number)
{
    return *(*at)++ == '@' && field(at, 16, "(", page) && field(at, 16, ") ", number);
}

/* Each line starts `KIND NS -PID `. */
static bool parse(char *at, struct ht_kfd_line *line)
{
    uint64_t unused;

    if (!field(&at, 16, " ", &line->kind) || !field(&at, 10, " -", &line->ns) ||
        !field(&at, 10, " ", &unused))
        return false;
    switch (line->kind) {
    case HT_KFD_MIGRATE_START:
    case HT_KFD_MIGRATE_END: /* `@PAGE(PAGES) FROM->TO`; an end has `TRIGGER`, and lately `ERROR` */
        if (!pages(&at, &line->page, &line->pages) || !field(&at, 16, "->", &line->from) ||
            !field(&at, 16, " ", &line->to))
            return false;
        if (line->kind == HT_KFD_MIGRATE_END && field(&at, 10, "", &line->trigger))
            field(&at, 10, "", &line->error);
        return true;
    case HT_KFD_FAULT_START: /* `@PAGE(GPU) R` or `W` */
    case HT_KFD_FAULT_END:   /* `@PAGE(GPU) M` or `U` */
        return pages(&at, &line->page, &unused) && (line->letter = *at);
    case HT_KFD_EVICTION: /* `GPU TRIGGER` */
        return field(&at, 16, " ", &unused) && field(&at, 10, "", &line->trigger);
    case HT_KFD_RESTORE: /* `GPU`; then `R` if it is put off, and else nothing, a NUL or `0` */
        if (!field(&at, 16, "", &unused))
            return false;
        if (*at)
            line->letter = at[1];
        return true;
    case HT_KFD_UNMAP: /* `@PAGE(PAGES) GPU TRIGGER` */
        return pages(&at, &line->page, &line->pages) && field(&at, 16, " ", &unused) &&
               field(&at, 10, "", &line->trigger);
    case HT_KFD_DROPPED:
        return field(&at, 10, "", &line->dropped) && line->dropped <= MOST_DROPPED;
    default:
        return false;
    }
}

static uint64_t bytes_of(uint64_t pages)
{
    return pages * (uint64_t)getpagesize();
}

static bool find_gpu(uint64_t driver_id, uint32_t *number)
{
    size_t count;
    const struct ht_hsa_agent *agents = ht_hsa_agents(&count);

    for (size_t i = 0; i < count; i++) {
        if (agents[i].is_gpu && agents[i].driver_id == driver_id) {
            *number = agents[i].number;
            return true;
        }
    }
    return false;
}

static void report_migration(uint32_t device, const struct ht_kfd_line *line, uint64_t begin_ns,
                             uint64_t end_ns)
{
    const char *name = !line->from ? "migrate host to device"
                       : !line->to ? "migrate device to host"
                                   : "migrate device to device";
    uint32_t peers[2];
    bool has_peers = find_gpu(line->from, &peers[0]) && find_gpu(line->to, &peers[1]);

    ht_hsa_emit_transfer(name, begin_ns, end_ns, 0, NULL, device, bytes_of(line->pages),
                         has_peers ? peers : NULL, bytes_of(line->page),
                         NAMED(migration_triggers, line->trigger));
}

static void report(uint32_t device, const struct ht_kfd_line *start, const struct ht_kfd_line *end)
{
    if (!(*ht_process.tracing & 1) || end->error)
        return;

    uint64_t boot_ns = ht_clock_read_ns(CLOCK_BOOTTIME);
    uint64_t offset = ht_trace_ns(ht_now()) - boot_ns;
    uint64_t begin_ns = start->ns + offset, end_ns = end->ns + offset;

    if (start->kind == HT_KFD_MIGRATE_START)
        report_migration(device, end, begin_ns, end_ns);
    else if (start->kind == HT_KFD_FAULT_START)
        ht_hsa_emit_page_fault(device, begin_ns, end_ns, bytes_of(start->page),
                               start->letter == 'W', end->letter == 'M');
    else if (start->kind == HT_KFD_EVICTION)
        ht_hsa_emit_queue_eviction(device, begin_ns, end_ns,
                                   NAMED(eviction_triggers, start->trigger));
    else
        ht_hsa_emit_page_unmap(device, begin_ns, bytes_of(start->page), bytes_of(start->pages),
                               NAMED(unmap_triggers, start->trigger));
}

/* Takes a free place, or else that of the oldest start, whose end may never come. */
static void keep_start(struct ht_hsa_paging *paging, const struct ht_kfd_line *line)
{
    struct ht_kfd_line *place = paging->started;

    for (size_t i = 1; place->kind && i < HT_COUNT(paging->started); i++) {
        if (!paging->started[i].kind || paging->started[i].ns < place->ns)
            place = &paging->started[i];
    }
    *place = *line;
}

/* The newest that fits, since older kernels write no end for a migration that fails. */
static struct ht_kfd_line *find_start(struct ht_hsa_paging *paging, const struct ht_kfd_line *end)
{
    struct ht_kfd_line *found = NULL;

    for (size_t i = 0; i < HT_COUNT(paging->started); i++) {
        struct ht_kfd_line *start = &paging->started[i];

        if (start->kind == end->kind - 1 && start->page == end->page && start->from == end->from &&
            start->to == end->to && start->ns <= end->ns && (!found || start->ns > found->ns))
            found = start;
    }
    return found;
}

static void take_end(struct ht_hsa_paging *paging, const struct ht_kfd_line *end)
{
    struct ht_kfd_line *start = find_start(paging, end);

    if (start) {
        report(paging->device, start, end);
        start->kind = 0;
    } else {
        ht_device_lost();
    }
}

void ht_hsa_paging_take(struct ht_hsa_paging *paging, char *text)
{
    struct ht_kfd_line line = {0};

    if (!parse(text, &line)) {
        ht_warn("/dev/kfd describes page migration in a form that hetrace does not know");
        ht_device_lost();
        return;
    }
    switch (line.kind) {
    case HT_KFD_MIGRATE_START:
    case HT_KFD_FAULT_START:
    case HT_KFD_EVICTION:
        keep_start(paging, &line);
        break;
    case HT_KFD_UNMAP:
        report(paging->device, &line, &line);
        break;
    case HT_KFD_DROPPED:
        while (line.dropped--)
            ht_device_lost();
        break;
    default:
        if (line.kind != HT_KFD_RESTORE || line.letter != 'R')
            take_end(paging, &line);
    }
}
