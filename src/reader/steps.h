/*
 * A trace as the story of its threads: every event in the order of time, with its process, the
 * calls that are open around it, and where in the program each was made. For one thread.
 */
#ifndef HT_READER_STEPS_H
#define HT_READER_STEPS_H

#include "reader/devices.h"
#include "reader/fields.h"
#include "reader/merge.h"
#include "reader/origins.h"
#include "reader/python.h"
#include "session/config.h"

struct ht_mapping {
    uint64_t start, end, bias;
    struct ht_binary *binary;
};

/* Lasts until the steps are closed. A process that calls exec is a new one afterwards. */
struct ht_traced_process {
    size_t index; /* from 0, in the order first seen */
    const struct ht_host *host;
    uint32_t number; /* on its host; 0 for a sampler, which is no part of the program */
    int32_t pid, rank;
    const char *executable; /* NULL until known */
    bool exited;            /* it has called exit, or returned from main */
    bool is_foreign; /* another tool recorded it. Ours, through LTTng too, names its executable */
    bool has_gaps;   /* some of its events so far were lost or damaged */

    /* What it was asked to collect. NULL texts stand for no filter. */
    enum ht_mode mode;
    bool device;
    const char *only, *skip;

    HT_VECTOR(struct ht_mapping) mappings;
};

struct ht_open_call {
    struct ht_record entry; /* a copy, whose fields can be read until the call's exit has passed */
    const char *name;       /* as in the tally: the function's, or a range's own */
    uint64_t time_ns;
    uint64_t id;              /* unique in the trace; the correlation id of any work it causes */
    struct ht_origin *origin; /* NULL if unknown */
    bool unselected;          /* it is there for bookkeeping alone */

    /*
     * Of a Python call, its function, whose beginning is its `origin` too. Of any other call that
     * Python code made, the innermost line of the program's own code, which is its `origin` too.
     * Else NULL.
     */
    const struct ht_python_function *function;
    struct ht_origin *python_line;
    struct ht_origin *native_origin; /* the return address, even of a call from Python; or NULL */

    uint8_t *storage;
    size_t capacity;
};

/* Lasts until the steps are closed. Calls made in a signal handler may have one of their own. */
struct ht_traced_thread {
    size_t index; /* from 0, in the order first seen */
    struct ht_traced_process *process;
    int32_t tid;
    uint64_t last_ns;                     /* of its latest event */
    HT_VECTOR(struct ht_open_call) calls; /* outermost first; at the end, those never returned */
    size_t calls_made;                    /* how many items, past the count too, own storage */
};

/* Lasts until the next step. */
struct ht_step {
    const struct ht_record *record;
    const struct ht_cursor *cursor;
    uint64_t time_ns;
    struct ht_traced_thread *thread;
    const char *name; /* as in the tally, and lasting as the steps do; a kernel's is demangled */

    /* Of an entry, the call that it opens. Of an exit, the one that it ends, if that was seen. */
    const struct ht_open_call *call;
    size_t depth; /* how many of the thread's calls are open around it */

    /*
     * How much of the time since the thread's previous step the trace does not show, as events were
     * lost or dropped, or tracing was stopped. That time is no call's own.
     */
    uint64_t unseen_ns;

    /* Calls that this step shows will never be seen to return. They follow `depth` in `calls`. */
    const struct ht_open_call *abandoned;
    size_t abandoned_count;

    /*
     * Marker ranges and Python calls need not nest in each other. Of an exit: how many calls that
     * began inside the one that it ends are still open. They are the last in `calls`, from `depth`.
     */
    size_t outliving;

    /* Of a call that causes device work, that work, and its retirement; else 0. */
    uint64_t correlation;
    uint64_t begin_ns, end_ns; /* of device work, on the clock of `time_ns` */
};

struct ht_steps {
    struct ht_trace *trace;
    HT_VECTOR(struct ht_traced_process *) processes;
    HT_VECTOR(struct ht_traced_thread *) threads;
    struct ht_origins origins;
    struct ht_python python;

    struct ht_merge merge;
    struct ht_stream_state *states;
    struct ht_map process_keys, texts, names;
    HT_VECTOR(uint32_t) shown_names; /* for each of `names`, itself or its demangled form */
    struct ht_step step;
    HT_VECTOR(struct ht_open_call) dropped;
};

void ht_steps_open(struct ht_steps *steps, struct ht_trace *trace);

/* For a trace that has gained streams since it had `before`. */
void ht_steps_add_streams(struct ht_steps *steps, size_t before);

/* NULL at the end, after which the caller may use ht_trace_conclude. */
const struct ht_step *ht_steps_next(struct ht_steps *steps);

void ht_steps_close(struct ht_steps *steps);

/* The place of an address in a process, as far as its modules are known by now. */
struct ht_origin *ht_steps_origin(struct ht_steps *steps, const struct ht_traced_process *process,
                                  uint64_t address);

#define HT_MADE_ELSEWHERE "another tool made the trace, which may lack calls or arguments"

/*
 * Why calls of this class may be missing from the process so far, as a phrase such as "tracing was
 * stopped"; or NULL if all are there. A NULL class asks about bookkeeping calls.
 */
const char *ht_process_lacks(const struct ht_traced_process *process,
                             const struct ht_event_class *class);

#endif
