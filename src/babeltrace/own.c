/*
 * Our own events come back to the streams that they were made in. Their numbers change where
 * events are missing, so correlation ids are translated.
 */
#include "babeltrace/conversion.h"

#define INDEX_MASK ((UINT64_C(1) << HT_CORRELATION_SHIFT) - 1)

/* From this index on, an event's number in the new stream is less by `shift`. */
struct shift {
    uint64_t index, shift;
};

struct stream {
    struct ht_built_thread *thread;
    bool introduced;
    uint64_t next_index;
    HT_VECTOR(struct shift) shifts;
};

/* A user's session may hold several runs, each with its own numbers. */
struct key {
    struct ht_source_host *host;
    uint32_t run, number;
};

static struct stream *stream_of(struct ht_conversion *conversion, struct key key)
{
    struct stream *stream = ht_dict_add(&conversion->own_streams, &key, sizeof key, sizeof *stream);

    /* It is given its true process before its first event. */
    if (!stream->thread) {
        stream->thread = ht_builder_thread(&conversion->builder,
                                           &(struct ht_built_process){.host = key.host->built}, 0);
        stream->thread->process = NULL;
    }
    return stream;
}

static void assign(struct stream *stream, struct ht_built_process *process, int32_t tid)
{
    if (stream->thread->process != process || stream->thread->tid != tid) {
        ht_builder_flush(stream->thread);
        stream->thread->process = process;
        stream->thread->tid = tid;
    }
}

static void introduce(struct ht_conversion *conversion, struct stream *stream, struct key key,
                      const struct ht_source *identity)
{
    key.number = identity->process;

    struct ht_built_process **process =
        ht_dict_add(&conversion->own_processes, &key, sizeof key, sizeof(void *));
    if (!*process) {
        *process =
            ht_builder_process(&conversion->builder, key.host->built, identity->pid, HT_NO_RANK);
        if (!identity->process)
            (*process)->number = 0;
    }
    if (identity->rank >= 0)
        (*process)->rank = identity->rank;
    assign(stream, *process, identity->tid);
    stream->introduced = true;
}

static uint64_t translate(struct ht_conversion *conversion, struct key key, uint64_t id)
{
    key.number = (uint32_t)(id >> HT_CORRELATION_SHIFT);

    const struct stream *stream = stream_of(conversion, key);
    size_t low = 0, high = stream->shifts.count;
    while (low < high) {
        if (stream->shifts.items[(low + high) / 2].index <= (id & INDEX_MASK))
            low = (low + high) / 2 + 1;
        else
            high = (low + high) / 2;
    }
    return (uint64_t)stream->thread->stream << HT_CORRELATION_SHIFT |
           (((id & INDEX_MASK) - (low ? stream->shifts.items[low - 1].shift : 0)) & INDEX_MASK);
}

static void note_gap(struct stream *stream, struct ht_source *source, uint64_t index)
{
    struct ht_source_host *host = source->host;

    if (index > stream->next_index && !source->is_whole) {
        ht_source_host_lacks(host, "the LTTng session lacks some of the run's events; for all of "
                                   "them, start it first and enable hetrace:* and each API:*");
    } else if (index > stream->next_index && !(host->page.trimmed && !stream->next_index)) {
        ht_builder_lose(stream->thread, index - stream->next_index);
        host->lost += index - stream->next_index;
    }
    stream->next_index = HT_MAX(stream->next_index, index + 1);
}

static uint64_t added(const struct ht_arrival *arrival, int member)
{
    return member == HT_NO_MEMBER
               ? 0
               : ht_field_number(bt_field_structure_borrow_member_field_by_index_const(
                     arrival->payload, (uint64_t)member));
}

static void add(struct ht_conversion *conversion, const struct ht_arrival *arrival, struct key key,
                struct stream *stream, uint64_t index)
{
    const struct ht_binding *binding = arrival->binding;
    const struct ht_event_class *class = binding->class;
    struct ht_record record = ht_binding_store(binding, arrival->payload, &conversion->fields);
    struct ht_built_event event = {class, .time_ns = added(arrival, binding->time),
                                   .site = (uint16_t)added(arrival, binding->site)};

    if (arrival->source->is_native) {
        event.time_ns = arrival->time_ns;
        event.site = (uint16_t)ht_field_number(
            ht_member(bt_event_borrow_specific_context_field_const(arrival->event), "site"));
    }
    if (class->correlation && ht_record_integer(&record, class->correlation)) {
        uint64_t id = translate(conversion, key, ht_record_integer(&record, class->correlation));

        memcpy(conversion->fields.items + class->correlation->offset, &id,
               class->correlation->type->size);
    }
    note_gap(stream, arrival->source, index);

    uint64_t shift = index - stream->thread->events;
    if (class->causes_device_work &&
        shift != (stream->shifts.count ? stream->shifts.items[stream->shifts.count - 1].shift : 0))
        HT_PUSH(stream->shifts, (struct shift){index, shift});
    ht_builder_add_packed(stream->thread, &event, record.fields, conversion->fields.count);
}

void ht_own_take(struct ht_conversion *conversion, const struct ht_arrival *arrival)
{
    const struct ht_binding *binding = arrival->binding;
    struct ht_source *source = arrival->source;
    uint64_t position = added(arrival, binding->position);
    struct key key = {source->host, (uint32_t)added(arrival, binding->run),
                      (uint32_t)(position >> HT_CORRELATION_SHIFT)};

    if (source->is_native) {
        key = (struct key){source->host, (uint32_t)source->host->page.job, source->stream};
        position = source->index++;
    }

    struct stream *stream = stream_of(conversion, key);
    if (source->is_native) {
        introduce(conversion, stream, key, source);
    } else if (binding->is_derived && strcmp(binding->name, HT_LTTNG_STREAM_EVENT) == 0) {
        struct ht_source identity = {
            .process = (uint32_t)ht_field_number(ht_member(arrival->payload, "process")),
            .pid = (int32_t)ht_field_number(ht_member(arrival->payload, "pid")),
            .tid = (int32_t)ht_field_number(ht_member(arrival->payload, "tid")),
            .rank = (int32_t)ht_field_number(ht_member(arrival->payload, "rank"))};

        introduce(conversion, stream, key, &identity);
        return;
    } else if (!stream->introduced) {
        const struct ht_built_thread *named = ht_conversion_thread(conversion, arrival, NULL);

        assign(stream, named->process, named->tid ? named->tid : (int32_t)key.number);
    }
    add(conversion, arrival, key, stream, position & INDEX_MASK);
}

void ht_own_free(struct ht_conversion *conversion)
{
    HT_EACH (stream, conversion->own_streams.values)
        free(((struct stream *)*stream)->shifts.items);
    ht_dict_free(&conversion->own_streams);
    ht_dict_free(&conversion->own_processes);
}
