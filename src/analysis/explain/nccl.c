/* Following NCCL's calls. Members know each other by the unique id that they were all given. */
#include "analysis/explain/nccl.h"

#include "session/text.h"

#include <strings.h>

/* More than any job has, so that a damaged trace cannot ask for all memory. */
#define MAX_RANKS (1 << 20)

bool ht_class_is_nccl(const struct ht_event_class *class)
{
    return strcmp(class->api, "nccl") == 0 || strcmp(class->api, "rccl") == 0;
}

void ht_nccl_open(struct ht_hang_devices *devices)
{
    devices->nccl = ht_zalloc(sizeof *devices->nccl);
}

struct ht_nccl_channel *ht_nccl_channel(struct ht_hang_nccl *nccl, struct ht_nccl_member *member,
                                        enum ht_nccl_way way, int32_t peer)
{
    uint64_t key[] = {(uintptr_t)member, way, (uint32_t)peer};
    struct ht_nccl_channel *channel =
        ht_dict_add(&nccl->channels, key, sizeof key, sizeof *channel);

    channel->member = member;
    channel->way = way;
    channel->peer = peer;
    return channel;
}

/* Where a process's member with that handle, or that variable, is kept. */
static struct ht_nccl_member **entry_for(struct ht_dict *members, const struct ht_step *step,
                                         uint64_t value)
{
    uint64_t key[] = {step->thread->process->index, value};

    return ht_dict_add(members, key, sizeof key, sizeof(void *));
}

static struct ht_nccl_member *member_of(struct ht_hang_nccl *nccl, const struct ht_step *step)
{
    return *entry_for(&nccl->handles, step, ht_record_number(step->record, "comm"));
}

static struct ht_nccl_member *join(struct ht_hang_nccl *nccl, struct ht_nccl_thread *thread,
                                   uint64_t id, int32_t size, struct ht_nccl_member wanted)
{
    struct ht_nccl_comm *comm = ht_dict_add(&nccl->comms, &id, sizeof id, sizeof *comm);
    struct ht_nccl_member *member = ht_resize(NULL, sizeof *member);

    comm->id = id;
    comm->size = HT_MAX(comm->size, HT_MIN(size, MAX_RANKS));
    *member = wanted;
    member->comm = comm;
    HT_PUSH(comm->joined, member);
    HT_PUSH(thread->joining, member);
    thread->made++;
    return member;
}

static bool has_joined(const struct ht_nccl_comm *comm, const struct ht_nccl_member *parent)
{
    HT_EACH (member, comm->joined) {
        if ((*member)->parent == parent)
            return true;
    }
    return false;
}

/* The excluded ranks make no call, so a shrink is known by its list of them, in any order. */
static void shrink(struct ht_hang_nccl *nccl, struct ht_nccl_thread *thread,
                   struct ht_numbers excluded, struct ht_nccl_member wanted)
{
    uint64_t id = ~wanted.parent->comm->id;
    struct ht_nccl_comm *comm;

    for (size_t i = 0; i < excluded.count; i++)
        id += ht_hash(HT_HASH_SEED, &(uint64_t){ht_numbers_at(excluded, i)}, sizeof id);
    while ((comm = ht_dict_find(&nccl->comms, &id, sizeof id)) && has_joined(comm, wanted.parent))
        id++;
    comm = join(nccl, thread, id, 0, wanted)->comm;
    for (size_t i = comm->excluded.count; i < excluded.count; i++)
        HT_PUSH(comm->excluded, (int32_t)ht_numbers_at(excluded, i));
}

static uint64_t unique_id(const struct ht_record *entry)
{
    const struct ht_field *one = ht_class_field(entry->class, "commId");
    const struct ht_field *many = ht_class_field(entry->class, "commIds");
    size_t count = 0;

    if (one)
        return ht_hash(HT_HASH_SEED, entry->fields + one->offset, one->type->size);

    const uint8_t *ids = many ? ht_record_sequence(entry, many, &count) : NULL;
    return count ? ht_hash(HT_HASH_SEED, ids, many->type->size) : 0;
}

