/* Noting how a process ends: what crash.c, crash_actions.c, crash_note.c and crash_entry.S share.
 */
#ifndef HT_CAPTURE_CRASH_H
#define HT_CAPTURE_CRASH_H

#define HT_CRASH_ENTRIES 64

#ifndef __ASSEMBLER__
#include "inspect/registers.h"
#include "schema/ending.h"

#include <signal.h>

/* The handlers that the kernel is given, HT_STUB_SIZE apart. Each stands for one of the program's.
 */
extern const char ht_crash_entries[] __attribute__((visibility("hidden")));

/* An entry calls this, and then jumps to the handler that it returns, unless that is NULL. */
void *ht_crash_signalled(int number, siginfo_t *info, ucontext_t *context, unsigned entry);

/* Takes the caller's registers, as they will be when this returns. The others are left alone. */
void ht_crash_registers(uint64_t values[HT_REGISTER_COUNT]);

/* Returns from a signal handler, for an action that libc has not made. */
void ht_crash_return(void);

/* Puts an entry in front of each fatal signal's action, now and whenever the program sets one. */
void ht_crash_actions_start(void);

/* The program's handler behind an entry that the kernel has just run, or NULL for the default. */
void *ht_crash_action_taken(int number, unsigned entry);

/* Has the signal end the process, as it would have, once its handler returns. */
void ht_crash_action_finish(int number, const siginfo_t *info, ucontext_t *context);

/* Whether this process notes how it ends. It costs no system call. */
bool ht_crash_is_watching(void);

/* Notes that MPI is ending the job, with the caller's stack. It keeps errno. */
void ht_crash_note_abort(void);

/* If it is set, it writes the thread's interpreted frames before each note that has a stack. */
extern void (*ht_crash_add_frames)(void);

struct ht_ending {
    const siginfo_t *info; /* NULL for an exit */
    enum ht_handling handling;
    int status;
    bool is_abort;                 /* in place of an exit */
    struct ht_registers registers; /* if none is known, no stack is kept */
};

/* Writes the events. For one thread at a time, with signals blocked and a stack of some size. */
void ht_crash_note(const struct ht_ending *ending);

#endif
#endif
