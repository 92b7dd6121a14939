/*
 * A model of the MPI jobs in a trace. Fed every step, it follows communicators, requests and
 * datatypes, and matches sends with receives and collectives with each other. For one thread.
 *
 *     struct ht_mpi_job *job = ht_mpi_open(&steps, &(struct ht_mpi_hooks){.matched = draw}, user);
 *     while ((step = ht_steps_next(&steps)))
 *         ht_mpi_step(job, step);
 *     ht_mpi_finish(job);
 *     ... ht_mpi_waits_of ...
 *     ht_mpi_close(job);
 *
 * It relies on the order of events within a process alone, so hosts' clocks need not agree. It
 * keeps what is in flight, and one list of members for each communicator. Once a world `lacks`
 * calls, nothing more of it is matched, so a wait shows whom an open call names, needed or not.
 */
#ifndef HT_ANALYSIS_MPI_JOB_H
#define HT_ANALYSIS_MPI_JOB_H

#include "analysis/findings.h"
#include "analysis/mpi/types.h"
#include "util/heap.h"

/* Ranks and tags that stand for something else, the same for every implementation. */
enum {
    HT_MPI_ANY = INT32_MIN, /* MPI_ANY_SOURCE, MPI_ANY_TAG */
    HT_MPI_NOBODY,          /* MPI_PROC_NULL */
    HT_MPI_IS_ROOT,         /* MPI_ROOT */
    HT_MPI_NO_ROOT,         /* the collective has none */
};

/* A process that calls MPI. It lasts as the job does. */
struct ht_mpi_rank {
    size_t index; /* from 0, in the order first seen */
    const struct ht_traced_process *process;
    struct ht_mpi_world *world; /* NULL until MPI_Init or MPI_Session_init has returned */
    int32_t number;             /* in MPI_COMM_WORLD, or a session's mpi://WORLD */

    /* Each is zero until there is such a call. */
    struct ht_moment init;     /* its first MPI_Init or MPI_Session_init */
    struct ht_moment session;  /* its last MPI_Session_init */
    struct ht_moment finalize; /* the MPI_Finalize or MPI_Session_finalize that leaves none open */
    bool finalized;            /* that call has returned */
    bool needs_finalize;       /* it has called MPI_Init, and not come back from MPI_Finalize */
    bool aborted;
    const struct ht_mpi_comm *freeing; /* while it is in MPI_Comm_free; only to compare with */
    bool unfollowed;                   /* it has used a communicator that the model does not know */
    bool threaded;                     /* more than one of its threads has communicated */
    bool concurrent;                   /* and two did so at once, so their order is not known */

    struct ht_mpi_handles *handles; /* the model's own */
};

/* The ranks of an intercommunicator's second group follow those of its first. */
struct ht_mpi_comm {
    const char *name; /* "MPI_COMM_WORLD", "MPI_COMM_SELF" or NULL */
    struct ht_mpi_world *world;
    struct ht_moment created;
    int32_t size, first_size;     /* which are equal in an intracommunicator */
    struct ht_mpi_rank **members; /* NULL for one that has not been seen to join */
    bool out_of_step;             /* its members have disagreed on which collective comes next */

    /* The model's own. */
    uint64_t id;
    int32_t joined;
    size_t references;
    ht_ranks sides[2];
};

/* One MPI_COMM_WORLD. A trace has several if its command ran mpirun more than once. */
struct ht_mpi_world {
    struct ht_mpi_comm *comm;
    uint64_t launch;
    int32_t traced;    /* how many of its ranks the trace has */
    const char *lacks; /* why some of its ranks' MPI calls may be missing, or NULL */
};

struct ht_mpi_call {
    struct ht_moment at; /* the function, thread, place and time of entry */
    uint64_t id;         /* as in struct ht_open_call; 0 for a poll that the mode left out */
    uint64_t end_ns;     /* 0 if it has not returned */
};

/* Some elements in the program's memory. */
struct ht_mpi_data {
    bool used;     /* this rank's call takes notice of these arguments */
    bool in_place; /* its buffer is MPI_IN_PLACE, so `address` says nothing */
    bool varies;   /* it has a count for each peer, and none here */
    uint64_t address;
    int64_t count;
    struct ht_mpi_type type;
    int64_t *bytes_by_peer; /* if it varies and is known: at a root, or with up to 256 peers */
};

enum ht_mpi_kind { HT_MPI_SEND, HT_MPI_RECEIVE, HT_MPI_PROBE, HT_MPI_COLLECTIVE, HT_MPI_OTHER };

enum ht_mpi_flow {
    HT_MPI_NO_DATA,
    HT_MPI_BROADCAST,
    HT_MPI_GATHER,
    HT_MPI_SCATTER,
    HT_MPI_EXCHANGE, /* each to each */
    HT_MPI_REDUCE,
    HT_MPI_NEIGHBORS,
};

enum ht_mpi_state {
    HT_MPI_PLANNED, /* a persistent request, of which each start is a copy */
    HT_MPI_ACTIVE,
    HT_MPI_DONE,
    HT_MPI_DETACHED,  /* its request was freed, and it goes on unwatched */
    HT_MPI_WITHDRAWN, /* it was cancelled, or refused */
};

/* One rank's part in a message or a collective. MPI_Sendrecv makes two. */
struct ht_mpi_op {
    enum ht_mpi_kind kind;
    enum ht_mpi_state state;
    struct ht_mpi_rank *rank;
    struct ht_mpi_call posted;    /* the call that began it */
    struct ht_mpi_call completed; /* the same if that blocks; else the wait or test, or zero */

