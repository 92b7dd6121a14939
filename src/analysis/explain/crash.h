/* What the files that explain a crash share: how each process ended, and what it was doing. */
#ifndef HT_ANALYSIS_EXPLAIN_CRASH_H
#define HT_ANALYSIS_EXPLAIN_CRASH_H

#include "analysis/explain/crash_stack.h"
#include "analysis/explain/explainer.h"
#include "schema/ending.h"

#define HT_LAST_CALLS 5

struct ht_past_call {
    struct ht_moment at;
    uint64_t count; /* in a row */
    bool failed;
};

struct ht_last_calls {
    size_t count;
    struct ht_past_call items[HT_LAST_CALLS]; /* the latest first */
};

enum ht_failure_kind {
    HT_FAILURE_NONE,
    HT_FAILURE_SIGNAL,    /* that the process noted itself */
    HT_FAILURE_KILLED,    /* by a signal that only its parent saw */
    HT_FAILURE_ABORT,     /* it called MPI_Abort */
    HT_FAILURE_MPI_ERROR, /* MPI ended the job from inside another call */
    HT_FAILURE_EXCEPTION,
    HT_FAILURE_EXIT,
};

struct ht_failure {
    enum ht_failure_kind kind;
    struct ht_moment at; /* of an abort, the call; else the time, and the thread if that is known */
    uint64_t order_ns;   /* the time by which it is ranked among failures */
    struct ht_crash_stack stack;
    struct ht_last_calls before;
    int status;                           /* of an abort or an exit */
    const char *exception;                /* its type and message */
    const struct ht_sent_signal *request; /* another process's signal that led to it, or NULL */

    int signal, code;
    uint64_t address;
    int32_t sender_pid;
    enum ht_page page;
    bool handled;    /* it went to the program's own handler */
    bool is_sure;    /* the process was seen to end by it */
    bool is_untimed; /* `at` is only when its parent saw it */
};

/* What is kept about each process. */
struct ht_fate {
    const struct ht_traced_process *process;
    HT_VECTOR(const struct ht_traced_thread *) threads;
    struct ht_failure failure;
    struct ht_failure suspect; /* a handled signal, until it is seen to be fatal or not */
    unsigned calls_since_suspect;
    struct ht_crash_stack stack;     /* for the next signal or exit */
    struct ht_dict work;             /* of ht_flight, by correlation id */
    uint64_t first_ns, last_call_ns; /* the second is 0 if it made no traced call */
    bool started_mpi;
    bool said_status; /* it has noted an exit's status */
    bool said_exit;   /* how it ended is known */
    bool has_gone;
    const struct ht_stream *stream; /* one of its streams; NULL if it has none */

    /* Set by ht_crashes_find_ends. NULL where the process log does not say. */
    const struct ht_lifetime *lifetime;
    struct ht_fate *parent;

    /* Set by ht_crashes_choose. */
    bool counts;     /* its failure is the run's */
    bool is_telling; /* it crashed, made traced calls or is a rank, or passes on such a child's end
                      */
    bool fails_parent;        /* its parent failed because of it */
    bool passes_on;           /* it failed because a child did */
    uint64_t blamed_start_ns; /* when the latest such child began; it had handled any before that */
};

/* Device work that has not been seen to finish. */
struct ht_flight {
    struct ht_moment launch;
    const char *kernel; /* NULL if it is none, or its name is not known */
};

typedef HT_VECTOR(struct ht_fate *) ht_fates;

struct ht_crashes {
    struct ht_explanation *explanation;
    ht_fates fates;                             /* by process */
    ht_fates logged;                            /* by lifetime */
    HT_VECTOR(struct ht_last_calls) last_calls; /* by thread */
    uint8_t *kinds;                             /* by serial; crash.c's own */
    struct ht_crash_unwinder *unwinder;
    struct ht_finding *leading; /* of the first failure, once that is reported */
};

/* Leaves it as no failure. */
static inline void ht_failure_forget(struct ht_failure *failure)
{
    ht_crash_stack_free(&failure->stack);
    *failure = (struct ht_failure){0};
}

/* crash_ends.c: completes each fate, and adds one for each process that has no stream. */
void ht_crashes_find_ends(struct ht_crashes *crashes);

/* crash_family.c: decides which failures are the run's. */
void ht_crashes_choose(struct ht_crashes *crashes);

/* Whether the process is what the user ran, or one rank of that under mpirun. */
bool ht_fate_is_program(const struct ht_crashes *crashes, const struct ht_fate *fate);
bool ht_fate_is_rank(const struct ht_fate *fate);

/* Whether it failed by more than a status, and no one had asked it to end. */
bool ht_fate_has_crashed(const struct ht_fate *fate);

/* Whether its failure follows from a signal that another process of the run sent. */
bool ht_fate_was_ended_by_the_run(const struct ht_fate *fate);

/* crash_order.c. This says which deaths explain open calls, before hangs are looked for. */
void ht_crashes_set_deaths(struct ht_crashes *crashes);

/* The caller frees the list. */
ht_fates ht_crashes_list_failures(const struct ht_crashes *crashes);
bool ht_fate_has_vanished(const struct ht_fate *fate);
bool ht_fate_may_end_a_hang(const struct ht_fate *fate);
bool ht_fate_is_victim(const struct ht_crashes *crashes, const struct ht_fate *fate,
                       const struct ht_fate *first);

/* crash_verdict.c */
void ht_crashes_report(struct ht_crashes *crashes);

/* crash_others.c */
void ht_crashes_report_stopped(struct ht_crashes *crashes);
void ht_crashes_report_handled(struct ht_crashes *crashes);
void ht_crashes_list_unseen(struct ht_crashes *crashes);

/* crash_wording.c. The caller frees each text. */

/* "ranks 0-2,5" or "process 70". */
char *ht_fates_name(struct ht_fate *const *fates, size_t count);

/* "crashed with SIGSEGV"; in full, with its cause and address. */
char *ht_failure_phrase(const struct ht_fate *fate, bool in_full);

bool ht_failure_has_address(const struct ht_failure *failure);

/* Whether it died of its own fault. When a peer has gone, runtimes abort or exit instead. */
bool ht_failure_is_fault(const struct ht_fate *fate);

/* crash_details.c */

/* False after a return from `main` or Python's `sys.exit`, when the program's frames are gone. */
bool ht_exit_has_place(const struct ht_crash_stack *stack);

/* The open call of a process that ended, and the line that matters most. Either may be unknown. */
struct ht_moment ht_fate_place(const struct ht_fate *fate);

/* Adds the address, the stack, the open calls, the last calls and the work in flight. */
void ht_failure_describe(struct ht_crashes *crashes, const struct ht_fate *fate,
                         struct ht_finding *finding);

#endif