static void make_comms(struct ht_hang_nccl *nccl, struct ht_nccl_thread *thread,
                       const struct ht_step *step)
{
    const struct ht_record *entry = step->record;
    struct ht_nccl_member wanted = {.process = step->thread->process};
    int32_t devices = (int32_t)ht_record_number(entry, "ndev");
    const struct ht_field *excluded = ht_class_field(entry->class, "excludeRanksList");

    if (!thread->group_depth)
        thread->joining.count = 0;
    thread->made = 0;
    if (ht_class_field(entry->class, "nranks")) {
        wanted.rank =
            (int32_t)(ht_record_number(entry, "rank") | ht_record_number(entry, "myrank"));
        join(nccl, thread, unique_id(entry), (int32_t)ht_record_number(entry, "nranks"), wanted);
    } else if (ht_class_field(entry->class, "ndev")) {
        for (; wanted.rank < HT_MIN(devices, 1024); wanted.rank++)
            join(nccl, thread, step->call->id, devices, wanted);
    } else if (ht_class_field(entry->class, "nRanks") || !(wanted.parent = member_of(nccl, step))) {
        /* A communicator that has grown is not followed: nothing ties its new ranks to the old. */
    } else if (excluded) {
        shrink(nccl, thread, ht_record_numbers(entry, excluded), wanted);
    } else {
        uint64_t source[] = {wanted.parent->comm->id, ++wanted.parent->splits,
                             ht_record_number(entry, "color")};

        wanted.key = (int32_t)ht_record_number(entry, "key");
        join(nccl, thread, ht_hash(HT_HASH_SEED, source, sizeof source), 0, wanted);
    }
}

static void bind_handles(struct ht_hang_nccl *nccl, const struct ht_nccl_thread *thread,
                         const struct ht_step *step)
{
    const struct ht_field *field = ht_class_field(step->record->class, "newcomm");

    field = field ? field : ht_class_field(step->record->class, "comm");

    struct ht_numbers handles =
        field ? ht_record_numbers(step->record, field) : (struct ht_numbers){0};
    for (size_t i = 0; i < handles.count; i++) {
        uint64_t handle = ht_numbers_at(handles, i);
        struct ht_nccl_member *member =
            i < thread->made ? thread->joining.items[thread->joining.count - thread->made + i]
                             : NULL;

        if (handle)
            *entry_for(&nccl->handles, step, handle) = member;
        *entry_for(&nccl->awaited, step, ht_record_number(&step->call->entry, "newcomm")) = member;
    }
}

/* In a group, or under a parent that does not block, a handle comes after its call has returned. */
void ht_nccl_note_late_comm(struct ht_hang_devices *devices, const struct ht_step *step)
{
    struct ht_hang_nccl *nccl = devices->nccl;
    const struct ht_record *record = step->record;

    if (!ht_class_is_nccl(record->class) || strcmp(record->class->name, "late_comm") != 0)
        return;

    uint64_t key[] = {step->thread->process->index, ht_record_number(record, "comm")};
    struct ht_nccl_member *member =
        *entry_for(&nccl->awaited, step, ht_record_number(record, "newcomm"));

    *entry_for(&nccl->handles, step, key[1]) = member;
    if (member && ht_dict_find(&nccl->unknown, key, sizeof key))
        member->comm->lacks = true;
}

/* One-sided calls meet nobody, and NCCL drops an empty collective (enqueue.cc, taskAppend). */
static bool needs_others(const struct ht_record *entry, uint64_t count)
{
    const struct ht_event_class *class = entry->class;

    return !strstr(class->name, "Signal") &&
           (count || ht_class_field(class, "peer") || ht_class_field(class, "sendcounts"));
}

static void post(struct ht_hang_nccl *nccl, const struct ht_nccl_thread *thread,
                 const struct ht_step *step, struct ht_task *task)
{
    const struct ht_record *entry = step->record;
    struct ht_nccl_member *member = member_of(nccl, step);
    enum ht_nccl_way way = !ht_class_field(entry->class, "peer")      ? HT_NCCL_ALL
                           : ht_class_field(entry->class, "sendbuff") ? HT_NCCL_TO
                                                                      : HT_NCCL_FROM;

    task->count = ht_record_number(entry, "count") | ht_record_number(entry, "sendcount") |
                  ht_record_number(entry, "recvcount");
    if (!member)
        entry_for(&nccl->unknown, step, ht_record_number(entry, "comm"));
    if (!member || !needs_others(entry, task->count))
        return;
    if (ht_process_lacks(member->process, entry->class))
        member->comm->lacks = true;
    task->channel = ht_nccl_channel(nccl, member, way, (int32_t)ht_record_number(entry, "peer"));
    task->sequence = task->channel->posted++;
    task->group = thread->group_depth ? thread->group : ++nccl->groups;
}

