/* The stack of range names. Ranges too deep to be kept count as part of the last one that was. */
#include "capture/range.h"

#include "capture/peek.h"
#include "capture/table.h"

#define LONGEST_NAME 255

/* Follows each name and its NUL on the stack. */
struct __attribute__((packed)) trailer {
    uint64_t task_range; /* the one that it was pushed in, or 0 */
    uint8_t length;
};

const struct ht_task_range *(*_Atomic ht_range_of_task)(void);

static const struct ht_task_range *task_range(void)
{
    const struct ht_task_range *(*find)(void) = ht_range_of_task;

    return find ? find() : NULL;
}

static const struct trailer *top_of(const struct ht_writer *writer)
{
    return (const struct trailer *)(writer->range_names + writer->range_bytes) - 1;
}

static const char *name_before(const struct trailer *trailer)
{
    return (const char *)trailer - 1 - trailer->length;
}

int ht_range_push(const char *name)
{
    struct ht_writer *writer = ht_writer();
    struct ht_peek text = ht_peek_string(name, -1, LONGEST_NAME);
    const struct ht_task_range *task = task_range();
    struct trailer trailer = {task ? task->id : 0, (uint8_t)text.size};

    if (!writer)
        return 0;
    if (writer->ranges_kept == writer->range_depth &&
        text.size + sizeof trailer < sizeof writer->range_names - writer->range_bytes) {
        uint8_t *end = ht_put((uint8_t *)writer->range_names + writer->range_bytes, text);

        *end = '\0';
        memcpy(end + 1, &trailer, sizeof trailer);
        writer->range_bytes += text.size + 1 + sizeof trailer;
        writer->ranges_kept++;
    }
    return (int)writer->range_depth++;
}

int ht_range_pop(void)
{
    struct ht_writer *writer = ht_writer();

    if (!writer || !writer->range_depth)
        return -1;
    if (writer->ranges_kept == writer->range_depth) {
        writer->range_bytes = (uint32_t)(name_before(top_of(writer)) - writer->range_names);
        writer->ranges_kept--;
    }
    return (int)--writer->range_depth;
}

const char *ht_range_label(const char *name)
{
    char copy[LONGEST_NAME + 1];

    *ht_put((uint8_t *)copy, ht_peek_string(name, -1, LONGEST_NAME)) = '\0';
    return ht_keep_label(copy);
}

/* A task's range is the inner one, unless the top of the stack was pushed inside it. */
const char *ht_range_current(void)
{
    const struct ht_task_range *task = task_range();
    const struct trailer *top = ht_self->ranges_kept ? top_of(ht_self) : NULL;

    if (task && (!top || top->task_range != task->id))
        return task->label;
    return top ? ht_keep_label(name_before(top)) : NULL;
}
