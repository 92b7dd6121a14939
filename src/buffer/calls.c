/* Pairing each thread's entries with its exits, as they happen. */
#include "buffer/calls.h"

#include "buffer/allocations.h"
#include "buffer/records.h"
#include "schema/nesting.h"

struct frame {
    const struct ht_meaning *meaning;
    struct ht_cause cause;
    uint64_t ticks, address;
    uint64_t serial;       /* of the allocation that the call retains or releases, or 0 */
    hetrace_agent_t agent; /* of that allocation, or of the one that the call makes */
    size_t first_argument, text_start, text_length;
};

/* A call that has returned, whose back end may be about to say that it launched work. */
struct undecided {
    uint64_t id;
    const char *api;
};

static const struct ht_tap_host *host;

void ht_calls_start(const struct ht_tap_host *given)
{
    host = given;
}

/* A back end calls its own runtime untraced, so by the API's next call it has had its say. */
static void decide(struct ht_calls *thread, const char *api)
{
    size_t kept = 0;

    HT_EACH (call, thread->undecided) {
        if (!api || call->api == api)
            ht_causes_let_go(call->id);
        else
            thread->undecided.items[kept++] = *call;
    }
    thread->undecided.count = kept;
}

static void begin_cause(struct ht_cause *cause, const struct ht_calls *thread, uint64_t id,
                        int32_t tid)
{
    cause->id = id;
    cause->tid = tid;
    cause->contexts = ht_contexts_started();
    cause->carried = 0;
    cause->source = cause->destination = HETRACE_AGENT_UNKNOWN;
    HT_EACH_CONTEXT (index, cause->contexts) {
        size_t depth = thread->externals[index].count;

        cause->externals[index] = depth ? thread->externals[index].items[depth - 1] : 0;
    }
}

static void add_arguments(struct ht_calls *thread, const struct ht_record *event,
                          const struct ht_field *result)
{
    const struct ht_event_class *class = event->class;

    HT_EACH (field, class->payload->fields) {
        if (ht_is_number(field) && field != class->marks && field != result &&
            ht_record_mark(event, field) == HT_MARK_WHOLE)
            HT_PUSH(thread->arguments,
                    (hetrace_argument_t){field->name, ht_number_in(event, field)});
    }
}

static void enter(struct ht_calls *thread, const struct ht_meaning *meaning,
                  const struct ht_record *event, const struct ht_tapped *tapped)
{
    decide(thread, event->class->api);
    if (thread->frames.count == HT_MAX_OPEN_CALLS)
        thread->frames.count = thread->arguments.count = thread->texts.count = 0;
    if (thread->frames.count == thread->frames.capacity)
        thread->frames.items =
            ht_vector_grow(thread->frames.items, &thread->frames.capacity, sizeof(struct frame));

    struct frame *frame = &thread->frames.items[thread->frames.count++];
    frame->meaning = meaning;
    frame->ticks = tapped->ticks;
    frame->address =
        meaning->effect > HT_EFFECT_ALLOCATES ? ht_number_in(event, meaning->address) : 0;
    frame->agent =
        meaning->owner ? (hetrace_agent_t)ht_number_in(event, meaning->owner) : meaning->agent;
    frame->serial = ht_allocations_identify(event->class->api, frame->address, &frame->agent);
    frame->first_argument = thread->arguments.count;
    frame->text_start = thread->texts.count;
    frame->text_length = 0;
    begin_cause(&frame->cause, thread, tapped->position, tapped->tid);
    if (event->class->causes_device_work) {
        const char *api = event->class->api;

        frame->cause.source = ht_allocations_owner(api, ht_number_in(event, meaning->from));
        frame->cause.destination = ht_allocations_owner(api, ht_number_in(event, meaning->to));
        ht_causes_share(&frame->cause);
    }
    if (!(frame->cause.contexts & ht_contexts_wanting(meaning->kind, meaning->operation)))
        return;
    add_arguments(thread, event, NULL);
    if (event->class->named_by) {
        const uint8_t *text =
            ht_record_sequence(event, event->class->named_by, &frame->text_length);

        for (size_t i = 0; i < frame->text_length; i++)
            HT_PUSH(thread->texts, (char)text[i]);
    }
}

static void send_call(struct ht_calls *thread, struct frame *frame, const struct ht_record *event)
{
    const struct ht_meaning *meaning = frame->meaning;

    add_arguments(thread, event, meaning->result);

    hetrace_api_record_t call = {
        {sizeof call, .kind = (uint16_t)meaning->kind, meaning->operation,
         .begin_ns = host->trace_ns(frame->ticks), host->trace_ns(event->ticks)},
        meaning->class->named_by ? "" : meaning->class->name,
        thread->arguments.items + frame->first_argument,
        (uint32_t)(thread->arguments.count - frame->first_argument),
        ht_record_failed(event),
        (int64_t)ht_number_in(event, meaning->result),
        ht_number_in(event, event->class->bytes),
    };
    ht_cause_send(&frame->cause, &call.record,
                  frame->text_length ? thread->texts.items + frame->text_start : NULL,
                  frame->text_length);
    if (!meaning->effect || call.failed || !ht_allocations_wanted())
        return;

    bool allocates = meaning->effect == HT_EFFECT_ALLOCATES;
    thread->allocation = (hetrace_memory_record_t){
        .record = call.record,
        .name = meaning->class->name,
        .address = allocates ? ht_number_in(event, meaning->address) : frame->address,
        .bytes = call.bytes,
        .api = meaning->class->api,
        .agent = frame->agent,
    };
    thread->awaits_agent = allocates && meaning->hook_tells_owner;
    if (!thread->awaits_agent)
        ht_allocations_change(&frame->cause, meaning, &thread->allocation, frame->serial);
}

