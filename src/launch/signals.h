/*
 * The launcher takes its signals by hand, so that it stops and dies only as the program does. For
 * its main thread.
 */
#ifndef HT_LAUNCH_SIGNALS_H
#define HT_LAUNCH_SIGNALS_H

#include "session/session.h"

#include <signal.h>

/* Holds back the signals that would end or stop us, from before the trace is made. */
void ht_signals_hold(void);

/* Lets the terminal's keys act on us again, once nothing is left to clean up but files. */
void ht_signals_release(void);

/* In a forked child: puts back the mask and the actions that the launcher inherited. */
void ht_signals_reset(void);

/* Waits for one of the held signals. Returns false if none came in time. */
bool ht_signals_take(siginfo_t *info, uint64_t timeout_ns);

/* Has a signal act on this process as it does by default. After a stop, this returns. */
void ht_signal_self(int number);

/* Notes that the program died of a signal, so that ht_signals_exit_status does so too. */
void ht_signals_note_death(int number);

/* For `main` to return. Where `status` stands for the program's death, it dies the same way. */
int ht_signals_exit_status(int status);

#endif
