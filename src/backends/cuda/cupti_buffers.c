/* The buffers that CUPTI writes its records in, and reading them. */
#include "backends/cuda/cupti_parts.h"
#include "capture/table.h"

#define BUFFER_SIZE ((size_t)1 << 20)

/* No record of a kind that we report is smaller. */
#define SMALLEST_RECORD 32

/* CUPTI clears each buffer on a launching thread, where fresh pages would cost their faults too. */
#define MAX_SPARE 8

/* Reached only while the worker is stuck. Further records are then thrown away. */
#define MAX_UNREAD 256

struct buffer {
    struct buffer *next;
    uint64_t given_before, given_ns;
    bool is_scrap; /* never read; so whoever gets it back may free it */
    bool returned;
    size_t used;
    uint64_t reported[BUFFER_SIZE / SMALLEST_RECORD / 64]; /* by the record's offset */
    uint8_t records[BUFFER_SIZE];
};

static struct {
    struct ht_lock lock;
    uint64_t given;
    struct buffer *first; /* in the order in which they were given */
    struct buffer *spare;
    size_t spares, unread;
} lent;

struct ht_cupti_buffers ht_cupti_buffers(void)
{
    struct ht_cupti_buffers counts = {UINT64_MAX, 0};

    if (ht_lock(&lent.lock)) {
        counts = (struct ht_cupti_buffers){lent.given,
                                           lent.first ? lent.first->given_before : lent.given};
        ht_unlock(&lent.lock);
    }
    return counts;
}

bool ht_cupti_holds_buffers(void)
{
    struct ht_cupti_buffers buffers = ht_cupti_buffers();

    return buffers.back != buffers.given;
}

/* The link that leads to the buffer with these records, or else the one at the end. */
static struct buffer **link_to(const uint8_t *records)
{
    struct buffer **link = &lent.first;

    while (*link && (*link)->records != records)
        link = &(*link)->next;
    return link;
}

/* A spare is all zeros, so that no old record is found in it when it is next withheld. */
static void recycle(struct buffer *buffer)
{
    memset(buffer->reported, 0, sizeof buffer->reported);
    memset(buffer->records, 0, buffer->used);
    ht_lock(&lent.lock);
    *link_to(buffer->records) = buffer->next;
    lent.unread -= !buffer->is_scrap;

    bool kept = lent.spares < MAX_SPARE;
    if (kept) {
        buffer->next = lent.spare;
        lent.spare = buffer;
        lent.spares++;
    }
    ht_unlock(&lent.lock);
    if (!kept)
        ht_unmap(buffer, sizeof *buffer);
}

void ht_cupti_give_buffer(uint8_t **records, size_t *size, size_t *most_records)
{
    *records = NULL;
    *size = *most_records = 0;
    if (!ht_lock(&lent.lock))
        return;

    struct buffer *buffer = lent.spare ? lent.spare : ht_map_memory(sizeof *buffer);
    if (lent.spare) {
        lent.spare = buffer->next;
        lent.spares--;
    }
    if (buffer) {
        buffer->next = NULL;
        buffer->given_before = lent.given++;
        buffer->given_ns = ht_monotonic_ns();
        buffer->is_scrap = lent.unread >= MAX_UNREAD;
        buffer->returned = false;
        *link_to(NULL) = buffer;
        *records = buffer->records;
        *size = BUFFER_SIZE;
    }
    ht_unlock(&lent.lock);
}

bool ht_cupti_buffer_returned(const uint8_t *records, size_t used)
{
    if (!ht_lock(&lent.lock))
        return true;

    struct buffer *buffer = *link_to(records);
    bool is_news = buffer && !buffer->returned, is_scrap = is_news && buffer->is_scrap;
    if (is_news) {
        buffer->returned = true;
        buffer->used = HT_MIN(used, BUFFER_SIZE);
        lent.unread += !is_scrap;
    }
    ht_unlock(&lent.lock);
    if (is_scrap) {
        recycle(buffer);
        ht_device_lost();
        ht_warn("CUPTI's records come faster than they can be read; some device work is not timed");
    } else if (is_news) {
        ht_cupti_worker_wake();
    }
    return buffer;
}

/* The first buffer that was given after `given_before` others, and that is back or is not. */
static struct buffer *next_to_read(uint64_t given_before, bool returned)
{
    if (!ht_lock(&lent.lock))
        return NULL;

    struct buffer *buffer = lent.first;
    while (buffer && (buffer->given_before < given_before || buffer->is_scrap ||
                      buffer->returned != returned))
        buffer = buffer->next;
    ht_unlock(&lent.lock);
    return buffer;
}

/* `records` are the buffer's own once it is back, and before that a copy. */
static size_t read_records(struct buffer *buffer, uint8_t *records, size_t size)
{
    bool delivered = records == buffer->records;
    size_t count = 0, least = 0;
    void *record = NULL;

    while (size && ht_cupti_is_recording()) {
        int result = ht_cupti.ActivityGetNextRecord(records, size, &record);
        size_t offset = (uintptr_t)record - (uintptr_t)records, slot = offset / SMALLEST_RECORD;

        if (result != CUPTI_SUCCESS || offset < least || offset >= size) {
            if (delivered && result != CUPTI_ERROR_MAX_LIMIT_REACHED) {
                ht_device_lost();
                ht_warn("CUPTI cannot read a buffer of its own: %.60s (%d); some device work is "
                        "not timed",
                        ht_cupti_error_name(result), result);
            }
            break;
        }
        least = offset + 1;
        if (!(buffer->reported[slot / 64] >> slot % 64 & 1) &&
            ht_cupti_on_record(record, delivered)) {
            buffer->reported[slot / 64] |= (uint64_t)!delivered << slot % 64;
            count++;
        }
    }
    return count;
}

size_t ht_cupti_read_returned(void)
{
    size_t count = 0;

    for (struct buffer *buffer; (buffer = next_to_read(0, true)); recycle(buffer))
        count += read_records(buffer, buffer->records, buffer->used);
    return count;
}

/* From a copy, since CUPTI goes on writing in the buffer. */
size_t ht_cupti_read_withheld(uint64_t age_ns)
{
    static uint8_t *copy;
    uint64_t now = ht_monotonic_ns();
    size_t count = 0;

    for (struct buffer *buffer = next_to_read(0, false); buffer && buffer->given_ns + age_ns <= now;
         buffer = next_to_read(buffer->given_before + 1, false)) {
        bool has_records = buffer->records[0]; /* the first one's kind */

        copy = copy ? copy : ht_map_memory(BUFFER_SIZE);
        if (copy && has_records)
            count += read_records(buffer, memcpy(copy, buffer->records, BUFFER_SIZE), BUFFER_SIZE);
    }
    return count;
}
