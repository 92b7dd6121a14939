/* The buffers that CUPTI writes its records in, and which of them it still has. */
#include "backends/cuda/cupti.h"
#include "capture/table.h"

#define BUFFER_SIZE ((size_t)1 << 20)

/* In the order in which they were given. */
static struct {
    struct ht_lock lock;
    uint64_t given;
    struct buffer {
        struct buffer *next;
        uint64_t given_before;
        uint8_t records[BUFFER_SIZE];
    } * first;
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

/* The link that leads to the buffer with these records, or else the one at the end. */
static struct buffer **link_to(const uint8_t *records)
{
    struct buffer **link = &lent.first;

    while (*link && (*link)->records != records)
        link = &(*link)->next;
    return link;
}

void ht_cupti_free_buffer(uint8_t *records)
{
    if (!ht_lock(&lent.lock))
        return;

    struct buffer **link = link_to(records), *buffer = *link;
    if (buffer)
        *link = buffer->next;
    ht_unlock(&lent.lock);
    if (buffer)
        ht_unmap(buffer, sizeof *buffer);
}

void ht_cupti_give_buffer(uint8_t **records, size_t *size, size_t *most_records)
{
    struct buffer *buffer = ht_map_memory(sizeof *buffer);

    if (buffer && ht_lock(&lent.lock)) {
        buffer->given_before = lent.given++;
        *link_to(NULL) = buffer;
        ht_unlock(&lent.lock);
    }
    *records = buffer ? buffer->records : NULL;
    *size = buffer ? BUFFER_SIZE : 0;
    *most_records = 0;
}
