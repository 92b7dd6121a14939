/* Worlds and communicators. Each member says where it stands, and together they fill one list. */
#include "analysis/mpi/parts.h"
#include "session/text.h"

/* More than any job has, so that a damaged trace cannot ask for all memory. */
#define MAX_RANKS (1 << 24)

/* The ids that the recorder gives have their top bit set. */
#define WORLD_ID UINT64_C(0)
#define SELF_ID(rank) (1 + (uint64_t)(rank))

/* Known from the start, so that messages to a rank which --ranks left out need not be kept. */
static void find_present(struct ht_mpi_job *job)
{
    HT_EACH (head, job->steps->merge.heap)
        ht_ranks_add(&job->present, (*head)->cursor.packet->rank);
    HT_EACH (process, job->steps->processes)
        ht_ranks_add(&job->present, (*process)->rank);
}

static int compare_with_run(const void *rank, const void *item)
{
    const struct ht_rank_run *run = item;

    return (*(const int32_t *)rank > run->last) - (*(const int32_t *)rank < run->first);
}

static bool is_present(const struct ht_mpi_job *job, int32_t rank)
{
    return !job->present.count || bsearch(&rank, job->present.items, job->present.count,
                                          sizeof *job->present.items, compare_with_run);
}

bool ht_mpi_is_untraced(const struct ht_mpi_job *job, const struct ht_mpi_comm *comm,
                        int32_t member)
{
    return comm == comm->world->comm && !is_present(job, member);
}

static struct ht_mpi_comm *comm_for(struct ht_mpi_job *job, struct ht_mpi_world *world, uint64_t id,
                                    int32_t size, int32_t first_size)
{
    uint64_t key[] = {(uintptr_t)world, id};
    struct ht_mpi_comm *comm = ht_dict_add(&job->comms, key, sizeof key, sizeof *comm);

    if (!comm->members)
        *comm = (struct ht_mpi_comm){
            .world = world,
            .size = size,
            .first_size = first_size,
            .members = ht_zalloc((size_t)size * sizeof(struct ht_mpi_rank *)),
            .id = id,
        };
    return comm;
}

static struct ht_mpi_binding take_place(struct ht_mpi_comm *comm, struct ht_mpi_rank *rank,
                                        int32_t member)
{
    comm->members[member] = rank;
    comm->joined++;
    comm->references++;
    return (struct ht_mpi_binding){comm, member, 0};
}

void ht_mpi_release_comm(struct ht_mpi_job *job, struct ht_mpi_comm *comm)
{
    /* On another host's clock, a member may come after the others have gone. */
    if (--comm->references ||
        (comm->joined < comm->size && comm->world->traced == comm->world->comm->size))
        return;

    uint64_t key[] = {(uintptr_t)comm->world, comm->id};
    free(comm->members);
    free(comm->sides[0].items);
    free(comm->sides[1].items);
    ht_dict_remove(&job->comms, key, sizeof key);
}

/* Where launches cannot be told apart, a rank joins the first world that lacks it. */
static struct ht_mpi_world *world_for(struct ht_mpi_job *job, uint64_t launch, int32_t number,
                                      int32_t size)
{
    HT_EACH (each, job->worlds) {
        struct ht_mpi_world *world = *each;

        if (world->launch == launch && world->comm->size == size && !world->comm->members[number])
            return world;
    }

    struct ht_mpi_world *world = ht_zalloc(sizeof *world);
    world->launch = launch;
    world->comm = comm_for(job, world, WORLD_ID, size, size);
    world->comm->name = "MPI_COMM_WORLD";
    for (int32_t i = 0; i < size; i++)
        world->traced += is_present(job, i);
    HT_EACH (other, job->worlds) {
        const struct ht_mpi_comm *twin = (*other)->comm;

        if ((*other)->launch == launch && twin->size == size && !twin->members[number]->finalized)
            world->lacks = (*other)->lacks = "two jobs that look alike ran at once";
    }
    HT_PUSH(job->worlds, world);
    return world;
}

void ht_mpi_join_world(struct ht_mpi_turn *turn)
{
    const struct ht_record *record = turn->entry.record;
    struct ht_mpi_job *job = turn->job;
    struct ht_mpi_rank *rank = turn->rank;
    uint64_t number = ht_record_number(record, "rank"), size = ht_record_number(record, "size");

    if (rank->world || number >= size || size > MAX_RANKS)
        return;
    /* Under a launcher that we do not know, a stream learns its rank only now. */
    if (!job->worlds.count && ht_record_number(record, "job"))
        find_present(job);
    rank->number = (int32_t)number;
    rank->world = world_for(job, ht_record_number(record, "job"), rank->number, (int32_t)size);
    if (!is_present(job, rank->number))
        rank->world->lacks = "the launcher's ranks are not MPI's";
    rank->handles->world = take_place(rank->world->comm, rank, rank->number);
    rank->handles->self = take_place(comm_for(job, rank->world, SELF_ID(number), 1, 1), rank, 0);
    rank->handles->self.comm->name = "MPI_COMM_SELF";
}

