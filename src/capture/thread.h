/*
 * What a thread writes its events through. A writer is one stream: when its thread ends it goes to
 * the next thread that starts, and it is never freed. Only its owner touches it, except where a
 * member says otherwise. It lives in pages that the kernel zeroes in a forked child.
 */
#ifndef HT_CAPTURE_THREAD_H
#define HT_CAPTURE_THREAD_H

#include "session/ring.h"

#define HT_SITES 1024U

struct ht_call_frame;
struct ht_pushed_range;
struct ht_route;

/* One place in the program that calls one function. Any thread may set `route` to NULL. */
struct ht_site {
    uintptr_t caller;
    const struct ht_route *_Atomic route;
    void *real;
    uint32_t ticket[2]; /* with tracing off, and on; see capture/call.h */
};

struct ht_writer {
    _Alignas(32) struct ht_site sites[HT_SITES];

    /* False while an event is half written, when a signal handler must use `nested` instead. Signal
     * fences order it. */
    bool idle;
    union {
        struct {
            bool oversized; /* the open packet is too big for a slot, and lies outside the ring */
            bool tapped;
        };
        uint16_t unusual; /* either */
    };
    uint8_t last_frame; /* in `frames` */
    bool refused;       /* the last try to open a packet failed */
    uint8_t *cursor, *limit;
    struct ht_packet *packet; /* the open one, or NULL */
    _Atomic uint64_t *fill;
    uint64_t packet_events;
    uint64_t last_ticks;
    uintptr_t stack_low, stack_size; /* the part of the thread's stack known to be readable */

    struct ht_ring *ring;
    uint64_t allocated; /* bytes of the ring's file */
    struct ht_place place;
    uint64_t granted;     /* bytes of --max-size that the open packet holds */
    uint64_t first_event; /* of the open packet, or of the next */
    uint64_t discarded;
    uint64_t retry_ns; /* after a failure, when to try the file system again */
    int error;
    uint64_t units; /* a bit for each unit that is known to be declared in the metadata */
    uint32_t stream, process;
    int32_t tid;
    bool in_spool;
    _Atomic bool flushing; /* taken by the owner, and by the thread that exits the process */

    uintptr_t pages_seen[64]; /* by ht_was_readable */
    void *kept_blocks[2];     /* that MPI's calls may borrow */

    /* For taps. */
    bool muted;
    bool withheld; /* the event being written is for tools alone */
    uint64_t withheld_count;
    uint64_t kept_ticks;     /* `last_ticks`, were it not for events that were taken back */
    struct ht_packet *aside; /* holds one event that is not stored */
    size_t aside_size;

    _Atomic bool owned;
    struct ht_writer *next; /* in the list of all writers */
    struct ht_writer *nested;

    /* See capture/range.h. Those that are only counted are the innermost. */
    struct ht_pushed_range *ranges;
    uint32_t range_count, ranges_counted;

    /* The thread's open calls, oldest first, in a circle: past its size the oldest are dropped. */
    struct ht_call_frame *frames[UINT8_MAX + 1];

    bool backdating;
    uint64_t backdated_ticks;
    uint32_t span_depth;
    uint8_t span_fates[1024];      /* what became of each open span's entry */
    _Atomic uintptr_t modules[16]; /* those already described in this stream */
};

/* Never NULL: a thread with no writer yet has one that is never idle. */
extern __thread struct ht_writer *ht_self __attribute__((tls_model("initial-exec")));

/* An idle writer for this thread, or NULL if none can be had. */
struct ht_writer *ht_writer_find(void);

static inline struct ht_writer *ht_writer(void)
{
    return HT_LIKELY(ht_self->idle) ? ht_self : ht_writer_find();
}

struct ht_writer *ht_writers(void);

/* Makes each of its sites look its function up again. Any thread may call it. */
void ht_writer_forget_sites(struct ht_writer *writer);

void ht_threads_start(void);

/* In a forked child: drops the calling thread's writer, and the list of all. */
void ht_thread_forget(void);
void ht_threads_forked(void);

/* At exit with no launcher: writes out every ring. Returns whether this process lost events. */
bool ht_threads_finish(void);

#endif
