/* Hosts, streams and losses; and the events of tracers that we know nothing about. */
#include "babeltrace/conversion.h"

#include "session/process_log.h"
#include "session/text.h"
#include "util/regular_file.h"
#include "util/table.h"

#include <stdio.h>

void ht_conversion_open(struct ht_conversion *conversion, const char *folder)
{
    *conversion = (struct ht_conversion){0};
    ht_builder_open(&conversion->builder, folder);
}

char *ht_babeltrace_error(void)
{
    const bt_error *error = bt_current_thread_take_error();
    char *cause =
        ht_format("%s", error ? bt_error_cause_get_message(bt_error_borrow_cause_by_index(error, 0))
                              : "libbabeltrace2 gives no reason");

    if (error)
        bt_error_release(error);
    return cause;
}

void ht_source_host_lacks(struct ht_source_host *host, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);

    char *text = ht_format_list(format, arguments);
    va_end(arguments);
    ht_session_warn(&host->page, text);
    host->page.truncated = 1;
    free(text);
}

static uint64_t unrefined_ns(const struct ht_session_page *page, uint64_t ticks)
{
    return page->origin.realtime_ns + (uint64_t)((unsigned __int128)(ticks - page->origin.ticks) *
                                                 HT_SECOND / page->frequency);
}

/* The log says how long the program ran, and how it ended. */
static void adopt_process_log(const struct ht_source_host *host, const char *folder)
{
    struct ht_process_entry entries[256];
    char path[PATH_MAX];
    int fd = ht_open_regular(ht_process_log_path(path, folder));
    long size;

    ht_process_log_path(path, host->built->folder);
    for (uint64_t at = 0; fd >= 0 && (size = ht_read_at(fd, entries, sizeof entries, at)) > 0;
         at += sizeof entries) {
        for (size_t i = 0; i < (size_t)size / sizeof *entries; i++)
            entries[i].ticks = entries[i].ticks ? unrefined_ns(&host->page, entries[i].ticks) : 0;

        /* The page counts the entries, so the reader reports any that could not be written. */
        ht_write_file(path, entries, (size_t)size, at);
    }
    if (fd >= 0)
        ht_close(fd);
}

/* Times arrive on the unrefined clock, so the reader is given what it needs to refine them. */
static void adopt_page(struct ht_source_host *host, const char *folder)
{
    struct ht_session_page *page = &host->page;

    if (!ht_session_read(folder, page) || !page->frequency) {
        memset(page, 0, sizeof *page);
        return;
    }
    host->built->first_ns = page->origin.realtime_ns;
    host->built->boot_ns = page->origin.realtime_ns - page->origin.monotonic_ns;
    if (page->end.ticks)
        page->end.ticks = unrefined_ns(page, page->end.ticks);
    adopt_process_log(host, folder);
}

struct ht_source_host *ht_conversion_host(struct ht_conversion *conversion, const char *name,
                                          const char *folder)
{
    /* Two of our hosts' folders may have one name inside, and our names for hosts are simpler. */
    const char *key = folder ? ht_base_name(folder) : name;
    struct ht_source_host **slot = ht_dict_add(&conversion->hosts, key, strlen(key), sizeof *slot);

    if (!*slot) {
        if (!(*slot = aligned_alloc(_Alignof(struct ht_source_host), sizeof **slot)))
            abort();
        memset(*slot, 0, sizeof **slot);
        (*slot)->built = ht_builder_host(&conversion->builder, key);
        (*slot)->built->page = &(*slot)->page;
        if (folder)
            adopt_page(*slot, folder);
    }
    return *slot;
}

static const char *setting(const bt_trace *trace, const char *name)
{
    const bt_value *value = bt_trace_borrow_environment_entry_value_by_name_const(trace, name);

    return value && bt_value_is_string(value) ? bt_value_string_get(value) : "";
}

