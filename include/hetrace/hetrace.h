/*
 * Marking and pausing a trace from the program. Link with -lhetrace-ctl, in which these do nothing;
 * under hetrace they are the tracer's, and dlsym finds them even with nothing linked. Any thread
 * may call them.
 */
#ifndef HETRACE_HETRACE_H
#define HETRACE_HETRACE_H

#ifdef __cplusplus
extern "C" {
#endif

/* Resume and pause recording for this process, samples included. They do not nest. */
void hetrace_start(void);
void hetrace_stop(void);

/* Open and close a range on this thread. Ranges nest. The name is copied. */
void hetrace_range_push(const char *name);
void hetrace_range_pop(void);

void hetrace_mark(const char *name);

#ifdef __cplusplus
}
#endif

#endif
