/* Reading MPI's events alike for every binary interface, by the standard's names for parameters. */
#ifndef HT_ANALYSIS_MPI_FIELDS_H
#define HT_ANALYSIS_MPI_FIELDS_H

#include "analysis/mpi/job.h"

/* The values of `tag.mpi` in the notes. */
enum ht_mpi_action {
    HT_MPI_ON_NOTHING,
    HT_MPI_ON_WORLD,
    HT_MPI_ON_STATUS_LAYOUT,
    HT_MPI_ON_COMMUNICATOR,
    HT_MPI_ON_DATATYPE,
    HT_MPI_ON_COMPLETED,
    HT_MPI_ON_PROBED,
    HT_MPI_ON_INIT,
    HT_MPI_ON_FINALIZE,
    HT_MPI_ON_ABORT,
    HT_MPI_ON_SESSION,
    HT_MPI_ON_ASSEMBLE, /* a group's members make a communicator, with no collective on another */
    HT_MPI_ON_FREE_COMMUNICATOR,
    HT_MPI_ON_MAKE_TYPE,
    HT_MPI_ON_COMMIT_TYPE,
    HT_MPI_ON_FREE_TYPE,
    HT_MPI_ON_REQUEST, /* from here on they communicate */
    HT_MPI_ON_MESSAGE,
    HT_MPI_ON_PROBE,
    HT_MPI_ON_RECEIVE_PROBED,
    HT_MPI_ON_COLLECTIVE,
    HT_MPI_ON_START,
    HT_MPI_ON_CANCEL,
    HT_MPI_ON_FREE_REQUEST,
    HT_MPI_ON_COMPLETE_ALL,
    HT_MPI_ON_COMPLETE_SOME,
};

/* A sending parameter is followed by its receiving twin. One such as `count` serves as both. */
enum ht_mpi_field {
    HT_MPI_F_BUFFER,
    HT_MPI_F_COUNT = HT_MPI_F_BUFFER + 2,
    HT_MPI_F_COUNTS = HT_MPI_F_COUNT + 2,
    HT_MPI_F_TYPE = HT_MPI_F_COUNTS + 2,
    HT_MPI_F_TYPES = HT_MPI_F_TYPE + 2,
    HT_MPI_F_PEER = HT_MPI_F_TYPES + 2,
    HT_MPI_F_TAG = HT_MPI_F_PEER + 2,
    HT_MPI_F_COMM = HT_MPI_F_TAG + 2,
    HT_MPI_F_ROOT,
    HT_MPI_F_OP,
    HT_MPI_F_REQUESTS,
    HT_MPI_F_STATUSES,
    HT_MPI_F_INDICES,
    HT_MPI_F_FLAG,
    HT_MPI_F_MESSAGE,
    HT_MPI_FIELDS,
};

/* The offsets of the 32-bit words in which a status holds what the standard hides. */
struct ht_mpi_status_layout {
    bool known;
    size_t cancelled, low, high;
    unsigned high_shift; /* how many bits of the size's high word are not the size's */
};

/* What one kind of event has. */
struct ht_mpi_class {
    enum ht_mpi_action action;
    enum ht_mpi_flow flow;
    bool persistent, buffered, synchronous, makes_window, frees_window;
    const struct ht_field *fields[HT_MPI_FIELDS];
    const struct ht_field *source, *tag; /* within a status */
    struct ht_mpi_status_layout layout;  /* not known in the standard ABI */
};

void ht_mpi_class_learn(struct ht_mpi_class *known, const struct ht_event_class *class);

struct ht_mpi_event {
    const struct ht_record *record;
    const struct ht_mpi_class *class;
};

/* One value or many. It is empty if the event lacks the field, or its value was absent. */
struct ht_mpi_values {
    const uint8_t *at;
    size_t count;
    const struct ht_type *type;
};

struct ht_mpi_values ht_mpi_values_in(const struct ht_record *record, const struct ht_field *field);

static inline struct ht_mpi_values ht_mpi_values(struct ht_mpi_event event, unsigned field)
{
    return ht_mpi_values_in(event.record, event.class->fields[field]);
}

/* 0 past the end. */
static inline uint64_t ht_mpi_item(struct ht_mpi_values values, size_t index)
{
    return index < values.count && values.type->kind == HT_TYPE_INTEGER
               ? ht_read_integer(values.at + index * values.type->size, values.type)
               : 0;
}

static inline uint64_t ht_mpi_number(struct ht_mpi_event event, unsigned field)
{
    return ht_mpi_item(ht_mpi_values(event, field), 0);
}

/* The name of a predefined handle or constant, or NULL. */
static inline const char *ht_mpi_label(struct ht_mpi_values values, size_t index)
{
    return index < values.count ? ht_type_label(values.type, ht_mpi_item(values, index)) : NULL;
}

/* A rank or a tag, with the likes of HT_MPI_ANY for those that have a name. */
int32_t ht_mpi_rank_or_tag(struct ht_mpi_event event, unsigned field);

struct ht_mpi_status {
    bool known, cancelled;
    int32_t source, tag;
    int64_t bytes; /* -1 if the layout is not known, and then neither is `cancelled` */
};

/* `announced` is the layout that the process gave, for where the event's type has none. */
struct ht_mpi_status ht_mpi_status_in(struct ht_mpi_event event, size_t index,
                                      const struct ht_mpi_status_layout *announced);

/* The name of the class of a failed call's error code, or NULL. */
const char *ht_mpi_error_class(const struct ht_record *exit);

/* Whether a call that failed has still taken a message, which did not fit. */
bool ht_mpi_truncated(const struct ht_record *exit);

#endif
