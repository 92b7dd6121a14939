/* Measuring and copying what arguments point at. */
#include "capture/peek.h"

#include "capture/readable.h"

/* APIs use small numbers for "none": MPI_STATUS_IGNORE, MPI_UNWEIGHTED. */
static bool is_absent(const void *data)
{
    return (uintptr_t)data < HT_PAGE;
}

bool ht_was_readable_slowly(const void *data, size_t size)
{
    uintptr_t start = (uintptr_t)data, first = start / HT_PAGE;
    uintptr_t last = first + (start % HT_PAGE + size - 1) / HT_PAGE;

    if (is_absent(data))
        return false;
    for (uintptr_t page = first; page <= last; page++) {
        uintptr_t *seen = &ht_self->pages_seen[page % HT_COUNT(ht_self->pages_seen)];

        if (*seen == page)
            continue;
        if (!ht_readable((const void *)HT_MAX(page * HT_PAGE, start), 1))
            return false;
        *seen = page;
    }
    return true;
}

struct ht_peek ht_peek_any_array(const void *data, int64_t count, uint32_t element, uint32_t max)
{
    if (is_absent(data) || count < 0)
        return HT_PEEK_ABSENT;

    bool cut = count > max || (uint64_t)count * element > max;
    size_t wanted = HT_UNLIKELY(cut) ? max - max % element : (size_t)count * element;
    size_t size = ht_readable(data, wanted);
    if (HT_UNLIKELY(size < wanted))
        return (struct ht_peek){data, (uint32_t)(size - size % element), HT_MARK_UNREADABLE};
    return (struct ht_peek){data, (uint32_t)size, cut ? HT_MARK_CUT : HT_MARK_WHOLE};
}

struct ht_peek ht_peek_string(const char *text, int64_t length, uint32_t max)
{
    uint64_t bound = HT_MIN((uint64_t)length, (uint64_t)max + 1);
    uint32_t size = 0;

    if (is_absent(text))
        return HT_PEEK_ABSENT;
    while (size < bound) {
        size_t rest_of_page = HT_PAGE - (uintptr_t)(text + size) % HT_PAGE;

        if (!ht_readable(text + size, 1))
            return (struct ht_peek){text, size, HT_MARK_UNREADABLE};
        for (; rest_of_page && size < bound; rest_of_page--, size++) {
            if (!text[size])
                return (struct ht_peek){text, size, HT_MARK_WHOLE};
        }
    }
    return (struct ht_peek){text, HT_MIN(size, max), size > max ? HT_MARK_CUT : HT_MARK_WHOLE};
}

struct ht_peek ht_peek_list(const void *words, uint32_t step)
{
    const uint32_t most = 512;
    uint64_t word = 0;
    uint32_t count = 0;

    if (is_absent(words))
        return HT_PEEK_ABSENT;
    for (; count < most; count++) {
        if (ht_put_value(&word, (const uint64_t *)words + count, sizeof word) != HT_MARK_WHOLE)
            return (struct ht_peek){words, count * (uint32_t)sizeof word, HT_MARK_UNREADABLE};
        if (!word && count % step == 0)
            return (struct ht_peek){words, (count + 1) * (uint32_t)sizeof word, HT_MARK_WHOLE};
    }
    return (struct ht_peek){words, count * (uint32_t)sizeof word, HT_MARK_CUT};
}

static struct ht_peek peek_nth(const struct ht_peek_strings *strings, uint32_t index, uint32_t max)
{
    const char *text;
    size_t length = 0;

    if (ht_put_value(&text, strings->data + index, sizeof text) != HT_MARK_WHOLE)
        return (struct ht_peek){NULL, 0, HT_MARK_UNREADABLE};
    if (strings->lengths)
        ht_put_value(&length, strings->lengths + index, sizeof length);
    return ht_peek_string(text, length ? (int64_t)length : -1, max);
}

struct ht_peek_strings ht_peek_strings(const void *strings, int64_t count, const void *lengths)
{
    struct ht_peek_strings all = {strings, lengths, 0, 0, HT_MARK_WHOLE};

    if (is_absent(strings))
        all.mark = HT_MARK_ABSENT;
    while (all.mark == HT_MARK_WHOLE && all.count != count) {
        if (all.size >= HT_VALUE_MAX) {
            all.mark = HT_MARK_CUT;
            break;
        }

        struct ht_peek one = peek_nth(&all, all.count, HT_VALUE_MAX - all.size);
        if (one.mark == HT_MARK_ABSENT && count < 0)
            break;
        if (one.mark != HT_MARK_ABSENT)
            all.mark = one.mark;
        if (one.mark != HT_MARK_UNREADABLE || one.size) {
            all.count++;
            all.size += one.size + 1;
        }
    }
    return all;
}

uint8_t *ht_put(uint8_t *to, struct ht_peek peek)
{
    const uint8_t *from = peek.data;
    uint32_t left = peek.size;

    for (; left >= 8; left -= 8, to += 8, from += 8) {
        memcpy(to, from, 8);
        __asm__(""); /* keeps the compiler from making the loop a call to memcpy */
    }
    if (left & 4)
        memcpy(to, from, 4);
    if (left & 2)
        memcpy(to + (left & 4), from + (left & 4), 2);
    if (left & 1)
        to[left - 1] = from[left - 1];
    return to + left;
}

uint32_t ht_put_value(void *to, const void *from, uint32_t size)
{
    if (HT_LIKELY(!is_absent(from) && ht_readable(from, size) == size)) {
        ht_put(to, (struct ht_peek){from, size, HT_MARK_WHOLE});
        return HT_MARK_WHOLE;
    }
    memset(to, 0, size);
    return is_absent(from) ? HT_MARK_ABSENT : HT_MARK_UNREADABLE;
}

uint64_t ht_peek_sum(const void *values, uint64_t count)
{
    struct ht_peek all = ht_peek_array(values, (int64_t)count, sizeof(uint64_t), HT_VALUE_MAX);
    uint64_t sum = 0;

    for (size_t i = 0; i < all.size / sizeof sum; i++)
        sum += ((const uint64_t *)values)[i];
    return sum;
}

/* Takes exactly the room that was measured, even if another thread has changed the strings. */
uint8_t *ht_put_strings(uint8_t *to, const struct ht_peek_strings *strings)
{
    uint8_t *end = to + strings->size;

    for (uint32_t i = 0; i < strings->count; i++) {
        uint32_t room = (uint32_t)(end - to) - (strings->count - i);
        uint8_t *at = to;

        to = ht_put(to, peek_nth(strings, i, room));
        while (i + 1 == strings->count && to < end - 1)
            *to++ = '?';
        for (; at < to; at++)
            *at = *at ? *at : '?';
        *to++ = '\0';
    }
    return end;
}
