/*
 * Reading a trace, to write an analysis of your own. Link with -lhetrace-reader. It reads whatever
 * `hetrace print` reads, in memory that does not grow with the number of events. Errors and
 * warnings go to stderr. A reader is for one thread at a time.
 *
 * Each struct begins with its size, and later releases only add members at the end.
 */
#ifndef HETRACE_READER_H
#define HETRACE_READER_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

struct hetrace_reader;

enum hetrace_reader_kind {
    HETRACE_READER_INSTANT,
    HETRACE_READER_ENTRY,
    HETRACE_READER_EXIT,
    HETRACE_READER_DEVICE
};

/* The library's own. It lasts until the next event is read, and its texts until the reader closes.
 */
struct hetrace_reader_event {
    size_t size;
    enum hetrace_reader_kind kind;
    const char *api;
    const char *name; /* as in the tally: a function's, a kernel's or a range's */
    uint64_t time_ns; /* from the Unix epoch; of device work, when it was noticed */

    const char *host;
    int32_t pid, tid;
    int32_t rank;   /* -1 outside a parallel job */
    uint32_t depth; /* how many of the thread's calls are open around it */

    /* Of device work, and of the call that an exit ends; else 0. */
    uint64_t begin_ns, duration_ns;
    uint64_t bytes;          /* moved or allocated */
    uint64_t correlation_id; /* shared by a call and the device work that it causes; else 0 */
    bool failed;             /* of an exit */
    bool bookkeeping;        /* a call that the mode or filters left out, and the tally does too */

    const struct hetrace_reader_event *entry; /* of an exit, if the trace has it; else NULL */
};

/* Returns NULL if the trace cannot be read. */
struct hetrace_reader *hetrace_reader_open(const char *path);

/* The next event in the order of time, or NULL after the last. */
const struct hetrace_reader_event *hetrace_reader_next(struct hetrace_reader *reader);

/*
 * Whether all has been read, and nothing was lost or damaged. After the last event, `lost_events`
 * gets the number known to be lost. It may be NULL.
 */
bool hetrace_reader_complete(const struct hetrace_reader *reader, uint64_t *lost_events);

/* `reader` may be NULL. */
void hetrace_reader_close(struct hetrace_reader *reader);

enum hetrace_reader_type {
    HETRACE_READER_ABSENT, /* a null pointer, or the output of a failed call */
    HETRACE_READER_SIGNED,
    HETRACE_READER_UNSIGNED,
    HETRACE_READER_REAL,
    HETRACE_READER_TEXT,
    HETRACE_READER_BYTES,
    HETRACE_READER_LIST,
    HETRACE_READER_STRUCT
};

/* The caller sets `size`. What it points at lasts as the event does. */
struct hetrace_reader_value {
    size_t size;
    enum hetrace_reader_type type;
    uint64_t integer; /* cast it to int64_t if it is signed */
    double real;
    const char *label; /* the integer's name in the API, or NULL */
    const char *data;  /* text or bytes, with no NUL after them */
    size_t count;      /* of bytes in `data`, of a list's items, or of a struct's members */
    bool partial;      /* the field was too long, or could not all be read */
};

/*
 * Looks up an argument or a result by a path such as "size", "global_work_size[1]" or
 * "statuses[0].MPI_TAG". Returns false if the event has no such thing.
 */
bool hetrace_reader_field(const struct hetrace_reader_event *event, const char *path,
                          struct hetrace_reader_value *value);

/* The name of a member of the struct at `path`, or of a field if that is ""; NULL past the last. */
const char *hetrace_reader_field_name(const struct hetrace_reader_event *event, const char *path,
                                      size_t index);

/*
 * A value of one of the event's roles, such as "wait" for "class", or a field's name for
 * "releases"; NULL past the last.
 */
const char *hetrace_reader_role(const struct hetrace_reader_event *event, const char *role,
                                size_t index);

/* The caller sets `size`. What is unknown is NULL or 0. The texts last until the reader closes. */
struct hetrace_reader_place {
    size_t size;
    const char *binary, *function, *file;
    int line;
};

/* Where the program made the call. Returns false if the trace does not say. */
bool hetrace_reader_caller(const struct hetrace_reader_event *event,
                           struct hetrace_reader_place *place);

#ifdef __cplusplus
}
#endif

#endif