/* A stream is named for its file, which leads to the folder of its host if we recorded it. */
static void open_source(struct ht_conversion *conversion, struct ht_source *source,
                        const bt_stream *stream)
{
    const bt_trace *trace = bt_stream_borrow_trace_const(stream);
    const char *file = bt_stream_get_name(stream);
    char folder[PATH_MAX] = "", path[PATH_MAX];

    source->is_native = strcmp(setting(trace, "tracer_name"), "hetrace") == 0;
    source->stream = (uint32_t)bt_stream_get_id(stream);
    if (!file || !realpath(file, folder))
        folder[0] = '\0';

    char *end = source->is_native ? strrchr(folder, '/') : strstr(folder, "/" HT_LTTNG_FOLDER "/");
    if (end)
        *end = '\0';

    bool at_home = end && ht_exists(ht_path(path, "%s/" HT_SESSION_FILE, folder));
    source->is_whole = source->is_native || at_home;
    source->host =
        ht_conversion_host(conversion, setting(trace, "hostname"), at_home ? folder : NULL);
}

static struct ht_source *source_of(struct ht_conversion *conversion, const bt_stream *stream)
{
    struct ht_source *source =
        ht_dict_add(&conversion->sources, &stream, sizeof(void *), sizeof *source);

    if (!source->host)
        open_source(conversion, source, stream);
    return source;
}

static const bt_field *context_of(const struct ht_arrival *arrival, const char *name)
{
    const bt_field *context = bt_event_borrow_common_context_field_const(arrival->event);
    const bt_field *field = ht_member(context, name);

    return field ? field : ht_member(context, name + 1);
}

struct ht_built_thread *ht_conversion_thread(struct ht_conversion *conversion,
                                             const struct ht_arrival *arrival, bool *fresh)
{
    struct ht_source_host *host = arrival->source->host;
    const bt_field *tid = context_of(arrival, "vtid");
    uint64_t key[] = {(uintptr_t)host, ht_field_number(context_of(arrival, "vpid")),
                      ht_field_number(tid)};
    struct ht_built_thread **thread =
        ht_dict_add(&conversion->threads, key, sizeof key, sizeof(void *));

    if (fresh)
        *fresh = false;
    if (*thread)
        return *thread;

    struct ht_built_process **process =
        ht_dict_add(&conversion->processes, key, 2 * sizeof *key, sizeof(void *));
    if (fresh)
        *fresh = !*process;
    if (!*process)
        *process =
            ht_builder_process(&conversion->builder, host->built, (int32_t)key[1], HT_NO_RANK);
    if (!tid && arrival->binding->dialect != HT_DIALECT_OWN)
        ht_session_warn(&host->page, "the trace does not say which thread made each call, so all "
                                     "count as one; use lttng add-context -u -t vpid -t vtid");
    return *thread = ht_builder_thread(&conversion->builder, *process, (int32_t)key[2]);
}

static void take_event(struct ht_conversion *conversion, const bt_message *message)
{
    const bt_event *event = bt_message_event_borrow_event_const(message);
    struct ht_arrival arrival = {source_of(conversion, bt_event_borrow_stream_const(event)),
                                 ht_binding_for(&conversion->bindings, &conversion->builder.classes,
                                                bt_event_borrow_class_const(event)),
                                 event, bt_event_borrow_payload_field_const(event), 0};
    int64_t ns = 0;

    if (bt_message_event_borrow_stream_class_default_clock_class_const(message) &&
        bt_clock_snapshot_get_ns_from_origin(
            bt_message_event_borrow_default_clock_snapshot_const(message), &ns))
        bt_current_thread_clear_error();
    arrival.time_ns = (uint64_t)HT_MAX(ns, 0);
    if (!arrival.binding->class) {
        arrival.source->host->discarded++;
    } else if (arrival.binding->dialect == HT_DIALECT_OWN) {
        ht_own_take(conversion, &arrival);
    } else if (arrival.binding->dialect == HT_DIALECT_THAPI) {
        ht_thapi_take(conversion, &arrival);
    } else {
        ht_binding_store(arrival.binding, arrival.payload, &conversion->fields);
        ht_builder_add_packed(
            ht_conversion_thread(conversion, &arrival, NULL),
            &(struct ht_built_event){arrival.binding->class, .time_ns = arrival.time_ns},
            conversion->fields.items, conversion->fields.count);
    }
}

