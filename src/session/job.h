/* Which job a process belongs to, from what its launcher put in the environment. */
#ifndef HT_SESSION_JOB_H
#define HT_SESSION_JOB_H

#include "schema/base.h"

struct ht_job {
    uint64_t id;    /* the same in every rank; random for a process on its own; never 0 */
    int rank;       /* HT_NO_RANK outside a parallel job */
    int size;       /* 1 outside a parallel job */
    int local_size; /* ranks on this host, or 0 when the launcher does not say */
};

struct ht_job ht_job_identify(void);

/* The rank alone, which costs no system call. */
int ht_job_rank(void);
int ht_job_rank_in(char *const *environment);

/* Whether a program of this name starts the ranks of a job, perhaps on other hosts. */
bool ht_is_job_launcher(const char *name);

uint64_t ht_random(void);

/*
 * Makes the folder `trace`, with its parents, and claims it for a job. Gives -EEXIST if it holds
 * another run's trace; with `force` that trace is removed, and the user's own files are not.
 *
 * One job may run hetrace twice, and two jobs may look alike. A rank that has been here before is
 * of a new run, which `job` gets a new id for.
 */
int ht_job_claim(const char *trace, struct ht_job *job, bool force);

/* Removes the trace from a folder, and leaves the user's own files. */
void ht_job_release(const char *trace);

/* Whether any host has joined the run in a folder; and whether one has, and it is not over. */
bool ht_job_has_host(const char *trace);
bool ht_job_is_running(const char *trace);

bool ht_job_owns(const char *trace, uint64_t job);

/*
 * Marks the run as over, so that a later one is refused even if its id happens to be the same.
 * Returns true to the first caller only.
 */
bool ht_job_finish(const char *trace);

#endif