static void unbind(struct ht_mpi_turn *turn, uint64_t handle)
{
    struct ht_dict *comms = &turn->rank->handles->comms;
    const struct ht_mpi_binding *binding = ht_dict_find(comms, &handle, sizeof handle);

    if (binding) {
        ht_mpi_release_comm(turn->job, binding->comm);
        ht_dict_remove(comms, &handle, sizeof handle);
    }
}

static void join(struct ht_mpi_turn *turn, uint64_t handle, struct ht_mpi_comm wanted,
                 int32_t member)
{
    struct ht_mpi_rank *rank = turn->rank;
    struct ht_mpi_comm *comm =
        comm_for(turn->job, rank->world, wanted.id, wanted.size, wanted.first_size);

    if (comm->size != wanted.size || comm->first_size != wanted.first_size ||
        comm->members[member]) {
        rank->world->lacks = "ranks disagree on what a communicator is";
        return;
    }
    if (!comm->joined) {
        comm->created = wanted.created;
        comm->name = wanted.name;
    }

    struct ht_mpi_binding *binding =
        ht_dict_add(&rank->handles->comms, &handle, sizeof handle, sizeof *binding);
    *binding = take_place(comm, rank, member);
}

void ht_mpi_join_comm(struct ht_mpi_turn *turn, struct ht_moment created)
{
    const struct ht_record *record = turn->entry.record;
    const struct ht_mpi_world *world = turn->rank->world;
    uint64_t handle = ht_record_number(record, "comm"), id = ht_record_number(record, "id");
    uint64_t number = ht_record_number(record, "rank"), size = ht_record_number(record, "size");
    uint64_t remote = ht_record_number(record, "remote_size");
    bool second = remote && ht_record_number(record, "side");

    unbind(turn, handle);
    if (!world || !(id >> 63) || number >= size || size > MAX_RANKS || remote > MAX_RANKS ||
        size + remote > (uint64_t)world->comm->size)
        return;

    struct ht_mpi_comm wanted = {.created = created,
                                 .size = (int32_t)(size + remote),
                                 .first_size = (int32_t)(second ? remote : size),
                                 .id = id};
    join(turn, handle, wanted, (int32_t)number + second * wanted.first_size);
}

/* A window has collectives of its own, as a copy of its communicator would. */
void ht_mpi_join_window(struct ht_mpi_turn *turn, const struct ht_mpi_op *op)
{
    uint64_t handle = ht_mpi_number(turn->exit, HT_MPI_F_COMM);
    uint64_t source[] = {op->comm->id, op->collective->number};
    struct ht_mpi_comm wanted = {.name = "a window",
                                 .created = turn->call.at,
                                 .size = op->comm->size,
                                 .first_size = op->comm->first_size,
                                 .id = ht_hash(HT_HASH_SEED, source, sizeof source) | UINT64_C(1)
                                                                                          << 63};

    unbind(turn, handle);
    join(turn, handle, wanted, op->member);
}

/* Callbacks use it until the call returns, by when another thread may have its handle anew. */
void ht_mpi_leave_comm(struct ht_mpi_turn *turn)
{
    const struct ht_mpi_binding *binding = ht_mpi_binding(turn);

    turn->rank->freeing = binding && !turn->exit.record ? binding->comm : NULL;
    if (binding && !turn->exit.record)
        turn->frame->freed = binding->comm;
    else if (binding && !turn->failed && binding->comm == turn->frame->freed)
        unbind(turn, ht_mpi_number(turn->entry, HT_MPI_F_COMM));
}

struct ht_mpi_binding *ht_mpi_binding(const struct ht_mpi_turn *turn)
{
    struct ht_mpi_handles *handles = turn->rank->handles;
    struct ht_mpi_values values = ht_mpi_values(turn->entry, HT_MPI_F_COMM);
    const char *name = ht_mpi_label(values, 0);
    uint64_t handle = ht_mpi_item(values, 0);

    if (!name || !turn->rank->world)
        return ht_dict_find(&handles->comms, &handle, sizeof handle);
    if (strcmp(name, "MPI_COMM_WORLD") == 0)
        return &handles->world;
    return strcmp(name, "MPI_COMM_SELF") == 0 ? &handles->self : NULL;
}

int32_t ht_mpi_peer_count(const struct ht_mpi_op *op)
{
    const struct ht_mpi_comm *comm = op->comm;

    if (!comm)
        return 0;
    return op->member < comm->first_size && comm->first_size < comm->size
               ? comm->size - comm->first_size
               : comm->first_size;
}

int32_t ht_mpi_peer_member(const struct ht_mpi_op *op, int32_t peer)
{
    if (peer < 0 || peer >= ht_mpi_peer_count(op))
        return -1;
    return op->member < op->comm->first_size ? peer + op->comm->first_size % op->comm->size : peer;
}

struct ht_mpi_rank *ht_mpi_peer(const struct ht_mpi_op *op, int32_t peer)
{
    int32_t member = ht_mpi_peer_member(op, peer);

    return member < 0 ? NULL : op->comm->members[member];
}

int32_t ht_mpi_world_rank(const struct ht_mpi_comm *comm, int32_t member)
{
    if (member >= 0 && comm == comm->world->comm)
        return member;
    return member >= 0 && comm->members[member] ? comm->members[member]->number : HT_NO_RANK;
}