static void close_frame(struct ht_calls *thread)
{
    struct frame *frame = &thread->frames.items[--thread->frames.count];
    const struct ht_event_class *class = frame->meaning->class;

    thread->arguments.count = frame->first_argument;
    thread->texts.count = frame->text_start;
    if (class->causes_device_work) {
        ht_causes_update(&frame->cause);
        HT_PUSH(thread->undecided, (struct undecided){frame->cause.id, class->api});
    } else {
        ht_cause_retire(&frame->cause);
    }
}

static void leave(struct ht_calls *thread, const struct ht_record *event)
{
    size_t depth = thread->frames.count;

    while (depth && thread->frames.items[depth - 1].meaning->class->exit != event->class)
        depth--;
    while (depth && thread->frames.count > depth)
        close_frame(thread);
    if (depth) {
        if (!ht_record_continues(event))
            send_call(thread, &thread->frames.items[depth - 1], event);
        if (!thread->awaits_agent)
            close_frame(thread);
    }
}

void ht_calls_allocated(struct ht_calls *thread, hetrace_agent_t agent)
{
    if (!thread->awaits_agent)
        return;

    struct frame *frame = &thread->frames.items[thread->frames.count - 1];
    thread->awaits_agent = false;
    thread->allocation.agent = agent;
    ht_allocations_change(&frame->cause, frame->meaning, &thread->allocation, 0);
    if (frame > thread->frames.items && frame[-1].meaning->inherits_owner)
        frame[-1].agent = agent;
    close_frame(thread);
}

static void take_instant(struct ht_calls *thread, const struct ht_meaning *meaning,
                         const struct ht_record *event, const struct ht_tapped *tapped)
{
    uint64_t id = ht_number_in(event, event->class->correlation);
    bool is_marker = meaning->kind == HETRACE_KIND_MARKER_API ||
                     meaning->kind == HETRACE_KIND_MARKER_CONTROL_API ||
                     meaning->kind == HETRACE_KIND_MARKER_NAME_API;
    struct ht_cause cause;

    if (meaning->kind == HETRACE_KIND_CORRELATION_ID_RETIREMENT) {
        ht_causes_let_go(id);
        return;
    }

    bool shared = id && ht_causes_find(id, &cause);
    if (!shared)
        begin_cause(&cause, thread, is_marker ? tapped->position : 0, tapped->tid);
    ht_send_instant(&cause, meaning, event, host->trace_ns(tapped->ticks));
    if (shared)
        ht_causes_update(&cause);
    else if (is_marker)
        ht_cause_retire(&cause);
}

bool ht_calls_take(struct ht_calls *thread, const struct ht_meaning *meaning,
                   const struct ht_tapped *tapped)
{
    const struct ht_event_class *class = meaning->class;

    /* Copied, since the reader's functions look a little past an event's end. */
    while (thread->event.capacity < tapped->size + HT_READ_SLACK)
        thread->event.items = ht_vector_grow(thread->event.items, &thread->event.capacity, 1);

    const uint8_t *bytes = memcpy(thread->event.items, tapped->bytes, tapped->size);
    struct ht_record event = {class, bytes + class->site_size, bytes + tapped->size, tapped->ticks};
    if (class->kind == HT_EVENT_ENTRY || class->kind == HT_EVENT_EXIT)
        ht_calls_allocated(thread, HETRACE_AGENT_UNKNOWN);
    if (meaning->describes_device)
        ht_agents_learn(&event);
    else if (class->kind == HT_EVENT_ENTRY)
        enter(thread, meaning, &event, tapped);
    else if (class->kind == HT_EVENT_EXIT)
        leave(thread, &event);
    else
        take_instant(thread, meaning, &event, tapped);
    return !(ht_number_in(&event, class->correlation) & HT_CORRELATION_WITHHELD);
}

void ht_calls_settle(struct ht_calls *thread)
{
    ht_calls_allocated(thread, HETRACE_AGENT_UNKNOWN);
    decide(thread, NULL);
}

void ht_calls_free(struct ht_calls *thread)
{
    for (size_t i = 0; i < HT_MAX_CONTEXTS; i++)
        free(thread->externals[i].items);
    free(thread->frames.items);
    free(thread->arguments.items);
    free(thread->texts.items);
    free(thread->event.items);
    free(thread->undecided.items);
    free(thread);
}