    struct ht_mpi_comm *comm; /* NULL if it is not followed, as one that MPI_Comm_spawn makes */
    int32_t member;           /* its own place in `comm->members` */
    int32_t peer, tag;        /* as given; a collective's peer is its root */
    struct ht_mpi_data sent, received;
    int64_t arrived; /* the bytes in a receive's status, or -1 */

    enum ht_mpi_flow flow;
    const char *reduction; /* "MPI_SUM"; "" for the program's own operator; NULL for none */

    bool has_request, buffered, synchronous, cancelling;
    bool null_comm;
    bool chosen;    /* which message it takes may depend on timing */
    bool ambiguous; /* its request's handle stood for others too */
    bool matched;
    void *user; /* for the hooks */

    /* The model's own. */
    size_t references;
    uint64_t order;
    int32_t source, source_tag; /* as far as they are known */
    struct ht_mpi_op *next_of_request;
    struct ht_mpi_channel *channel;
    struct ht_heap_node in_channel;
    struct ht_mpi_collective *collective;
};

struct ht_mpi_match {
    struct ht_mpi_op *send, *receive; /* `send->rank->number` is the sender's world rank */
    uint64_t bytes;
    bool certain; /* false if events are missing, or the trace does not say which message it took */
};

#define HT_MPI_UNCOUNTED UINT64_MAX

/* The same call, by its number in a communicator, on each member. */
struct ht_mpi_collective {
    struct ht_mpi_comm *comm;
    uint64_t number;                   /* from 0; HT_MPI_UNCOUNTED if calls are missing */
    HT_VECTOR(struct ht_mpi_op *) ops; /* by member; some are missing if they never came */
    const struct ht_mpi_op *odd;       /* one that is another function than the first, or NULL */

    /* The model's own. */
    size_t returned;
    ht_ranks absent;
};

/* Each may be NULL. What they are shown lasts until they return, unless it is held. */
struct ht_mpi_hooks {
    /* At the entry of the call that posts it. */
    void (*posted)(void *user, struct ht_mpi_op *op);

    /* It is no longer active. `waited` if the thread could not have gone on without it. */
    void (*ended)(void *user, struct ht_mpi_op *op, bool waited);

    /* As a rule, once both the sending call has returned and the receive is complete. */
    void (*matched)(void *user, const struct ht_mpi_match *match);

    /* Once every member's call has returned; or, from ht_mpi_finish, with those there are. */
    void (*collective)(void *user, struct ht_mpi_collective *collective);

    /* From ht_mpi_finish: each send or receive with no partner; each request not yet freed. */
    void (*unmatched)(void *user, struct ht_mpi_op *op);
    void (*unfinished)(void *user, struct ht_mpi_op *op);

    /* An operation whose `user` is set is about to be freed. */
    void (*forgotten)(void *user, struct ht_mpi_op *op);
};

/* Call it before the first step is read. The steps must stay open until the job is closed. */
struct ht_mpi_job *ht_mpi_open(struct ht_steps *steps, const struct ht_mpi_hooks *hooks,
                               void *user);
void ht_mpi_step(struct ht_mpi_job *job, const struct ht_step *step);

/* After the last step: matches what was still in flight. */
void ht_mpi_finish(struct ht_mpi_job *job);
void ht_mpi_close(struct ht_mpi_job *job);

/* Keeps an operation past the hook. Drop it before the job is closed. */
struct ht_mpi_op *ht_mpi_hold(struct ht_mpi_op *op);
void ht_mpi_drop(struct ht_mpi_job *job, struct ht_mpi_op *op);

/* NULL if the process has made no MPI call that the model follows. */
struct ht_mpi_rank *ht_mpi_rank_of(const struct ht_mpi_job *job,
                                   const struct ht_traced_process *process);

/* After the step of an entry: the first operation that the call has posted, or NULL. */
const struct ht_mpi_op *ht_mpi_op_of(const struct ht_mpi_job *job, const struct ht_step *step);

/* The datatype that a field of the step's event names. */
struct ht_mpi_type ht_mpi_type_in(struct ht_mpi_job *job, const struct ht_step *step,
                                  const char *field);

/* Why some of its MPI calls may be missing so far, as ht_process_lacks puts it; or NULL. */
const char *ht_mpi_lacks(const struct ht_mpi_rank *rank);

/* How many ranks an operation's `peer` chooses among, and one of them; NULL if it is not known. */
int32_t ht_mpi_peer_count(const struct ht_mpi_op *op);
struct ht_mpi_rank *ht_mpi_peer(const struct ht_mpi_op *op, int32_t peer);

/* The world ranks that have not come to a collective, as far as the trace knows its members. */
const ht_ranks *ht_mpi_absent(struct ht_mpi_collective *collective);

/* An operation that cannot complete until other ranks do something. */
struct ht_mpi_wait {
    const struct ht_mpi_op *op; /* for a collective, `op->collective` says which, and who is in */
    const ht_ranks *ranks;      /* world ranks, shared with other waits; NULL if it is `rank` */
    int32_t rank;               /* HT_NO_RANK if that is not known either */
    bool any; /* one of `ranks` will do. They may include the waiting rank itself */
};

struct ht_mpi_waits {
    const struct ht_open_call *call; /* NULL if it is in no MPI call */
    bool any;                        /* one of the list will do, as for MPI_Waitany */
    HT_VECTOR(struct ht_mpi_wait) list;
};

/*
 * After ht_mpi_finish: what a thread waits for. If it is in no MPI call, these are its process's
 * unmatched requests, any of which it may be polling. The list is empty if the call can end by
 * itself. Members that the trace lacks are left out of `ranks`, except in MPI_COMM_WORLD. The
 * caller frees `list.items`.
 */
struct ht_mpi_waits ht_mpi_waits_of(struct ht_mpi_job *job, const struct ht_traced_thread *thread);

#endif
