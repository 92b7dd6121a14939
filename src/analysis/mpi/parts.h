/* What the files of the MPI model share. */
#ifndef HT_ANALYSIS_MPI_PARTS_H
#define HT_ANALYSIS_MPI_PARTS_H

#include "analysis/mpi/fields.h"

typedef HT_VECTOR(struct ht_mpi_op *) ht_mpi_ops;
typedef HT_VECTOR(struct ht_mpi_channel *) ht_mpi_channels;

/* A communicator as one rank has it. */
struct ht_mpi_binding {
    struct ht_mpi_comm *comm;
    int32_t member;
    uint64_t collectives; /* how many it has called */
};

/* A runtime may give one handle to every request that is complete at once, hence a list. */
struct ht_mpi_request {
    struct ht_mpi_op *plan, *first, *last;
};

/* A rank's objects, by handle. */
struct ht_mpi_handles {
    struct ht_dict comms;    /* struct ht_mpi_binding */
    struct ht_dict types;    /* struct ht_mpi_type */
    struct ht_dict requests; /* struct ht_mpi_request */
    struct ht_dict messages; /* the receive that a matched probe began */
    struct ht_mpi_binding world, self;
    struct ht_mpi_status_layout layout;
    size_t instances; /* its open sessions, and one between MPI_Init and MPI_Finalize */

    const char *filtered;                  /* why its options leave MPI calls out, or NULL */
    const struct ht_event_class *ordinary; /* a call that is no bookkeeping */
    const struct ht_traced_thread *thread; /* the last to communicate */
    size_t open_calls;                     /* that communicate */
    bool probed_any;                       /* a wildcard probe has chosen its next receive */
};

/* An MPI call that has not returned. */
struct ht_mpi_frame {
    uint64_t id; /* 0 if there is none */
    struct ht_mpi_op *ops[2];
    const struct ht_mpi_comm *freed;
};

struct ht_mpi_thread {
    HT_VECTOR(struct ht_mpi_frame) frames; /* by depth */
    struct ht_moment last_call;
};

struct ht_mpi_job {
    struct ht_steps *steps;
    struct ht_mpi_hooks hooks;
    void *user;
    struct ht_mpi_class **classes;           /* by serial */
    HT_VECTOR(struct ht_mpi_rank *) ranks;   /* by process; NULL for others */
    HT_VECTOR(struct ht_mpi_thread) threads; /* by index */
    HT_VECTOR(struct ht_mpi_world *) worlds;
    size_t rank_count;
    ht_ranks present; /* the ranks that have streams; empty if that is not known */
    struct ht_mpi_types types;
    struct ht_dict comms, channels, collectives;
    uint64_t posted;           /* how many operations have been */
    size_t wildcards;          /* how many receives have no channel yet */
    ht_mpi_channels offers[2]; /* at the end, the channels with sends, in two orders */
};

#define HT_MPI_TELL(job, hook, ...)                                                                \
    ((job)->hooks.hook ? (job)->hooks.hook((job)->user, __VA_ARGS__) : (void)0)

/* An event of a call, or an instant, with all that is known around it. */
struct ht_mpi_turn {
    struct ht_mpi_job *job;
    struct ht_mpi_rank *rank;
    struct ht_mpi_event entry, exit; /* an instant is both; at an entry, `exit` is zero */
    struct ht_mpi_call call;
    struct ht_mpi_frame *frame;
    bool failed;
};

static inline struct ht_mpi_status ht_mpi_status(const struct ht_mpi_turn *turn, size_t index)
{
    return ht_mpi_status_in(turn->exit, index, &turn->rank->handles->layout);
}

/* comms.c */
void ht_mpi_join_world(struct ht_mpi_turn *turn);
void ht_mpi_join_comm(struct ht_mpi_turn *turn, struct ht_moment created);
void ht_mpi_join_window(struct ht_mpi_turn *turn, const struct ht_mpi_op *op);
void ht_mpi_leave_comm(struct ht_mpi_turn *turn);
struct ht_mpi_binding *ht_mpi_binding(const struct ht_mpi_turn *turn);
void ht_mpi_release_comm(struct ht_mpi_job *job, struct ht_mpi_comm *comm);
int32_t ht_mpi_peer_member(const struct ht_mpi_op *op, int32_t peer); /* -1 if out of range */
int32_t ht_mpi_world_rank(const struct ht_mpi_comm *comm, int32_t member);
bool ht_mpi_is_untraced(const struct ht_mpi_job *job, const struct ht_mpi_comm *comm,
                        int32_t member);

/* ops.c */
struct ht_mpi_op *ht_mpi_new_op(const struct ht_mpi_turn *turn, enum ht_mpi_kind kind);
struct ht_mpi_type ht_mpi_type_of(const struct ht_mpi_turn *turn, struct ht_mpi_values handles,
                                  size_t index);
struct ht_mpi_data ht_mpi_data_of(const struct ht_mpi_turn *turn, bool received);
void ht_mpi_follow_type(struct ht_mpi_turn *turn);
void ht_mpi_post(struct ht_mpi_job *job, struct ht_mpi_op *op);
void ht_mpi_end(const struct ht_mpi_turn *turn, struct ht_mpi_op *op, enum ht_mpi_state state,
                struct ht_mpi_status status, bool waited);

/* calls.c */
void ht_mpi_enter(struct ht_mpi_turn *turn);
void ht_mpi_leave(struct ht_mpi_turn *turn);

/* requests.c */
void ht_mpi_request_add(struct ht_mpi_turn *turn, struct ht_mpi_op *op);
void ht_mpi_follow_requests(struct ht_mpi_turn *turn);
struct ht_mpi_request *ht_mpi_request(const struct ht_mpi_rank *rank, uint64_t handle);
void ht_mpi_requests_free(struct ht_mpi_job *job, struct ht_mpi_rank *rank);

/* messages.c */
bool ht_mpi_is_misaddressed(const struct ht_mpi_op *op); /* or is for MPI_PROC_NULL */
void ht_mpi_message_post(struct ht_mpi_job *job, struct ht_mpi_op *op);
void ht_mpi_message_update(struct ht_mpi_job *job, struct ht_mpi_op *op,
                           struct ht_mpi_status status);
void ht_mpi_messages_free(struct ht_mpi_job *job);

/* leftovers.c */
void ht_mpi_messages_finish(struct ht_mpi_job *job);
bool ht_mpi_message_waiting(const struct ht_mpi_job *job, const struct ht_mpi_op *probe);

/* collectives.c */
struct ht_mpi_op *ht_mpi_collective_enter(struct ht_mpi_turn *turn);
void ht_mpi_collective_leave(struct ht_mpi_turn *turn, struct ht_mpi_op *op);
void ht_mpi_collectives_finish(struct ht_mpi_job *job);
void ht_mpi_collectives_free(struct ht_mpi_job *job);

/* job.c */
const struct ht_mpi_class *ht_mpi_class(struct ht_mpi_job *job, const struct ht_event_class *class);

#endif
