/* What `explain` keeps beside the model of the MPI job. */
#ifndef HT_ANALYSIS_EXPLAIN_MPI_H
#define HT_ANALYSIS_EXPLAIN_MPI_H

#include "analysis/explain/hang.h"
#include "analysis/mpi/job.h"

/*
 * The model matches by counting, which fails once --ring or a filter has dropped calls, or ranks
 * disagree on a collective. This then goes by the operations that are still active. Zero is empty.
 */
struct ht_guess {
    HT_VECTOR(struct ht_guess_place *) active;
    struct ht_dict ends;        /* of messages, by their envelope */
    struct ht_dict collectives; /* by communicator and function */
};

void ht_guess_posted(struct ht_guess *guess, struct ht_mpi_op *op);
void ht_guess_ended(struct ht_guess *guess, struct ht_mpi_job *job, struct ht_mpi_op *op);

/* After ht_mpi_finish: sets `matched` afresh where the model's answer cannot be trusted. */
void ht_guess_finish(struct ht_guess *guess);

/* The world ranks that are not in a collective; NULL where the model's answer stands. */
const ht_ranks *ht_guess_absent(struct ht_guess *guess, const struct ht_mpi_op *op);

void ht_guess_free(struct ht_guess *guess, struct ht_mpi_job *job);

struct ht_mpi_caller {
    const struct ht_traced_thread *thread; /* the last to communicate */
    bool has_communicators;
};

struct ht_hang_mpi {
    struct ht_mpi_job *job;
    struct ht_guess guess;
    HT_VECTOR(struct ht_mpi_caller) callers; /* by process */
    struct ht_dict sets;                     /* parties, by the address of what they stand for */
};

#endif
