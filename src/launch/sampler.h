/* The launcher's side of --telemetry: starting the sampler beside the program, and ending it. */
#ifndef HT_LAUNCH_SAMPLER_H
#define HT_LAUNCH_SAMPLER_H

#include "session/session.h"

#include <sys/types.h>

struct ht_sampler {
    pid_t pid; /* 0 if none runs */
    int socket;
};

/* Does nothing unless telemetry was asked for. A failure is a warning in the trace. */
struct ht_sampler ht_sampler_start(const struct ht_session *session, pid_t program);

/* Returns within a second and a half, whatever the sampler does. */
void ht_sampler_stop(const struct ht_sampler *sampler, const struct ht_session *session);

#endif
