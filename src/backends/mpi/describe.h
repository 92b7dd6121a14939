/*
 * Events that say what a new communicator or datatype is, which no argument does. Each has a fixed
 * size however large the job, and the runtime is asked only questions that it answers locally.
 */
#ifndef HT_BACKENDS_MPI_DESCRIBE_H
#define HT_BACKENDS_MPI_DESCRIBE_H

#include "backends/mpi/start.h"

/* A group, by the world rank of its first member and, if asked for, a hash of them all. */
struct ht_mpi_side {
    int leader; /* negative if it is not in this world */
    uint64_t hash;
};

/* Not inlined, as its arrays would swell a wrapper's frame. */
static __attribute__((noinline, unused)) struct ht_mpi_side
ht_mpi_side(MPI_Comm comm, MPI_Session session, bool remote, bool whole)
{
    struct ht_mpi_side side = {-1, 0};
    int size = !whole ? 1 : remote ? ht_mpi_remote_size(comm) : ht_mpi_size(comm);
    int own[64], in_world[HT_COUNT(own)] = {-1};
    MPI_Group group = 0, world = ht_mpi_world_group(session);

    if (!world)
        return side;
    if (remote)
        HT_MPI_ASK(MPI_Comm_remote_group, comm, &group);
    else
        HT_MPI_ASK(MPI_Comm_group, comm, &group);
    for (int done = 0, count; done < size; done += count) {
        count = HT_MIN(size - done, (int)HT_COUNT(own));
        for (int i = 0; i < count; i++)
            own[i] = done + i;
        HT_MPI_ASK(MPI_Group_translate_ranks, group, count, own, world, in_world);
        if (!done)
            side.leader = in_world[0];
        for (int i = 0; i < count; i++) {
            side.hash = ht_mpi_mix(side.hash, (uint64_t)in_world[i]);
            side.leader = in_world[i] < 0 ? -1 : side.leader;
        }
    }
    HT_MPI_ASK(MPI_Group_free, &group);
    HT_MPI_ASK(MPI_Group_free, &world);
    return side;
}

/* `like` is asked in place of `comm`, which MPI_Comm_idup hands out before it may be used. */
static inline void ht_mpi_describe(MPI_Comm comm, MPI_Comm like, MPI_Session session, uint64_t id)
{
    if (!id || comm == HT_MPI_HANDLE(MPI_COMM_NULL))
        return;
    ht_table_put(&ht_mpi_sessions, (uintptr_t)comm, (uintptr_t)session);

    bool inter = ht_mpi_is_inter(like);
    int leader = ht_mpi_side(like, session, false, false).leader;
    int other = inter ? ht_mpi_side(like, session, true, false).leader : leader;

    /* One call may make many communicators, which differ in their first member. */
    id = ht_mpi_mix(id, (uint64_t)HT_MIN(leader, other));
    if (leader >= 0 && other >= 0 && ht_table_put(&ht_mpi_ids, (uintptr_t)comm, id))
        HT_MPI_EMIT(communicator, comm, id, ht_mpi_rank(like), ht_mpi_size(like),
                    inter ? ht_mpi_remote_size(like) : 0, leader > other);
}

/* For a call that all of `parent` make. */
static inline void ht_mpi_derived(bool ok, MPI_Comm parent, const MPI_Comm *comm, bool is_copy)
{
    if (ok)
        ht_mpi_describe(*comm, is_copy ? parent : *comm, HT_MPI_SESSION_OF(parent),
                        ht_mpi_next_id(ht_mpi_id(parent)));
}

/* For a call that only the new members make. `salt` tells apart those that may run at once. */
static inline void ht_mpi_assembled(bool ok, const MPI_Comm *comm, MPI_Session session,
                                    uint64_t salt)
{
    if (!ok || *comm == HT_MPI_HANDLE(MPI_COMM_NULL))
        return;

    struct ht_mpi_side local = ht_mpi_side(*comm, session, false, true), remote = {0};
    if (ht_mpi_is_inter(*comm))
        remote = ht_mpi_side(*comm, session, true, true);
    if (local.leader >= 0 && remote.leader >= 0)
        ht_mpi_describe(*comm, *comm, session,
                        ht_mpi_next_id(ht_mpi_mix(local.hash + remote.hash, salt)));
}

#define HT_MPI_TEXT_SALT(ok, text) ((ok) ? ht_hash(HT_HASH_SEED, text, strlen(text)) : 0)

static inline void ht_mpi_describe_type(bool ok, const MPI_Datatype *datatype)
{
    MPI_Count size = 0, lb = 0, extent = 0, true_lb = 0, true_extent = 0;

    if (!ok)
        return;
    HT_MPI_ASK(MPI_Type_size_x, *datatype, &size);
    HT_MPI_ASK(MPI_Type_get_extent_x, *datatype, &lb, &extent);
    HT_MPI_ASK(MPI_Type_get_true_extent_x, *datatype, &true_lb, &true_extent);
    HT_MPI_EMIT(datatype, *datatype, size, extent, true_lb, true_extent);
}

#endif
