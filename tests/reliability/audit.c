/* audit TRACE: which of `counted`'s calls a trace has, as JSON. They must be in order. */
#include "ledger.h"

#include <hetrace/reader.h>

static struct {
    long first, next, entries, exits;
} workers[WORKERS];

struct label {
    long worker, index;
};

static struct label label_of(const struct hetrace_reader_event *entry)
{
    struct hetrace_reader_value value = {.size = sizeof value};
    struct label label;
    char *rest;

    if (hetrace_reader_field(entry, "kernel_name", &value)) {
        label.worker = strtol(value.data, &rest, 10);
        label.index = strtol(rest, NULL, 10);
        CHECK(!value.partial && value.data[value.count - 1] == '.');
    } else {
        CHECK(hetrace_reader_field(entry, "arg_value", &value) && value.count == sizeof(long));
        memcpy(&label.worker, value.data, sizeof(long));
        CHECK(hetrace_reader_field(entry, "arg_index", &value));
        label.index = (long)value.integer;
    }
    CHECK(label.worker >= 0 && label.worker < WORKERS);
    return label;
}

static void count_entry(struct label label)
{
    CHECK(label.index >= workers[label.worker].next);
    if (!workers[label.worker].entries++)
        workers[label.worker].first = label.index;
    workers[label.worker].next = label.index + 1;
}

int main(int argc, char **argv)
{
    struct hetrace_reader *reader = argc == 2 ? hetrace_reader_open(argv[1]) : NULL;
    long lone_exits = 0;

    CHECK(reader);
    for (const struct hetrace_reader_event *event; (event = hetrace_reader_next(reader));) {
        if (event->kind == HETRACE_READER_INSTANT || event->bookkeeping)
            continue;
        if (event->kind == HETRACE_READER_ENTRY)
            count_entry(label_of(event));
        else if (event->entry)
            workers[label_of(event->entry).worker].exits++;
        else
            lone_exits++;
    }
    hetrace_reader_close(reader);
    printf("{\"lone_exits\": %ld, \"workers\": [", lone_exits);
    for (int i = 0; i < WORKERS; i++)
        printf("%s[%ld, %ld, %ld, %ld]", i ? ", " : "", workers[i].first, workers[i].next,
               workers[i].entries, workers[i].exits);
    puts("]}");
    return 0;
}
