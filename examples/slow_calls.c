/*
 * An analysis of your own: every call that took longer than a limit, and where it was made.
 *
 *   cc slow_calls.c -o slow_calls -lhetrace-reader
 *   ./slow_calls TRACE MILLISECONDS
 */
#include <hetrace/reader.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

static void show(const struct hetrace_reader_event *call)
{
    struct hetrace_reader_value size = {.size = sizeof size};
    struct hetrace_reader_place place = {.size = sizeof place};

    printf("%10.3f ms  %s", (double)call->duration_ns / 1e6, call->name);
    if (hetrace_reader_field(call->entry, "size", &size))
        printf(" of %" PRIu64 " bytes", size.integer);
    if (hetrace_reader_caller(call, &place) && place.file)
        printf(" at %s:%d", place.file, place.line);
    putchar('\n');
}

int main(int argc, char **argv)
{
    if (argc != 3) {
        fputs("usage: slow_calls TRACE MILLISECONDS\n", stderr);
        return 2;
    }

    double limit_ns = strtod(argv[2], NULL) * 1e6;
    struct hetrace_reader *reader = hetrace_reader_open(argv[1]);
    if (!reader)
        return 2;
    for (const struct hetrace_reader_event *event; (event = hetrace_reader_next(reader));) {
        if (event->entry && (double)event->duration_ns >= limit_ns)
            show(event);
    }
    if (!hetrace_reader_complete(reader, NULL))
        puts("There may be more: the trace is incomplete.");
    hetrace_reader_close(reader);
    return 0;
}
