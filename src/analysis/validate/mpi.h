/* What the files of MPI's rules share. The model that they look at is analysis/mpi/job.h. */
#ifndef HT_ANALYSIS_VALIDATE_MPI_H
#define HT_ANALYSIS_VALIDATE_MPI_H

#include "analysis/mpi/job.h"
#include "analysis/validate/checker.h"

enum ht_mpi_rule {
    HT_MPI_UNMATCHED_MESSAGE,
    HT_MPI_TYPE_MISMATCH,
    HT_MPI_COLLECTIVE_MISMATCH,
    HT_MPI_REQUEST_LEAK,
    HT_MPI_BUFFER_OVERLAP,
    HT_MPI_DEADLOCK,
    HT_MPI_INVALID_ARGUMENT,
    HT_MPI_NOT_INITIALIZED,
    HT_MPI_MISSING_FINALIZE,
    HT_MPI_WINDOW_EPOCH,
    HT_MPI_WINDOW_BOUNDS,
    HT_MPI_POTENTIAL_DEADLOCK,
    HT_MPI_UNPORTABLE_TYPE,
    HT_MPI_BUFFER_PENDING,
    HT_MPI_FREED_RECEIVE,
    HT_MPI_PERSISTENT_LEAK,
    HT_MPI_RULES,
};

extern const struct ht_rule ht_mpi_rules[HT_MPI_RULES];

/* A step that the replay has yet to take. */
struct ht_mpi_move {
    struct ht_mpi_op *op;
    enum { HT_MPI_MOVE_POST, HT_MPI_MOVE_WAIT, HT_MPI_MOVE_END } kind;
};

/* What the rules keep about a rank. */
struct ht_mpi_subject {
    struct ht_mpi_rank *rank;
    struct ht_mpi_span *in_flight[2]; /* what MPI may be reading, and writing */
    struct ht_dict windows;

    HT_VECTOR(struct ht_mpi_move) moves;
    size_t next_move;
    size_t choices; /* receives open in the replay that could take some other message */

    /* When the trace ends. */
    const struct ht_traced_thread *caller; /* a thread in an MPI call other than MPI_Finalize */
    struct ht_mpi_waits waits;

    /* For the search for cycles. */
    struct ht_mpi_subject *awaited;
    const struct ht_mpi_op *stuck_on;
    size_t visit;
};

/* And about an operation, as its `user`. */
struct ht_mpi_note {
    struct ht_mpi_span *spans;
    struct ht_mpi_op *intruder; /* it overlaps this receive, if `intrusion` bytes or more arrive */
    int64_t intrusion;

    struct ht_mpi_meeting *meeting;
    bool replayed, posted, met;
};

struct ht_mpi_check {
    struct ht_validation *validation;
    struct ht_mpi_job *job;
    HT_VECTOR(struct ht_mpi_subject *) subjects; /* by the rank's index */
    struct ht_mpi_limits **limits;               /* by the class's serial */
    HT_VECTOR(bool) has_called; /* by process: a call that needs MPI has returned */
    HT_VECTOR(struct ht_mpi_op *) unmatched;
    struct ht_dict exposures;

    HT_VECTOR(struct ht_mpi_subject *) runnable;
    struct ht_map excused; /* places in the program at which the replay no longer waits */
    size_t moves, search_at;
    bool ending;
};

struct ht_mpi_phrase {
    char text[160];
};

/* mpi.c */
struct ht_mpi_subject *ht_mpi_subject(struct ht_mpi_check *check, struct ht_mpi_rank *rank);
struct ht_mpi_note *ht_mpi_note(struct ht_mpi_op *op);

#define HT_MPI_FIND(check, rule, at, ...)                                                          \
    ht_findings_add(&(check)->validation->findings, &ht_mpi_rules[rule], at, __VA_ARGS__)

/* Names another rank's call in a finding. */
void ht_mpi_involve(struct ht_finding *finding, const struct ht_mpi_op *op, const char *words);

/* Whether all the MPI calls of its world, as far as that was traced, are there. */
bool ht_mpi_is_whole(const struct ht_mpi_rank *rank);

/* "4 MPI_INT"; and "to rank 1 with tag 7 on MPI_COMM_WORLD". */
struct ht_mpi_phrase ht_mpi_amount(const struct ht_mpi_data *data);
struct ht_mpi_phrase ht_mpi_envelope(const struct ht_mpi_op *op);

/* Calls `found` with one member of each cycle that the subjects' `awaited` form. */
void ht_mpi_find_cycles(struct ht_mpi_check *check,
                        void (*found)(struct ht_mpi_check *, struct ht_mpi_subject *));
void ht_mpi_tell_cycle(struct ht_finding *finding, struct ht_mpi_subject *first, const char *verb);

/* mpi_arguments.c */
void ht_mpi_check_call(struct ht_mpi_check *check, const struct ht_step *step);
void ht_mpi_check_op(struct ht_mpi_check *check, const struct ht_mpi_op *op);

/* mpi_matches.c */
bool ht_mpi_check_types(struct ht_mpi_check *check, struct ht_moment at,
                        const struct ht_mpi_data *sent, const struct ht_mpi_data *received,
                        int64_t bytes, const struct ht_mpi_op *other);
void ht_mpi_check_match(struct ht_mpi_check *check, const struct ht_mpi_match *match);
void ht_mpi_check_collective(struct ht_mpi_check *check, struct ht_mpi_collective *collective);

/* mpi_buffers.c */
void ht_mpi_buffers_take(struct ht_mpi_check *check, struct ht_mpi_op *op);
void ht_mpi_buffers_return(struct ht_mpi_check *check, struct ht_mpi_op *op);

/* mpi_replay.c */
void ht_mpi_replay_post(struct ht_mpi_check *check, struct ht_mpi_op *op);
void ht_mpi_replay_end(struct ht_mpi_check *check, struct ht_mpi_op *op, bool waited);
void ht_mpi_replay_meet(struct ht_mpi_check *check, struct ht_mpi_op *const *ops, size_t count,
                        bool binding);
void ht_mpi_replay_finish(struct ht_mpi_check *check);

/* mpi_windows.c */
void ht_mpi_check_window(struct ht_mpi_check *check, const struct ht_step *step);

/* mpi_ending.c */
void ht_mpi_find_callers(struct ht_mpi_check *check);
bool ht_mpi_has_left(struct ht_mpi_check *check, struct ht_mpi_rank *rank);
void ht_mpi_check_leak(struct ht_mpi_check *check, struct ht_mpi_op *op);
void ht_mpi_check_ending(struct ht_mpi_check *check);

#endif