bool ht_nccl_same_collective(const char *a, const char *b)
{
    const char *names[] = {a, b};
    size_t lengths[2];

    for (size_t i = 0; i < 2; i++) {
        if (strcmp(names[i], "ncclBcast") == 0)
            names[i] = "ncclBroadcast";

        const char *suffix = strstr(names[i], "Config");
        lengths[i] = suffix ? (size_t)(suffix - names[i]) : strlen(names[i]);
    }
    return lengths[0] == lengths[1] && strncasecmp(names[0], names[1], lengths[0]) == 0;
}

void ht_nccl_withdraw(struct ht_task *task)
{
    if (task->channel && task->channel->posted == task->sequence + 1)
        task->channel->posted--;
    task->channel = NULL;
}

void ht_nccl_step(struct ht_hang_devices *devices, const struct ht_step *step, struct ht_task *task)
{
    const struct ht_event_class *class = step->call->entry.class;
    struct ht_hang_nccl *nccl = devices->nccl;

    if (!ht_class_is_nccl(class))
        return;

    struct ht_nccl_thread *thread =
        ht_dict_add(&nccl->threads, &step->thread->index, sizeof(size_t), sizeof *thread);
    bool creates =
        ht_starts_with(class->name, "ncclComm") && ht_class_has_role(class, "creates", NULL);
    if (step->record->class->kind == HT_EVENT_EXIT) {
        if (creates && !ht_record_failed(step->record))
            bind_handles(nccl, thread, step);
        if (thread->group_depth && ht_list_matches("ncclGroup*End", class->name))
            thread->group_depth--;
    } else if (creates) {
        make_comms(nccl, thread, step);
    } else if (ht_list_matches("ncclCommDestroy ncclCommAbort", class->name)) {
        *entry_for(&nccl->handles, step, ht_record_number(step->record, "comm")) = NULL;
    } else if (task) {
        thread->joining.count = thread->made = 0;
        post(nccl, thread, step, task);
    } else if (strcmp(class->name, "ncclGroupStart") == 0 && !thread->group_depth++) {
        thread->group = ++nccl->groups;
        thread->joining.count = thread->made = 0;
    }
}

static int compare_keys(const void *left, const void *right)
{
    const struct ht_nccl_member *a = *(struct ht_nccl_member *const *)left;
    const struct ht_nccl_member *b = *(struct ht_nccl_member *const *)right;

    return a->key != b->key ? HT_ORDER(a->key, b->key) : HT_ORDER(a->parent->rank, b->parent->rank);
}

/* A parent comes before what is made from it, so its ranks are known by then. */
void ht_nccl_number_members(struct ht_hang_nccl *nccl)
{
    HT_EACH (each, nccl->comms.values) {
        struct ht_nccl_comm *comm = *each;
        bool derived = comm->joined.items[0]->parent;

        if (derived) {
            HT_SORT(comm->joined, compare_keys);
            comm->size = (int32_t)comm->joined.count;
        }
        comm->members = ht_zalloc((size_t)comm->size * sizeof(void *));
        comm->has_job_ranks = true;
        HT_EACH (member, comm->joined) {
            int32_t rank = derived ? (int32_t)(member - comm->joined.items) : (*member)->rank;

            (*member)->rank = rank;
            if (rank >= 0 && rank < comm->size)
                comm->members[rank] = *member;
            comm->has_job_ranks &= rank == (*member)->process->rank;
        }
    }
}

void ht_nccl_close(struct ht_hang_devices *devices)
{
    struct ht_hang_nccl *nccl = devices->nccl;

    HT_EACH (each, nccl->comms.values) {
        struct ht_nccl_comm *comm = *each;

        HT_EACH (member, comm->joined)
            free(*member);
        free(comm->joined.items);
        free(comm->excluded.items);
        free(comm->members);
    }
    HT_EACH (thread, nccl->threads.values)
        free(((struct ht_nccl_thread *)*thread)->joining.items);
    ht_nccl_meetings_free(nccl);
    ht_dict_free(&nccl->comms);
    ht_dict_free(&nccl->handles);
    ht_dict_free(&nccl->awaited);
    ht_dict_free(&nccl->unknown);
    ht_dict_free(&nccl->channels);
    ht_dict_free(&nccl->threads);
    free(nccl);
}
