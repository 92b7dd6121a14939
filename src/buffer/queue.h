/* A tool's buffers, and the one thread that hands their records to its callbacks. */
#ifndef HT_BUFFER_QUEUE_H
#define HT_BUFFER_QUEUE_H

#include "util/memory.h"

#include <hetrace/buffer.h>
#include <pthread.h>

/* Records one after another, each behind the size that it takes with its name and arguments. */
struct ht_batch {
    uint8_t *bytes;
    size_t used, capacity;
};

struct ht_buffer {
    /* Fixed once the tools are initialised. */
    hetrace_buffer_t handle;
    struct ht_courier *courier;
    size_t size, watermark;
    bool lossless;
    bool has_retirements; /* so the tool's other buffers are delivered before it */
    hetrace_buffer_callback_t callback;
    void *data;

    /* Under the courier's lock, except that `taken` is its thread's own. */
    struct ht_batch filling, taken;
    bool due;
    uint64_t rounds_begun, rounds_ended, reported;
    _Atomic uint64_t dropped;
};

struct ht_courier {
    pthread_mutex_t lock;
    pthread_cond_t work, progress;
    HT_VECTOR(struct ht_buffer *) buffers;
    bool running, closed;
    bool transient; /* its thread ends when idle, and another starts when needed */
    void (*mute)(bool muted);
};

void ht_courier_open(struct ht_courier *courier, void (*mute)(bool muted));

/* Delivers what is left. Later records are ignored. */
void ht_courier_close(struct ht_courier *courier);

void ht_courier_set_transient(struct ht_courier *courier, bool transient);

/* In a forked child, whose records so far are the parent's. */
void ht_courier_forked(struct ht_courier *courier);

/* Whether the calling thread is one that runs callbacks. */
bool ht_courier_is_current(void);

/* A record to be copied. Its text and arguments go behind it, and its pointers then lead there. */
struct ht_parcel {
    const hetrace_record_t *record;
    const char *text; /* for the pointer that follows the common part; NULL to leave that be */
    size_t length;
};

void ht_buffer_put(struct ht_buffer *buffer, const struct ht_parcel *parcel);
hetrace_status_t ht_buffer_flush(struct ht_buffer *buffer);

#endif
