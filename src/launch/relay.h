/* Passing signals on to the program, and following its stops. For the launcher's main thread. */
#ifndef HT_LAUNCH_RELAY_H
#define HT_LAUNCH_RELAY_H

#include "session/session.h"

#include <signal.h>

struct ht_relay {
    const struct ht_session *session;
    pid_t program; /* the caller sets it, once the program has started */
    pid_t witness;
    int socket;             /* to the witness */
    pid_t waker;            /* of the latest stop */
    bool owes_terminal;     /* the program's own group gets the terminal when ours next has it */
    bool may_take_terminal; /* it has yet to make a group, and no pipeline shares ours */
    sigset_t taken;         /* what the launcher has been sent */
};

/* Call it before the program starts. */
void ht_relay_open(struct ht_relay *relay, const struct ht_session *session);

/* Keeps it in mind, and in the process log, that the launcher has taken a signal. */
void ht_relay_note(struct ht_relay *relay, const siginfo_t *info);

/* Notes a signal, and gives it to the program, unless that has had it already. */
void ht_relay_signal(struct ht_relay *relay, const siginfo_t *info);

/* Call it now and then: a program that has made a group of its own needs the terminal. */
void ht_relay_follow_group(struct ht_relay *relay);

/* Stops the launcher as the program has stopped, and returns once either is continued. */
void ht_relay_stop(struct ht_relay *relay, int number);

void ht_relay_close(struct ht_relay *relay);

#endif
