/* Replaying a host's process log. */
#include "reader/lifetimes.h"

#include "session/process_log.h"
#include "util/regular_file.h"

#include <string.h>
#include <sys/wait.h>

/* Those that have had one pid on one host, in turn. */
typedef HT_VECTOR(struct ht_lifetime *) holders;

struct ht_lifetime *ht_lifetimes_find(const struct ht_lifetimes *lifetimes,
                                      const struct ht_host *host, int32_t pid, uint64_t time_ns)
{
    uint64_t key[] = {(uintptr_t)host, (uint32_t)pid};
    const holders *list = ht_dict_find(&lifetimes->by_pid, key, sizeof key);

    if (!list)
        return NULL;

    size_t low = 0, high = list->count - 1;
    while (low < high) {
        size_t middle = high - (high - low) / 2;

        if (list->items[middle]->start_ns > time_ns)
            high = middle - 1;
        else
            low = middle;
    }
    return list->items[low];
}

static struct ht_lifetime *find_living(const struct ht_lifetimes *lifetimes,
                                       const struct ht_host *host, int32_t pid)
{
    struct ht_lifetime *found = ht_lifetimes_find(lifetimes, host, pid, UINT64_MAX);

    return found && !found->is_reaped ? found : NULL;
}

static void add_signal(struct ht_lifetime *lifetime, struct ht_sent_signal sent)
{
    HT_EACH (earlier, lifetime->signals) {
        if (earlier->number == sent.number)
            return;
    }
    HT_PUSH(lifetime->signals, sent);
}

static struct ht_lifetime *begin(struct ht_lifetimes *lifetimes, const struct ht_host *host,
                                 const struct ht_process_entry *entry)
{
    struct ht_lifetime *lifetime = ht_zalloc(sizeof *lifetime);
    uint64_t key[] = {(uintptr_t)host, (uint32_t)entry->pid};

    *lifetime = (struct ht_lifetime){
        .index = lifetimes->all.count,
        .host = host,
        .pid = entry->pid,
        .parent_pid = entry->other,
        .rank = HT_NO_RANK,
        .parent = find_living(lifetimes, host, entry->other),
        .is_launched = entry->change == HT_PROCESS_LAUNCHED,
        .start_ns = ht_host_time(host, entry->ticks),
    };
    if (lifetime->parent)
        HT_PUSH(lifetime->parent->children, lifetime);
    HT_PUSH(lifetimes->all, lifetime);

    holders *list = ht_dict_add(&lifetimes->by_pid, key, sizeof key, sizeof *list);
    HT_PUSH(*list, lifetime);

    const struct ht_sent_signal *early = ht_dict_find(&lifetimes->early_signals, key, sizeof key);
    if (early && early->sender_pid == lifetime->parent_pid)
        add_signal(lifetime, *early);
    ht_dict_remove(&lifetimes->early_signals, key, sizeof key);
    return lifetime;
}

/*
 * The log does not follow process groups, so a group is taken for its leader's descendants. Each
 * process is visited once for each signal, however often that is sent.
 */
static void signal_group(struct ht_lifetime *leader, struct ht_sent_signal sent)
{
    uint32_t bit = UINT32_C(1) << sent.number;
    holders left = {0};

    HT_PUSH(left, leader);
    while (left.count) {
        struct ht_lifetime *member = left.items[--left.count];

        if (member->group_signals & bit)
            continue;
        member->group_signals |= bit;
        if (!member->is_reaped)
            add_signal(member, sent);
        HT_EACH (child, member->children)
            HT_PUSH(left, *child);
    }
    free(left.items);
}

static void take_signal(struct ht_lifetimes *lifetimes, const struct ht_host *host,
                        const struct ht_process_entry *entry)
{
    struct ht_lifetime *sender = find_living(lifetimes, host, entry->other);
    struct ht_sent_signal sent = {entry->value, entry->other, sender,
                                  ht_host_time(host, entry->ticks)};
    uint64_t key[] = {(uintptr_t)host, (uint32_t)entry->pid};
    bool to_group = entry->pid < 0 && entry->pid != INT32_MIN;
    struct ht_lifetime *target = find_living(lifetimes, host, to_group ? -entry->pid : entry->pid);

    if (!ht_signal_is_logged(sent.number))
        return;
    if (target && to_group)
        signal_group(target, sent);
    else if (target)
        add_signal(target, sent);
    else
        *(struct ht_sent_signal *)ht_dict_add(&lifetimes->early_signals, key, sizeof key,
                                              sizeof sent) = sent;
}