static void begin_packet(struct ht_conversion *conversion, const bt_packet *packet)
{
    struct ht_source *source = source_of(conversion, bt_packet_borrow_stream_const(packet));
    const bt_field *context = bt_packet_borrow_context_field_const(packet);

    if (!source->is_native)
        return;
    source->index = ht_field_number(ht_member(context, "first_event"));
    source->process = (uint32_t)ht_field_number(ht_member(context, "process"));
    source->pid = (int32_t)ht_field_number(ht_member(context, "pid"));
    source->tid = (int32_t)ht_field_number(ht_member(context, "tid"));
    source->rank = (int32_t)ht_field_number(ht_member(context, "rank"));
}

static void take(struct ht_conversion *conversion, const bt_message *message)
{
    bt_message_type type = bt_message_get_type(message);
    const bt_stream *stream;
    uint64_t count = 0;

    if (type == BT_MESSAGE_TYPE_EVENT) {
        take_event(conversion, message);
    } else if (type == BT_MESSAGE_TYPE_PACKET_BEGINNING) {
        begin_packet(conversion, bt_message_packet_beginning_borrow_packet_const(message));
    } else if (type == BT_MESSAGE_TYPE_STREAM_END) {
        stream = bt_message_stream_end_borrow_stream_const(message);
        ht_dict_remove(&conversion->sources, &stream, sizeof(void *));
    } else if (type == BT_MESSAGE_TYPE_DISCARDED_EVENTS) {
        stream = bt_message_discarded_events_borrow_stream_const(message);
        if (bt_message_discarded_events_get_count(message, &count))
            source_of(conversion, stream)->host->discarded += count;
        else
            ht_source_host_lacks(source_of(conversion, stream)->host,
                                 "an unknown number of events were discarded while recording");
    } else if (type == BT_MESSAGE_TYPE_DISCARDED_PACKETS) {
        stream = bt_message_discarded_packets_borrow_stream_const(message);
        ht_source_host_lacks(source_of(conversion, stream)->host,
                             "whole packets of events were overwritten or are missing");
    }
}

bt_message_iterator_next_status ht_conversion_consume(struct ht_conversion *conversion,
                                                      bt_message_iterator *iterator)
{
    bt_message_array_const messages;
    uint64_t count;
    bt_message_iterator_next_status status = bt_message_iterator_next(iterator, &messages, &count);

    for (uint64_t i = 0; status == BT_MESSAGE_ITERATOR_NEXT_STATUS_OK && i < count; i++) {
        take(conversion, messages[i]);
        bt_message_put_ref(messages[i]);
    }
    return status;
}

/* LTTng counts by processor, so its losses are no one thread's, and may be any process's. */
static void count_losses(struct ht_conversion *conversion, struct ht_source_host *host)
{
    struct ht_builder *builder = &conversion->builder;

    if (host->discarded > host->lost) {
        struct ht_built_process *nobody = ht_builder_process(builder, host->built, 0, HT_NO_RANK);

        nobody->number = 0;
        ht_builder_lose(ht_builder_thread(builder, nobody, 0), host->discarded - host->lost);
    }
    if ((host->discarded || host->lost) && !host->page.lost)
        ht_source_host_lacks(host, "%s: %s events were lost while recording", host->built->name,
                             ht_count(HT_MAX(host->discarded, host->lost)).text);
}

bool ht_conversion_finish(struct ht_conversion *conversion)
{
    ht_thapi_finish(conversion);
    ht_own_free(conversion);
    if (!conversion->hosts.values.count)
        ht_conversion_host(conversion, "host", NULL);
    HT_EACH (host, conversion->hosts.values)
        count_losses(conversion, *(struct ht_source_host **)*host);

    bool written = ht_builder_finish(&conversion->builder);
    HT_EACH (host, conversion->hosts.values)
        free(*(struct ht_source_host **)*host);
    ht_bindings_free(&conversion->bindings);
    ht_dict_free(&conversion->hosts);
    ht_dict_free(&conversion->sources);
    ht_dict_free(&conversion->processes);
    ht_dict_free(&conversion->threads);
    free(conversion->fields.items);
    return written;
}
