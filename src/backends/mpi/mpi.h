/*
 * What MPI's notes call: sizes of messages and lengths of arrays. It is compiled once for each
 * binary interface, after that unit's generated header. The runtime is asked only about handles
 * that it has just accepted, since asking about a bad one would run the program's error handler.
 */
#ifndef HT_BACKENDS_MPI_MPI_H
#define HT_BACKENDS_MPI_MPI_H

#include "backends/mpi/state.h"
#include "session/text.h"

#define HT_MPI_PASTE(prefix, unit, name) prefix##unit##_##name
#define HT_MPI_NAME(unit, name) HT_MPI_PASTE(ht_, unit, name)

/* Each interface's own file defines this. */
#define ht_mpi_received HT_MPI_NAME(HT_UNIT, received)
uint64_t ht_mpi_received(const struct MPI_Status *status);

/* Only for the standard ABI, which leaves part of a status undefined. */
void ht_mpi_describe_statuses(void);

/* Open MPI's predefined handles are addresses, which the model numbers from 1. */
#if MPI_COMM_WORLD < 256
#define HT_MPI_HANDLE(constant) ht_symbolic_address(constant)
#else
#define HT_MPI_HANDLE(constant) (constant)
#endif

static inline MPI_Comm ht_mpi_world(void)
{
    return HT_MPI_HANDLE(MPI_COMM_WORLD);
}

#define HT_MPI_EMIT(event, ...) HT_MPI_NAME(HT_UNIT, emit_##event)(__VA_ARGS__)

/* A runtime that lacks the function leaves the answer as it was. */
#define HT_MPI_ASK(function, ...)                                                                  \
    do {                                                                                           \
        if (HT_MPI_NAME(HT_UNIT, real).function)                                                   \
            HT_KEEPING_ERRNO(HT_MPI_NAME(HT_UNIT, real).function(__VA_ARGS__));                    \
    } while (0)

#define HT_MPI_IN_PLACE(buffer) ((intptr_t)(buffer) == MPI_IN_PLACE)

/* Counts are `int` in some functions and MPI_Count in others. */
#define HT_MPI_SUM(counts, length) ht_mpi_sum(counts, sizeof *(counts), NULL, length)
#define HT_MPI_SUM_TYPED(counts, types, length) ht_mpi_sum(counts, sizeof *(counts), types, length)

static inline uint64_t ht_mpi_bytes(int64_t count, MPI_Datatype datatype)
{
    MPI_Count size = 0;

    if (count > 0)
        HT_MPI_ASK(MPI_Type_size_x, datatype, &size);
    return size > 0 ? (uint64_t)count * (uint64_t)size : 0;
}

static inline int64_t ht_mpi_sum(const void *counts, size_t width, const MPI_Datatype *types,
                                 int length)
{
    uint64_t sum = 0;

    for (int i = 0; i < length; i++) {
        int64_t count = width == 4 ? ((const int32_t *)counts)[i] : ((const int64_t *)counts)[i];

        sum += types ? ht_mpi_bytes(count, types[i]) : (uint64_t)count;
    }
    return (int64_t)sum;
}

#define HT_MPI_QUERY(name, function)                                                               \
    static inline int name(MPI_Comm comm)                                                          \
    {                                                                                              \
        int answer = 0;                                                                            \
                                                                                                   \
        HT_MPI_ASK(function, comm, &answer);                                                       \
        return answer;                                                                             \
    }

HT_MPI_QUERY(ht_mpi_rank, MPI_Comm_rank)
HT_MPI_QUERY(ht_mpi_size, MPI_Comm_size)
HT_MPI_QUERY(ht_mpi_remote_size, MPI_Comm_remote_size)
HT_MPI_QUERY(ht_mpi_is_inter, MPI_Comm_test_inter)
HT_MPI_QUERY(ht_mpi_topology, MPI_Topo_test)
HT_MPI_QUERY(ht_mpi_dimensions, MPI_Cartdim_get)

/* How many ranks a collective exchanges with. */
static inline int ht_mpi_peers(MPI_Comm comm)
{
    return ht_mpi_is_inter(comm) ? ht_mpi_remote_size(comm) : ht_mpi_size(comm);
}

static inline bool ht_mpi_is_root(MPI_Comm comm, int root)
{
    return ht_mpi_is_inter(comm) ? root == MPI_ROOT : root == ht_mpi_rank(comm);
}

static inline int ht_mpi_neighbors(MPI_Comm comm, bool outward)
{
    int topology = ht_mpi_topology(comm);
    int in = 0, out = 0, weighted;

    if (topology == MPI_CART)
        return 2 * ht_mpi_dimensions(comm);
    if (topology == MPI_GRAPH) {
        HT_MPI_ASK(MPI_Graph_neighbors_count, comm, ht_mpi_rank(comm), &in);
        return in;
    }
    if (topology == MPI_DIST_GRAPH)
        HT_MPI_ASK(MPI_Dist_graph_neighbors_count, comm, &in, &out, &weighted);
    return outward ? out : in;
}

/* A grid lists two neighbours in each dimension, of which those past an edge get nothing. */
static inline bool ht_mpi_is_neighbor(MPI_Comm comm, int index)
{
    int ranks[2] = {0};

    if (ht_mpi_topology(comm) == MPI_CART)
        HT_MPI_ASK(MPI_Cart_shift, comm, index / 2, 1, &ranks[0], &ranks[1]);
    return ranks[index % 2] != MPI_PROC_NULL;
}

/* Adds up `bytes`, an expression in `i`, over the neighbours that this rank sends to. */
#define HT_MPI_TO_NEIGHBORS(comm, bytes)                                                           \
    ({                                                                                             \
        uint64_t sum = 0;                                                                          \
                                                                                                   \
        for (int i = ht_mpi_neighbors(comm, true); i-- > 0;)                                       \
            sum += ht_mpi_is_neighbor(comm, i) ? (bytes) : 0;                                      \
        sum;                                                                                       \
    })

static inline void ht_mpi_spawned(bool ok)
{
    if (ok && !ht_process.session.page->has_job_launcher)
        ht_warn("ranks that MPI_Comm_spawn starts are traced only with hetrace outside mpirun");
}

/* A request's two figures share the table: one is under its handle with the top bit flipped. */
#define HT_MPI_MOVED ((uintptr_t)0)
#define HT_MPI_SENT ((uintptr_t)1 << 63)

static inline void ht_mpi_plan(uintptr_t request, uint64_t bytes, uint64_t sent)
{
    ht_table_put(&ht_mpi_plans, request ^ HT_MPI_MOVED, bytes);
    ht_table_put(&ht_mpi_plans, request ^ HT_MPI_SENT, sent);
}

static inline void ht_mpi_unplan(const MPI_Request *request)
{
    ht_mpi_plan((uintptr_t)HT_PEEKED(request), 0, 0);
}

static inline uint64_t ht_mpi_planned(const MPI_Request *requests, int count, uintptr_t figure)
{
    uint64_t bytes = 0;

    for (int i = 0; i < count; i++)
        bytes += ht_table_get(&ht_mpi_plans, (uintptr_t)requests[i] ^ figure);
    return bytes;
}

#endif
