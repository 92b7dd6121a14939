/* Writing events: the hot path, inline, and the packets and files behind it. */
#ifndef HT_CAPTURE_STREAM_H
#define HT_CAPTURE_STREAM_H

#include "capture/process.h"
#include "capture/thread.h"
#include "session/clock.h"

#include <string.h>

/* Known to be in this library, it takes one instruction less to reach. */
extern struct ht_process ht_process __attribute__((visibility("hidden"))); /* NOLINT */

/* Makes the writer's ring if it has none, and declares the unit's events. */
int ht_stream_open(struct ht_writer *writer, unsigned unit);

/* Counts events as lost, for the reason in the writer's `error`. `writer` may be NULL. */
void ht_stream_lose(struct ht_writer *writer, uint64_t events);

/* The stream and index of the event being written. One that is withheld has a number apart. */
uint64_t ht_stream_position(const struct ht_writer *writer);

/* Ends the open packet, if there is one. */
void ht_stream_seal(struct ht_writer *writer);

/*
 * Makes the writer idle again when the event that it was writing will never be committed, and
 * gives that event's id, or 0 if it had none yet. Returns false if that is not safe: while
 * events are being lost, or go to a tap.
 */
bool ht_stream_take_back(struct ht_writer *writer, uint16_t *id);

/* At exit with no launcher: ends a stream that no thread owns, or copies out one that is owned. */
void ht_stream_finish(struct ht_writer *writer);
void ht_stream_copy_out(struct ht_writer *writer);

static inline uint64_t ht_now(void)
{
    return ht_clock_ticks(ht_process.uses_counter);
}

/*
 * Starts an event of `size` bytes after its header, and returns where they go, or NULL if it is
 * lost. `ticks` is its time; 0 means once room has been made. ht_commit must follow a success.
 */
void *ht_reserve(struct ht_writer *writer, uint16_t id, size_t size, uint64_t ticks);

/*
 * The same for the usual event, which is stamped now, comes soon after the last, and fits. Returns
 * false for any other, having done nothing. The counter is slow to answer, so only branches and the
 * stamp depend on it, and no address.
 */
HT_INLINE bool ht_reserve_usual(struct ht_writer *writer, uint32_t id, size_t size,
                                uint8_t **fields)
{
    if (HT_UNLIKELY(!writer->idle || !ht_process.uses_counter))
        return false;
    writer->idle = false;
    atomic_signal_fence(memory_order_seq_cst);

    uint8_t *at = writer->cursor;
    uint64_t now = ht_counter();
    if (HT_UNLIKELY(size + HT_EVENT_FAR_SIZE > (size_t)(writer->limit - at) ||
                    now - writer->last_ticks > UINT16_MAX)) {
        writer->idle = true;
        return false;
    }

    uint32_t header = 2 * id + ((uint32_t)now << 16);
    memcpy(at, &header, sizeof header);

    /* Whoever wrote this slot out last time still has its lines in another core's cache. */
    ht_prefetch_to_write(at + 1024);
    writer->last_ticks = now;
    *fields = at + HT_EVENT_NEAR_SIZE;
    writer->cursor = *fields + size;
    return true;
}

HT_INLINE void *ht_reserve_now(struct ht_writer *writer, uint16_t id, size_t size)
{
    uint8_t *fields;

    return HT_LIKELY(ht_reserve_usual(writer, id, size, &fields)) ? fields
                                                                  : ht_reserve(writer, id, size, 0);
}

HT_INLINE void ht_stream_publish(struct ht_writer *writer)
{
    uint64_t size = (uint64_t)(writer->cursor - (uint8_t *)writer->packet);

    /* Release: whoever sees the new fill, in any process, sees the event's bytes. */
    atomic_store_explicit(writer->fill, ++writer->packet_events << 32 | size, memory_order_release);
}

void ht_stream_commit_unusual(struct ht_writer *writer);

HT_INLINE void ht_commit(struct ht_writer *writer)
{
    if (HT_UNLIKELY(writer->unusual))
        ht_stream_commit_unusual(writer);
    else
        ht_stream_publish(writer);
    atomic_signal_fence(memory_order_seq_cst);
    writer->idle = true;
}

#endif
