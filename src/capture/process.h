/* The traced process as a whole: joining a session, forking and exiting. */
#ifndef HT_CAPTURE_PROCESS_H
#define HT_CAPTURE_PROCESS_H

#include "session/config.h"
#include "session/session.h"

struct ht_process {
    const _Atomic uint32_t *tracing; /* the session's switch; never NULL */
    bool uses_counter;
    bool storing; /* false if events go to taps alone */
    /* NULL unless a back end has something to say first of each entry. It keeps errno. */
    void (*before_entry)(void);
    _Atomic int32_t rank;
    struct ht_session session; /* its page is NULL in a process that is not traced */
    struct ht_config config;
};

extern struct ht_process ht_process;

/*
 * A drop-in that is built on this library defines this, to make a trace of its own. It gives what
 * HETRACE_SESSION would, or "" for none. Signals are blocked.
 */
const char *ht_drop_in_session(void) __attribute__((weak, visibility("hidden")));

/* Whatever comes first calls this: our constructor, or an API call from an earlier one. */
void ht_process_start(void);

/* Starts afresh if this is a forked child that has not yet noticed. Signals must be blocked. */
void ht_process_notice_fork(void);

/* Has the back ends report what device work has finished. */
void ht_process_drain(void);

/*
 * Has them do so at exit too. A back end calls this once its runtime is fully started, so that the
 * handler runs before the runtime's own, after which the runtime is not asked again.
 */
void ht_process_drain_at_exit(void);

/* Whether this is that last drain. */
bool ht_process_is_exiting(void);

/* Whether any of these APIs, one bit each, is traced here. */
bool ht_process_traces(uint64_t apis);
bool ht_process_traces_unit(unsigned unit);

/* Whether it is known by now that none of them ever will be. Starts nothing. */
bool ht_process_leaves_out(uint64_t apis);

/* Switches recording off and on for this process, until `ctl` does. Bookkeeping goes on. */
void ht_process_pause(bool paused);

/* This process's number in the session. `first` is set for the one caller that drew it. */
uint32_t ht_process_number(bool *first);

/* MPI knows the rank better than the environment does. */
void ht_process_set_rank(int rank);

/* Leaves a warning in the trace, once. With no launcher to show it, it goes to stderr too. */
void ht_warn(const char *format, ...) HT_PRINTF(1, 2);

#endif
