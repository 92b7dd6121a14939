/*
 * Samples of a running thread, which the kernel takes by that thread's own CPU time. They come
 * from a timer's interrupt, with no signal and no stop, so no system call is cut short.
 */
#ifndef HT_INSPECT_PROBE_H
#define HT_INSPECT_PROBE_H

#include "inspect/context.h"

/* Zero is a closed one. */
struct ht_probe {
    struct perf_event_mmap_page *page; /* NULL unless it is open */
    int fd;                            /* readable when there is a sample */
    size_t size;
    bool sees_kernel; /* else time in the kernel gives no samples */
};

struct ht_probe_sample {
    struct ht_context context; /* its stack lasts until the next sample of any probe */
    uint64_t monotonic_ns;
    uint32_t cpu;
};

/* Returns 0 or -errno. */
int ht_probe_open(struct ht_probe *probe, pid_t tid, uint64_t period_ns);
void ht_probe_close(struct ht_probe *probe);

/* Takes the oldest sample, if there is one. Tells the subject when it has mapped new code. */
bool ht_probe_next(struct ht_probe *probe, struct ht_subject *subject,
                   struct ht_probe_sample *sample);

/*
 * The same for a thread that is asleep or stopped, from its open `syscall` file in /proc. Returns
 * false if it is neither.
 */
bool ht_context_of_waiting(struct ht_context *context, const struct ht_subject *subject, int fd);

/* Why an error of ht_probe_open came about, as a phrase for the caller to free. */
char *ht_probe_refusal(int error);

#endif
