/*
 * Reading what the program's pointers point at, without faulting when they are wrong: a call that
 * the runtime would refuse must get its error code. Nothing here calls libc's string functions,
 * which a sanitizer would check against a length that the program may have got wrong.
 */
#ifndef HT_CAPTURE_PEEK_H
#define HT_CAPTURE_PEEK_H

#include "capture/thread.h"

#include <string.h>

/* The most that is kept of one argument, unless its note says less. */
#define HT_VALUE_MAX (UINT32_C(4) << 20)

/* How much of an argument can be read and will be kept. */
struct ht_peek {
    const void *data;
    uint32_t size;
    uint32_t mark;
};

#define HT_PEEK_ABSENT ((struct ht_peek){NULL, 0, HT_MARK_ABSENT})

/* A list of strings, which takes `size` bytes with a NUL after each. */
struct ht_peek_strings {
    const char *const *data;
    const size_t *lengths;
    uint32_t count, size, mark;
};

/* How many bytes at `data`, up to `size`, can be read. */
size_t ht_readable_slowly(const void *data, size_t size);

static inline bool ht_on_stack(const void *data, size_t size)
{
    const struct ht_writer *writer = ht_self;
    uintptr_t offset = (uintptr_t)data - writer->stack_low;

    return offset < writer->stack_size && size <= writer->stack_size - offset;
}

static inline size_t ht_readable(const void *data, size_t size)
{
    return HT_LIKELY(ht_on_stack(data, size)) ? size : ht_readable_slowly(data, size);
}

bool ht_was_readable_slowly(const void *data, size_t size);

/*
 * Whether `size` bytes, at least one, are readable or were when this thread last asked. It is for
 * hooks that must look before each poll or launch, where asking the kernel would cost many calls'
 * time, and at memory that the runtime is about to read as well.
 */
static inline bool ht_was_readable(const void *data, size_t size)
{
    return ht_on_stack(data, size) || ht_was_readable_slowly(data, size);
}

struct ht_peek ht_peek_any_array(const void *data, int64_t count, uint32_t element, uint32_t max);

/* A negative count gives an absent value. */
static inline struct ht_peek ht_peek_array(const void *data, int64_t count, uint32_t element,
                                           uint32_t max)
{
    if (HT_LIKELY((uint64_t)count <= max / element && ht_on_stack(data, (size_t)count * element)))
        return (struct ht_peek){data, (uint32_t)count * element, HT_MARK_WHOLE};
    return ht_peek_any_array(data, count, element, max);
}

/* Up to the NUL, but no more than `length` bytes; -1 for no such bound. */
struct ht_peek ht_peek_string(const char *text, int64_t length, uint32_t max);

/* Words in steps of `step`, up to and with a zero at the start of a step. */
struct ht_peek ht_peek_list(const void *words, uint32_t step);

/* A `count` of -1 runs to a null pointer. A length that is 0 or not given runs to a NUL. */
struct ht_peek_strings ht_peek_strings(const void *strings, int64_t count, const void *lengths);

/* Copies one value, or zeroes `to`. Returns its mark. */
uint32_t ht_put_value(void *to, const void *from, uint32_t size);

/* A copy of what a pointer points at, or zeros if that cannot be read. */
#define HT_PEEKED(pointer)                                                                         \
    ({                                                                                             \
        __typeof__((void)0, *(pointer)) peeked;                                                    \
                                                                                                   \
        ht_put_value(&peeked, pointer, sizeof peeked);                                             \
        peeked;                                                                                    \
    })

/* 0 if it cannot be read. */
static inline int32_t ht_peek_int32(const void *from)
{
    int32_t value;

    ht_put_value(&value, from, sizeof value);
    return value;
}

/* The sum of as many of the 64-bit values as can be read. */
uint64_t ht_peek_sum(const void *values, uint64_t count);

/* Each returns the end of what it wrote. */
uint8_t *ht_put(uint8_t *to, struct ht_peek peek);
uint8_t *ht_put_strings(uint8_t *to, const struct ht_peek_strings *strings);

#endif
