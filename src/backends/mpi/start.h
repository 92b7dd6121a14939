/*
 * MPI's start and end, by MPI_Init or by sessions. Either way ranks are numbered as in the whole
 * job, which a session calls mpi://WORLD. Objects of two sessions must not meet in one call, and a
 * process with sessions alone has no MPI_COMM_WORLD, so each object is compared with its own
 * session's world.
 */
#ifndef HT_BACKENDS_MPI_START_H
#define HT_BACKENDS_MPI_START_H

#include "backends/mpi/aborts.h"
#include "backends/mpi/mpi.h"
#include "session/job.h"

#define HT_MPI_SESSION_OF(handle) ((MPI_Session)ht_mpi_session_of((uintptr_t)(handle)))

static inline uint64_t ht_mpi_id(MPI_Comm comm)
{
    return ht_table_get(&ht_mpi_ids, (uintptr_t)comm);
}

/* The caller frees it: MPICH may refuse to end a session whose groups are held. 0 if there is none.
 */
static inline MPI_Group ht_mpi_world_group(MPI_Session session)
{
    MPI_Group group = 0;

    if (session)
        HT_MPI_ASK(MPI_Group_from_session_pset, session, "mpi://WORLD", &group);
    else if (ht_mpi_id(ht_mpi_world()))
        HT_MPI_ASK(MPI_Comm_group, ht_mpi_world(), &group);
    return group;
}

static inline void ht_mpi_announce(int rank, int size)
{
    struct ht_job job = ht_job_identify();

    ht_mpi_announced = true;
    ht_process_set_rank(rank);
    ht_mpi_watch_aborts();
    ht_filters_note_rank(&ht_process.session.page->matches, &ht_process.config, rank);

    /* Under a launcher that we do not know, each rank would draw an id of its own. */
    HT_MPI_EMIT(world, job.size > 1 || size == 1 ? job.id : 0, rank, size);
#ifdef HT_UNIT_standard
    ht_mpi_describe_statuses();
#endif
}

static inline void ht_mpi_started(bool ok)
{
    if (!ok)
        return;
    ht_table_put(&ht_mpi_ids, (uintptr_t)ht_mpi_world(), HT_MPI_WORLD_ID);
    ht_table_put(&ht_mpi_ids, (uintptr_t)HT_MPI_HANDLE(MPI_COMM_SELF), HT_MPI_SELF_ID);
    ht_mpi_announce(ht_mpi_rank(ht_mpi_world()), ht_mpi_size(ht_mpi_world()));
}

/* Sessions may go on after this. */
static inline void ht_mpi_finished(bool ok)
{
    if (ok)
        ht_table_put(&ht_mpi_ids, (uintptr_t)ht_mpi_world(), 0);
}

static inline void ht_mpi_session_started(bool ok, const MPI_Session *session)
{
    int rank = -1, size = 0;

    if (!ok)
        return;
    ht_table_put(&ht_mpi_sessions, (uintptr_t)*session, (uintptr_t)*session);

    MPI_Group world = ht_mpi_announced ? 0 : ht_mpi_world_group(*session);
    if (!world)
        return;
    HT_MPI_ASK(MPI_Group_rank, world, &rank);
    HT_MPI_ASK(MPI_Group_size, world, &size);
    HT_MPI_ASK(MPI_Group_free, &world);
    if (rank >= 0)
        ht_mpi_announce(rank, size);
}

static inline void ht_mpi_session_finished(bool ok, MPI_Session session)
{
    if (ok && session)
        ht_table_put(&ht_mpi_sessions, (uintptr_t)session, 0);
}

static inline void ht_mpi_group_made(bool ok, const MPI_Group *group, MPI_Session session)
{
    if (ok && *group != HT_MPI_HANDLE(MPI_GROUP_EMPTY))
        ht_table_put(&ht_mpi_sessions, (uintptr_t)*group, (uintptr_t)session);
}

#endif
