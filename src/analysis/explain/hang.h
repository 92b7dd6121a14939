/*
 * What the files that explain a hang share. Each API's file follows the steps, and at the end says
 * whom a waiting thread waits for. The result is a graph of parties, from which the verdict comes.
 */
#ifndef HT_ANALYSIS_EXPLAIN_HANG_H
#define HT_ANALYSIS_EXPLAIN_HANG_H

#include "analysis/explain/blocking.h"
#include "analysis/explain/explainer.h"
#include "session/text.h"

enum ht_party_kind {
    HT_PARTY_RUNS,  /* it may yet do anything; so may one that the trace lacks */
    HT_PARTY_WAITS, /* a thread in a call or a loop of polls, even if for no one that is known */
    HT_PARTY_GONE,  /* a process that will do nothing more for the others */
    HT_PARTY_SET,   /* it stands for those that it awaits, so that many can share one list */
};

typedef HT_VECTOR(struct ht_party *) ht_parties;

struct ht_party {
    enum ht_party_kind kind;
    size_t index;
    int32_t rank;
    const struct ht_traced_process *process; /* NULL for a set, or one that the trace lacks */
    bool by_thread;                          /* it is named as a thread, and not as its process */

    /*
     * `what` is interned, and comes before the call in `at`. Of a wait it follows whom it is for,
     * as "(tag 7)" does; of any other party it follows its name, as "exited" does.
     */
    const char *what;
    struct ht_moment at;
    bool polls;
    HT_VECTOR(struct ht_detail) notes;

    bool any; /* one of `awaits` will do */
    ht_parties awaits, awaited_by;

    /* Set by ht_parties_reduce. */
    bool is_free;    /* it could go on, if those that run did their part */
    bool is_knotted; /* it is in a cycle, or waits for one */
    size_t lacking, first_knotted;

    size_t mark; /* for whoever walks the graph; take a new one from the hang's `marks` */
    struct ht_party *next;
};

/* What is kept about each thread. */
struct ht_actor {
    struct ht_moment last_call;
    uint64_t last_call_end_ns;
    struct ht_moment poll; /* zero unless it has only polled since then */
    uint64_t poll_argument, last_poll_ns, poll_period_ns;
    bool called_exit;

    /* At the end. */
    const struct ht_open_call *call; /* the one that it is in, unless that is a region */
    struct ht_party *party;
};

enum ht_host_fate { HT_HOST_ENDED, HT_HOST_RUNS, HT_HOST_LOST };

struct ht_host_ending {
    enum ht_host_fate fate;
    uint64_t end_ns; /* when it was last watched; 0 if that is not known */
};

struct ht_hang {
    struct ht_explanation *explanation;
    HT_VECTOR(struct ht_actor) actors; /* by thread */
    struct ht_dict endings;            /* by host */
    uint8_t *kinds;                    /* by serial; hang.c's own */

    struct ht_hang_mpi *mpi;
    struct ht_hang_openmp *openmp;
    struct ht_hang_devices *devices;

    ht_parties parties;
    ht_parties of_process;
    struct ht_dict of_rank;
    struct ht_map texts;
    size_t marks;
};

static inline struct ht_actor *ht_actor_of(const struct ht_hang *hang,
                                           const struct ht_traced_thread *thread)
{
    return &hang->actors.items[thread->index];
}

/* hosts.c. Call the first before any step is read, so that a live trace is as new as its answer. */
void ht_hang_ask_hosts(struct ht_hang *hang);
const struct ht_host_ending *ht_hang_ending(const struct ht_hang *hang, const struct ht_host *host);
void ht_hang_report_hosts(struct ht_hang *hang);

/* Adds where a party's thread is at this moment, if it is alive and its host can say. */
void ht_hang_locate(struct ht_hang *hang, struct ht_finding *finding, struct ht_party *party);

/* parties.c */
struct ht_party *ht_party_new(struct ht_hang *hang, enum ht_party_kind kind);
void ht_party_await(struct ht_party *party, struct ht_party *awaited);
void ht_party_note(struct ht_party *party, struct ht_moment at, const char *format, ...)
    HT_PRINTF(3, 4);
const char *ht_hang_text(struct ht_hang *hang, const char *format, ...) HT_PRINTF(2, 3);

/* A rank's process, or a stand-in if the trace lacks it. All that have no known rank are one. */
struct ht_party *ht_party_of_rank(struct ht_hang *hang, int32_t rank);

void ht_parties_reduce(struct ht_hang *hang);

/* A thread that a knotted one waits for, and that is knotted too. */
struct ht_party *ht_party_next_in_knot(struct ht_party *party);

void ht_parties_free(struct ht_hang *hang);

/* mpi.c. Here and below, `link` says whom a waiting thread awaits, and follows `finish`. */
void ht_hang_mpi_open(struct ht_hang *hang);
void ht_hang_mpi_step(struct ht_hang *hang, const struct ht_step *step);
void ht_hang_mpi_finish(struct ht_hang *hang);
void ht_hang_mpi_link(struct ht_hang *hang, const struct ht_traced_thread *thread);
void ht_hang_mpi_close(struct ht_hang *hang);

/* A party for a process that has left MPI, or NULL. */
struct ht_party *ht_hang_mpi_departure(struct ht_hang *hang,
                                       const struct ht_traced_process *process);

/* Whether other ranks depend on this thread, though it may be in no call. */
bool ht_hang_mpi_depends_on(const struct ht_hang *hang, const struct ht_traced_thread *thread);

/* openmp.c */
void ht_hang_openmp_open(struct ht_hang *hang);
void ht_hang_openmp_step(struct ht_hang *hang, const struct ht_step *step);
void ht_hang_openmp_finish(struct ht_hang *hang);
void ht_hang_openmp_link(struct ht_hang *hang, const struct ht_traced_thread *thread);
void ht_hang_openmp_close(struct ht_hang *hang);

/* After `finish`: whether it is a worker whose region is over. */
bool ht_hang_openmp_rests(const struct ht_hang *hang, const struct ht_traced_thread *thread);

/* queues.c and devices.c */
void ht_hang_devices_open(struct ht_hang *hang);
void ht_hang_devices_step(struct ht_hang *hang, const struct ht_step *step);
void ht_hang_devices_finish(struct ht_hang *hang);
void ht_hang_devices_link(struct ht_hang *hang, const struct ht_traced_thread *thread);
void ht_hang_devices_close(struct ht_hang *hang);

/* wording.c. Texts last as the hang does. */
const char *ht_ranks_phrase(struct ht_hang *hang, const char *noun, const ht_ranks *set);

/* "ranks 0-2,5" or "thread 71 of process 70". Sets are named by their members. */
const char *ht_parties_name(struct ht_hang *hang, struct ht_party *const *parties, size_t count);

/* Sorts parties so that those which behave alike are together, and gives the length of a run. */
void ht_parties_sort(ht_parties *parties, bool by_awaited);
size_t ht_parties_alike(const ht_parties *parties, size_t first, bool by_awaited);

/* Adds a line, and any notes, for each run of parties. */
void ht_parties_describe(struct ht_hang *hang, struct ht_finding *finding, ht_parties *parties);

/* verdict.c */
void ht_hang_judge(struct ht_hang *hang);

#endif
