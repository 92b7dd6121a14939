/* Turning libbabeltrace2's messages into a trace of ours, for the importer and for the sinks. */
#ifndef HT_BABELTRACE_CONVERSION_H
#define HT_BABELTRACE_CONVERSION_H

#include "babeltrace/binding.h"

struct ht_source_host {
    struct ht_session_page page; /* the recorder's, if it is at hand; and our own warnings */
    struct ht_built_host *built;
    uint64_t discarded; /* by LTTng's count */
    uint64_t lost;      /* by the gaps in our numbering, which show the same events */
};

/* One of libbabeltrace2's streams: a processor's for LTTng, else one of ours. */
struct ht_source {
    struct ht_source_host *host;
    bool is_whole; /* it is meant to hold every event, and not just those that a user enabled */

    /* Of one of ours, from the latest packet. */
    bool is_native;
    uint32_t stream, process;
    int32_t pid, tid, rank;
    uint64_t index;
};

/* An event on its way. */
struct ht_arrival {
    struct ht_source *source;
    const struct ht_binding *binding;
    const bt_event *event;
    const bt_field *payload; /* NULL if it has none */
    uint64_t time_ns;
};

struct ht_conversion {
    struct ht_builder builder;
    struct ht_bindings bindings;
    ht_bytes fields; /* of the event in hand */
    struct ht_dict hosts, sources;
    struct ht_dict own_processes, own_streams; /* own.c's */
    struct ht_dict processes, threads;         /* other tracers' */
    struct ht_thapi *thapi;
};

/* `folder` must exist. */
void ht_conversion_open(struct ht_conversion *conversion, const char *folder);

/* Takes the iterator's next messages. */
bt_message_iterator_next_status ht_conversion_consume(struct ht_conversion *conversion,
                                                      bt_message_iterator *iterator);

/* Frees all. Returns false if an error was reported. */
bool ht_conversion_finish(struct ht_conversion *conversion);

/* The host of that name. `folder` is where its page may be, or NULL. */
struct ht_source_host *ht_conversion_host(struct ht_conversion *conversion, const char *name,
                                          const char *folder);

/* Leaves a warning for whoever reads the trace, which is then not complete. */
void ht_source_host_lacks(struct ht_source_host *host, const char *format, ...) HT_PRINTF(2, 3);

/* The thread that an event's contexts name. `fresh` says that its process is new; or is NULL. */
struct ht_built_thread *ht_conversion_thread(struct ht_conversion *conversion,
                                             const struct ht_arrival *arrival, bool *fresh);

/* Events that hetrace recorded, by either transport. */
void ht_own_take(struct ht_conversion *conversion, const struct ht_arrival *arrival);
void ht_own_free(struct ht_conversion *conversion);

/* Events that THAPI recorded. */
void ht_thapi_take(struct ht_conversion *conversion, const struct ht_arrival *arrival);
void ht_thapi_finish(struct ht_conversion *conversion);

/* Takes the calling thread's error, and returns its root cause for the caller to free. */
char *ht_babeltrace_error(void);

#endif
