/* The launcher's side of --telemetry and --sample: a process for each, beside the program. */
#ifndef HT_LAUNCH_SAMPLER_H
#define HT_LAUNCH_SAMPLER_H

#include "session/session.h"

#include <sys/types.h>

/* Starts those that were asked for. A failure is a warning in the trace. */
void ht_samplers_start(const struct ht_session *session, pid_t program);

/* Returns within a few seconds, whatever they do. */
void ht_samplers_stop(const struct ht_session *session);

#endif
