/* The stack of range names. Ranges too deep to be kept count as part of the last one that was. */
#include "capture/range.h"

#include "capture/peek.h"
#include "capture/table.h"

#define LONGEST_NAME 255

static char *innermost(struct ht_writer *writer)
{
    char *before = memrchr(writer->range_names, '\0', writer->range_bytes - 1);

    return before ? before + 1 : writer->range_names;
}

int ht_range_push(const char *name)
{
    struct ht_writer *writer = ht_writer();
    struct ht_peek text = ht_peek_string(name, -1, LONGEST_NAME);

    if (!writer)
        return 0;
    if (writer->ranges_kept == writer->range_depth &&
        text.size < sizeof writer->range_names - writer->range_bytes) {
        *ht_put((uint8_t *)writer->range_names + writer->range_bytes, text) = '\0';
        writer->range_bytes += text.size + 1;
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
        writer->range_bytes = (uint32_t)(innermost(writer) - writer->range_names);
        writer->ranges_kept--;
    }
    return (int)--writer->range_depth;
}

const char *ht_range_current(void)
{
    return ht_self->ranges_kept ? ht_keep_label(innermost(ht_self)) : NULL;
}
