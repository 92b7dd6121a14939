/* Prints a trace through <hetrace/reader.h> alone, one JSON object an event; then a summary. */
#include <hetrace/reader.h>
#include <inttypes.h>
#include <stdio.h>

static void print_value(const struct hetrace_reader_event *event, const char *path)
{
    struct hetrace_reader_value value = {.size = sizeof value};
    char inner[256];

    hetrace_reader_field(event, path, &value);
    if (value.type == HETRACE_READER_LIST || value.type == HETRACE_READER_STRUCT) {
        bool is_list = value.type == HETRACE_READER_LIST;

        putchar(is_list ? '[' : '{');
        for (size_t i = 0; i < value.count; i++) {
            const char *name = hetrace_reader_field_name(event, path, i);

            printf(is_list ? "%s" : "%s\"%s\":", i ? "," : "", name);
            if (is_list)
                snprintf(inner, sizeof inner, "%s[%zu]", path, i);
            else
                snprintf(inner, sizeof inner, "%s%s%s", path, path[0] ? "." : "", name);
            print_value(event, inner);
        }
        putchar(is_list ? ']' : '}');
    } else if (value.data) {
        putchar('"');
        for (size_t i = 0; i < value.count; i++)
            printf(value.type == HETRACE_READER_TEXT ? "\\u%04x" : "%02x", value.data[i] & 0xFF);
        putchar('"');
    } else if (value.type == HETRACE_READER_REAL) {
        printf("%.17g", value.real);
    } else if (value.type == HETRACE_READER_ABSENT) {
        fputs("null", stdout);
    } else {
        printf(value.type == HETRACE_READER_SIGNED ? "%" PRId64 : "%" PRIu64, value.integer);
    }
}

/* Further arguments are paths, and each event lists those that it has, with their labels. */
static void print_paths(const struct hetrace_reader_event *event, char **paths)
{
    /* As a program built for an earlier, shorter struct would ask. */
    struct hetrace_reader_value value = {offsetof(struct hetrace_reader_value, data), .count = 7};
    const char *comma = "";

    for (; *paths; paths++) {
        if (hetrace_reader_field(event, *paths, &value) && value.count == 7) {
            printf("%s\"%s\":\"%s\"", comma, *paths, value.label ? value.label : "");
            comma = ",";
        }
    }
}

int main(int argc, char **argv)
{
    static const char *const kinds[] = {"instant", "entry", "exit", "device"};
    struct hetrace_reader *reader = argc > 1 ? hetrace_reader_open(argv[1]) : NULL;
    uint64_t lost = 0;

    if (!reader)
        return 2;
    for (const struct hetrace_reader_event *e; (e = hetrace_reader_next(reader));) {
        const char *released = hetrace_reader_role(e, "releases", 0);

        printf("{\"kind\":\"%s\",\"api\":\"%s\",\"name\":\"%s\",\"host\":\"%s\",\"pid\":%d,"
               "\"tid\":%d,\"rank\":%d,\"depth\":%u,\"time_ns\":%" PRIu64
               ",\"duration_ns\":%" PRIu64 ",\"bytes\":%" PRIu64 ",\"correlation_id\":%" PRIu64
               ",\"failed\":%d,\"releases\":\"%s\",\"fields\":",
               kinds[e->kind], e->api, e->name, e->host, e->pid, e->tid, e->rank, e->depth,
               e->time_ns, e->duration_ns, e->bytes, e->correlation_id, e->failed,
               released ? released : "");
        print_value(e, "");
        fputs(",\"paths\":{", stdout);
        print_paths(e, argv + 2);
        puts("}}");
    }

    bool complete = !hetrace_reader_next(reader) && hetrace_reader_complete(reader, &lost);
    printf("{\"complete\":%d,\"lost\":%" PRIu64 "}\n", complete, lost);
    hetrace_reader_close(reader);
    return 0;
}
