/* What the MPI back end remembers, which all binary interfaces share. Any thread may call. */
#ifndef HT_BACKENDS_MPI_STATE_H
#define HT_BACKENDS_MPI_STATE_H

#include "capture/call.h"
#include "capture/table.h"

extern const struct ht_backend ht_mpi_backend;

/* The bytes that each persistent request moves when it is started. */
extern struct ht_table ht_mpi_plans;

/* Each communicator's id, which all its members work out alike without telling each other. */
extern struct ht_table ht_mpi_ids;

/* The session of each group and communicator that has one. An open session is its own. */
extern struct ht_table ht_mpi_sessions;

/* Whether the trace has been told this process's rank. */
extern _Atomic bool ht_mpi_announced;

enum { HT_MPI_WORLD_ID = 1, HT_MPI_SELF_ID };

/* The id of the next thing made from `source`, which is an id or a hash of members. 0 for 0. */
uint64_t ht_mpi_next_id(uint64_t source);

uint64_t ht_mpi_mix(uint64_t id, uint64_t value);
void ht_mpi_forget(uintptr_t comm);

/* 0 for what comes from MPI_COMM_WORLD, is not known, or has outlived its session. */
uintptr_t ht_mpi_session_of(uintptr_t handle);

/* Memory for the length of one call, or NULL. It is not zeroed. NULL may be given back. */
enum ht_mpi_loan { HT_MPI_FOR_REQUESTS, HT_MPI_FOR_STATUSES };
void *ht_mpi_borrow(enum ht_mpi_loan loan, size_t size);
void ht_mpi_give_back(enum ht_mpi_loan loan, void *memory);

/* Whether what a poll found needs an event of its own, as the call itself was left out. */
bool ht_mpi_poll_is_hidden(const struct ht_call *call, const char *name);

#endif
