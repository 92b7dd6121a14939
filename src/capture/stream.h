/* Writing events: the hot path, inline, and the packets and files behind it. */
#ifndef HT_CAPTURE_STREAM_H
#define HT_CAPTURE_STREAM_H

#include "capture/process.h"
#include "capture/thread.h"
#include "session/clock.h"

#include <string.h>

/* Makes the writer's ring if it has none, and declares the unit's events. */
int ht_stream_open(struct ht_writer *writer, unsigned unit);

/* Finds room for an event, in a new packet if need be. Otherwise counts it as lost. */
bool ht_stream_make_room(struct ht_writer *writer, size_t size, uint64_t ticks);

/* Counts events as lost, for the reason in the writer's `error`. `writer` may be NULL. */
void ht_stream_lose(struct ht_writer *writer, uint64_t events);

/* The stream and index of the event being written. One that is withheld has a number apart. */
uint64_t ht_stream_position(const struct ht_writer *writer);

/* Ends the open packet, if there is one. */
void ht_stream_seal(struct ht_writer *writer);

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
static inline void *ht_reserve(struct ht_writer *writer, uint16_t id, size_t size, uint64_t ticks)
{
    writer->idle = false;
    atomic_signal_fence(memory_order_seq_cst);

    uint64_t now = ticks ? ticks : ht_now();
    uint64_t gap = now - writer->last_ticks;
    if (HT_UNLIKELY(size + HT_EVENT_FAR_SIZE > (size_t)(writer->limit - writer->cursor) ||
                    gap >> 47)) {
        if (!ht_stream_make_room(writer, size + HT_EVENT_FAR_SIZE, now)) {
            writer->idle = true;
            return NULL;
        }
        now = ticks ? ticks : ht_now();
        now = HT_MAX(now, writer->last_ticks);
        gap = now - writer->last_ticks;
    }

    /* One store serves both forms of header: a near event's fields overwrite the upper half. */
    uint64_t far = gap > UINT16_MAX;
    uint64_t header = far | (uint64_t)id << 1 | now << 16;
    uint8_t *fields = writer->cursor + HT_EVENT_NEAR_SIZE * (1 + far);

    /* Whoever wrote this slot out last time still has its lines in another core's cache. */
    ht_prefetch_to_write(fields + 1024);
    memcpy(writer->cursor, &header, sizeof header);
    writer->last_ticks = now;
    writer->cursor = fields + size;
    return fields;
}

static inline void ht_stream_publish(struct ht_writer *writer)
{
    uint64_t size = (uint64_t)(writer->cursor - (uint8_t *)writer->packet);

    /* Release: whoever sees the new fill, in any process, sees the event's bytes. */
    atomic_store_explicit(writer->fill, ++writer->packet_events << 32 | size, memory_order_release);
}

void ht_stream_commit_unusual(struct ht_writer *writer);

static inline void ht_commit(struct ht_writer *writer)
{
    if (HT_UNLIKELY(writer->unusual))
        ht_stream_commit_unusual(writer);
    else
        ht_stream_publish(writer);
    atomic_signal_fence(memory_order_seq_cst);
    writer->idle = true;
}

#endif