/*
 * Whether the entry is about a later process with the pid of one whose end no one logged, as libc
 * hides that of a child of `system`. An orphan gets a new parent, but never a younger one.
 */
static bool is_of_successor(const struct ht_lifetimes *lifetimes,
                            const struct ht_lifetime *lifetime,
                            const struct ht_process_entry *entry)
{
    const struct ht_lifetime *parent = find_living(lifetimes, lifetime->host, entry->other);

    return parent && entry->other != lifetime->parent_pid && parent->index > lifetime->index;
}

static void take_entry(struct ht_lifetimes *lifetimes, const struct ht_host *host,
                       const struct ht_process_entry *entry)
{
    struct ht_lifetime *lifetime = find_living(lifetimes, host, entry->pid);

    switch (entry->change) {
    case HT_PROCESS_LAUNCHED:
    case HT_PROCESS_FORKED:
    case HT_PROCESS_EXECUTED:
        if (!lifetime || entry->change != HT_PROCESS_EXECUTED ||
            is_of_successor(lifetimes, lifetime, entry))
            lifetime = begin(lifetimes, host, entry);
        lifetime->executed_ns = ht_host_time(host, entry->ticks);
        lifetime->rank = HT_MAX(entry->value, HT_NO_RANK);
        lifetime->name = entry->name[0] ? ht_map_intern(&lifetimes->names, entry->name,
                                                        strnlen(entry->name, sizeof entry->name))
                                        : NULL;
        break;
    case HT_PROCESS_SIGNALLED:
        take_signal(lifetimes, host, entry);
        break;
    case HT_PROCESS_REAPED:
        /* A static program, or a child of vfork that failed to execute one, has no start. */
        lifetime = lifetime ? lifetime : begin(lifetimes, host, entry);
        lifetime->is_reaped = true;
        lifetime->reaped_ns = ht_host_time(host, entry->ticks);
        lifetime->status = WIFEXITED(entry->value) ? WEXITSTATUS(entry->value) : 0;
        lifetime->signal = WIFSIGNALED(entry->value) ? WTERMSIG(entry->value) : 0;
        break;
    case HT_PROCESS_STOPPED:
    case HT_PROCESS_CONTINUED:
        if (lifetime)
            lifetime->is_stopped = entry->change == HT_PROCESS_STOPPED;
        break;
    default:
        lifetimes->lost++;
    }
}

void ht_lifetimes_read(struct ht_lifetimes *lifetimes, const struct ht_host *host)
{
    struct ht_process_entry entries[256];
    uint64_t count = 0, taken = host->session ? host->session->process_entries : 0;
    char path[PATH_MAX];
    int fd = ht_open_regular(ht_process_log_path(path, host->folder));

    for (long size = sizeof entries; fd >= 0 && size == sizeof entries;) {
        size = ht_read_at(fd, entries, sizeof entries, count * sizeof *entries);
        for (size_t i = 0; i < (size_t)HT_MAX(size, 0) / sizeof *entries; i++, count++)
            take_entry(lifetimes, host, &entries[i]);
    }
    if (fd >= 0)
        ht_close(fd);
    lifetimes->lost += taken - HT_MIN(taken, count);
}

void ht_lifetimes_free(struct ht_lifetimes *lifetimes)
{
    HT_EACH (lifetime, lifetimes->all) {
        free((*lifetime)->children.items);
        free((*lifetime)->signals.items);
        free(*lifetime);
    }
    HT_EACH (list, lifetimes->by_pid.values)
        free(((holders *)*list)->items);
    free(lifetimes->all.items);
    ht_dict_free(&lifetimes->by_pid);
    ht_dict_free(&lifetimes->early_signals);
    ht_map_free(&lifetimes->names);
    *lifetimes = (struct ht_lifetimes){0};
}
