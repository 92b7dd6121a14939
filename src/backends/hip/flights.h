/* The state of launches whose records have not all come, for flights.c and drain.c. */
#ifndef HT_BACKENDS_HIP_FLIGHTS_H
#define HT_BACKENDS_HIP_FLIGHTS_H

#include "backends/hip/activity.h"
#include "capture/table.h"

/* The branches of a graph run on streams of the runtime's, whose batches may come later. */
#define HT_HIP_STRAGGLER_NS (250 * HT_MILLISECOND)

/* One that flights are on. Those with none are taken for other streams. */
struct ht_hip_stream {
    uintptr_t handle, thread; /* `thread` tells the per-thread streams apart, and is else 0 */
    uint32_t device, flights;
    uint64_t newest_reported; /* an id */
    uint64_t flushed_up_to;   /* what that becomes once a drain's flush is done */
    _Atomic bool running;     /* when the last drain asked */
    struct ht_hip_stream *next;
};

/* A record that came before its launch had returned, as that of a blocking copy does. */
struct ht_hip_early {
    struct ht_hip_record record;
    struct ht_hip_early *next;
};

struct ht_hip_flight {
    struct ht_hip_questions questions;
    const struct ht_call *call;
    struct ht_hip_origin origin;
    struct ht_hip_early *first_early, *last_early;

    /* Set once the launch has returned. Work with an id over `horizon` was launched after it. */
    struct ht_hip_stream *stream;
    uint64_t horizon;
    uint32_t expected, received;
    uint32_t users; /* threads that are writing one of its events */
    uint64_t overtaken_ns;

    struct ht_hip_flight *previous, *next;
};

/* `lock` guards these, and every flight but for what its own launch is filling in. */
extern struct ht_hip_flights {
    struct ht_lock lock;
    struct ht_table by_id;
    struct ht_hip_flight *_Atomic first;
    struct ht_hip_flight *unused;
    struct ht_hip_early *unused_early;
    struct ht_hip_stream *streams;
    uint64_t last_id, swept_ns;
} ht_hip_flights;

/* These need the lock. A flight is overtaken once later work on its stream has been reported. */
static inline bool ht_hip_flight_is_overtaken(const struct ht_hip_flight *flight)
{
    return flight->stream->newest_reported > flight->horizon;
}

static inline bool ht_hip_flight_lacks_records(const struct ht_hip_flight *flight)
{
    return flight->received < (flight->expected == HT_HIP_ANY_NUMBER ? 1 : flight->expected);
}

/* Retires the flights that are over, and counts those that lack records as lost. It locks. */
void ht_hip_flights_sweep(bool (*is_over)(struct ht_hip_flight *flight, uint64_t now),
                          uint64_t now);

#endif
