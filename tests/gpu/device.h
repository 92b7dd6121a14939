/*
 * A pretend GPU with streams and events. Work is not run: each stream only knows when it will be
 * free, on a clock that starts elsewhere and runs fast. Misuse that a vendor forbids aborts.
 */
#ifndef TESTS_GPU_DEVICE_H
#define TESTS_GPU_DEVICE_H

#include <stdbool.h>
#include <stdint.h>

#define NS_A_BLOCK 100000
#define NS_A_BYTE 10

struct span {
    uint64_t start, end; /* on the host's monotonic clock */
};

struct stream {
    uint64_t free_at;
    bool capturing, destroyed;
    void *context; /* NULL for a default stream */
};

struct event {
    _Atomic bool live;
    bool recorded;
    uint64_t at;
    const struct stream *stream;
    void *context;
};

/* Once this is set, a query of an event never returns. */
extern _Atomic bool device_stuck;

void device_require(bool condition, const char *rule);
uint64_t device_now(void);

/* Handles 0 and 1 are the default stream, and 2 the thread's own. */
struct stream *device_stream(void *handle);
struct stream *device_new_stream(void);

/* Nothing runs on a capturing stream, and the span is then zero. */
struct span device_run(void *stream, uint64_t ns);
void device_wait(uint64_t until);
void device_wait_for_all(void);
void device_capture(void *stream, bool on);

/* Aborts if this thread's call of the driver would break a capture. */
void device_require_relaxed(const char *rule);

/* Exchanges this thread's capture mode; 2 is relaxed in both runtimes. */
void device_exchange_mode(void *mode);

/* NULL when STAND_IN_NO_EVENTS is set. Handles are reused. */
struct event *device_new_event(void);
void device_record(struct event *event, void *stream);
bool device_event_done(const struct event *event);
bool device_elapsed(float *ms, const struct event *from, const struct event *to);

/* Destroys every event, as the end of a context does. */
void device_reset(void);

#endif
