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

enum ht_failure_kind { HT_FAILURE_NONE, HT_FAILURE_SIGNAL, HT_FAILURE_ABORT, HT_FAILURE_EXIT };

struct ht_failure {
    enum ht_failure_kind kind;
    struct ht_moment at; /* of an abort, the call; else the thread and the time */
    struct ht_crash_stack stack;
    struct ht_last_calls before;
    int status; /* of an abort or an exit */

    int signal, code;
    uint64_t address;
    int32_t sender_pid;
    enum ht_page page;
    bool handled; /* it went to the program's own handler */
    bool is_sure; /* the process was seen to end by it */
};

/* What is kept about each process. */
struct ht_fate {
    const struct ht_traced_process *process;
    HT_VECTOR(const struct ht_traced_thread *) threads;
    struct ht_failure failure;
    struct ht_failure suspect; /* a handled signal, until it is seen to be fatal or not */
    unsigned calls_since_suspect;
    struct ht_crash_stack stack; /* for the next signal or exit */
    struct ht_dict work;         /* of ht_flight, by correlation id */
    bool said_exit, left_mpi;
    bool has_gone;
    const struct ht_stream *stream; /* any of its own */
};

/* Device work that has not been seen to finish. */
struct ht_flight {
    struct ht_moment launch;
    const char *kernel; /* NULL if it is none, or its name is not known */
};

struct ht_crashes {
    struct ht_explanation *explanation;
    HT_VECTOR(struct ht_fate *) fates;          /* by process */
    HT_VECTOR(struct ht_last_calls) last_calls; /* by thread */
    uint8_t *kinds;                             /* by serial; crash.c's own */
    struct ht_crash_unwinder *unwinder;
};

typedef HT_VECTOR(struct ht_fate *) ht_fates;

/* crash_verdict.c */
void ht_crashes_judge(struct ht_crashes *crashes);
void ht_crashes_report_killed(struct ht_crashes *crashes);

/* crash_wording.c. The caller frees each text. */

/* "ranks 0-2,5" or "process 70". */
char *ht_fates_name(struct ht_fate *const *fates, size_t count);

/* "crashed with SIGSEGV"; in full, with its cause and address. */
char *ht_failure_phrase(const struct ht_fate *fate, bool in_full);

bool ht_failure_has_address(const struct ht_failure *failure);

/* crash_details.c */

/* The open call of a process that ended, and the line that matters most. Either may be unknown. */
struct ht_moment ht_fate_place(const struct ht_fate *fate);

/* Adds the address, the stack, the open calls, the last calls and the work in flight. */
void ht_failure_describe(struct ht_crashes *crashes, const struct ht_fate *fate,
                         struct ht_finding *finding);

#endif
