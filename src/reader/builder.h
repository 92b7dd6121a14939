/*
 * Writing a trace from events that are described at run time. It holds no descriptor, and at most
 * some 32 MiB of events. For one thread. After an error it writes nothing more, and
 * ht_builder_finish returns false.
 */
#ifndef HT_READER_BUILDER_H
#define HT_READER_BUILDER_H

#include "reader/classes.h"
#include "session/ring.h"
#include "session/session.h"

struct ht_built_host {
    char *name, *folder;
    uint64_t first_ns;
    uint32_t streams, processes;

    /* For the caller to set, before the host's first event: the time less CLOCK_MONOTONIC. */
    uint64_t boot_ns;
    /* For the caller to set at any time: tracing was off for a while; older events are gone. */
    bool was_stopped, trimmed;
    /* Likewise: losses and warnings for readers to report. It must last until the finish. */
    const struct ht_session_page *page;
};

struct ht_built_process {
    struct ht_built_host *host;
    uint32_t number; /* set it to 0 for a sampler, which is no part of the program */
    int32_t pid, rank;
};

/* A stream. A real thread may have several, as for calls that overlap without nesting. */
struct ht_built_thread {
    struct ht_builder *builder;
    struct ht_built_process *process;
    int32_t tid;
    uint32_t stream;
    uint64_t events, last_ns;

    struct ht_map sites;
    struct ht_packet *packet; /* the open one, or NULL */
    size_t size, capacity;
    uint64_t sequence, discarded;
    bool loss_unwritten;
    struct ht_place place;
};

struct ht_builder {
    struct ht_classes classes;
    uint64_t delayed; /* events that came before their thread's last, and were given its time */

    char *folder;
    struct ht_dict hosts;
    HT_VECTOR(struct ht_built_process *) processes;
    HT_VECTOR(struct ht_built_thread *) threads;
    size_t held;
    bool failed;
};

/* `folder` must exist. */
void ht_builder_open(struct ht_builder *builder, const char *folder);

/* Writes what is left and the metadata, and frees all. Returns false if an error was reported. */
bool ht_builder_finish(struct ht_builder *builder);

/* The host of that name, which is added if it is new. */
struct ht_built_host *ht_builder_host(struct ht_builder *builder, const char *name);

/* Always a new one. `rank` may be HT_NO_RANK, and a change to it holds from the next event on. */
struct ht_built_process *ht_builder_process(struct ht_builder *builder, struct ht_built_host *host,
                                            int32_t pid, int32_t rank);

/* Always a new one. */
struct ht_built_thread *ht_builder_thread(struct ht_builder *builder,
                                          struct ht_built_process *process, int32_t tid);

/* A field's value. A field that is given none is zero or empty, and absent if it has a mark. */
struct ht_value {
    const char *name; /* one that the class lacks is ignored */
    uint64_t integer; /* used if `data` is NULL */
    const void *data; /* text, the items of a sequence, a float or a struct, as stored */
    size_t size;      /* of `data`, in bytes; each item of a sequence of strings has its NUL */
};

#define HT_INTEGER(field, number) ((struct ht_value){field, (uint64_t)(number), NULL, 0})
#define HT_TEXT(field, text) ((struct ht_value){field, 0, text, strlen(text)})

struct ht_built_event {
    const struct ht_event_class *class;
    uint64_t time_ns; /* from the epoch; in order within a thread, in any order among threads */
    const struct ht_value *values;
    size_t value_count;

    /* Of an entry. A "hetrace:module" event, earlier in the process, says where `caller` lies. */
    uint64_t caller; /* the return address, or 0 */
    bool unselected;
    uint16_t site; /* as stored, in place of both, for whoever adds "hetrace:site" events itself */
};

/* Returns the event's number. An entry's is the `correlation_id` of its work, on the same host. */
uint64_t ht_builder_add(struct ht_built_thread *thread, const struct ht_built_event *event);

/* The same, with all the fields as they are stored, in place of `values`. */
uint64_t ht_builder_add_packed(struct ht_built_thread *thread, const struct ht_built_event *event,
                               const void *fields, size_t size);

/* Counts events as lost here. Readers take the thread's open calls to be lost with them. */
void ht_builder_lose(struct ht_built_thread *thread, uint64_t events);

/* Writes out what the thread holds, to save memory when it will have no more for long. */
void ht_builder_flush(struct ht_built_thread *thread);

/* An event's fields as they are stored, for the caller to free. What does not fit is cut. */
uint8_t *ht_values_pack(const struct ht_event_class *class, const struct ht_value *values,
                        size_t count, size_t *size);

#endif
