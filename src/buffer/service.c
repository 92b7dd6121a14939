/* The tap: pairing each thread's entries with its exits, as they happen. */
#include "buffer/records.h"
#include "schema/nesting.h"
#include "session/sys.h"

#define EXTERNAL_DEPTH 64

struct frame {
    const struct ht_meaning *meaning;
    struct ht_cause cause;
    uint64_t ticks, address;
    size_t first_argument, text_start, text_length;
};

/* A call that has returned, whose back end may be about to say that it launched work. */
struct undecided {
    uint64_t id;
    const char *api;
};

struct thread {
    HT_VECTOR(struct frame) frames;
    HT_VECTOR(hetrace_argument_t) arguments; /* of the open calls, end to end */
    HT_VECTOR(char) texts;
    HT_VECTOR(uint8_t) event;
    HT_VECTOR(uint64_t) externals[HT_MAX_CONTEXTS];
    HT_VECTOR(struct undecided) undecided;
};

static const struct ht_tap_host *host;
static pthread_key_t thread_end;
static __thread struct thread *self;
static __thread volatile bool inside;

/* Forked by a handler that had interrupted this library, whose state may be half changed. */
static bool abandoned;

static bool is_busy(void)
{
    return inside || abandoned;
}

/* Runs `work` with handlers kept out, unless this is a handler that has interrupted us. */
#define GUARDED(work)                                                                              \
    do {                                                                                           \
        if (!is_busy()) {                                                                          \
            inside = true;                                                                         \
            work;                                                                                  \
            inside = false;                                                                        \
        }                                                                                          \
    } while (0)

static struct thread *current(void)
{
    if (HT_UNLIKELY(!self))
        pthread_setspecific(thread_end, self = ht_zalloc(sizeof *self));
    return self;
}

/* A back end calls its own runtime untraced, so by the API's next call it has had its say. */
static void decide(struct thread *thread, const char *api)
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

/* Were a thread to start and end during the `exit` that the last one runs, it would run another. */
static void keep_couriers(void)
{
    GUARDED(ht_tools_set_transient(false));
}

static void end_thread(void *pointer)
{
    struct thread *thread = pointer;

    if (abandoned)
        return;
    inside = true;
    decide(thread, NULL);

    /* After `main` calls pthread_exit, the process ends only with its last thread. */
    if (HT_SYS(gettid, 0) == HT_SYS(getpid, 0) && atexit(keep_couriers) == 0)
        ht_tools_set_transient(true);
    for (size_t i = 0; i < HT_MAX_CONTEXTS; i++)
        free(thread->externals[i].items);
    free(thread->frames.items);
    free(thread->arguments.items);
    free(thread->texts.items);
    free(thread->event.items);
    free(thread->undecided.items);
    free(thread);
    self = NULL;
    inside = false;
}

static void begin_cause(struct ht_cause *cause, const struct thread *thread, uint64_t id,
                        int32_t tid)
{
    cause->id = id;
    cause->tid = tid;
    cause->contexts = ht_contexts_started();
    cause->carried = 0;
    HT_EACH_CONTEXT (index, cause->contexts) {
        size_t depth = thread->externals[index].count;

        cause->externals[index] = depth ? thread->externals[index].items[depth - 1] : 0;
    }
}

static void add_arguments(struct thread *thread, const struct ht_record *event,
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

static void enter(struct thread *thread, const struct ht_meaning *meaning,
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
    frame->first_argument = thread->arguments.count;
    frame->text_start = thread->texts.count;
    frame->text_length = 0;
    begin_cause(&frame->cause, thread, tapped->position, tapped->tid);
    if (event->class->causes_device_work)
        ht_causes_share(&frame->cause);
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

static void send_call(struct thread *thread, struct frame *frame, const struct ht_record *event)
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
    if (meaning->effect && !call.failed)
        ht_send_effect(&frame->cause, meaning, &call,
                       meaning->effect == HT_EFFECT_ALLOCATES
                           ? ht_number_in(event, meaning->address)
                           : frame->address);
}

static void close_frame(struct thread *thread)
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

static void leave(struct thread *thread, const struct ht_record *event)
{
    size_t depth = thread->frames.count;

    while (depth && thread->frames.items[depth - 1].meaning->class->exit != event->class)
        depth--;
    while (depth && thread->frames.count > depth)
        close_frame(thread);
    if (depth) {
        send_call(thread, &thread->frames.items[depth - 1], event);
        close_frame(thread);
    }
}

static void take_instant(struct thread *thread, const struct ht_meaning *meaning,
                         const struct ht_record *event, const struct ht_tapped *tapped)
{
    uint64_t id = ht_number_in(event, event->class->correlation);
    bool is_range = meaning->kind == HETRACE_KIND_MARKER_API;
    struct ht_cause cause;

    if (meaning->kind == HETRACE_KIND_CORRELATION_ID_RETIREMENT) {
        ht_causes_let_go(id);
        return;
    }

    bool shared = id && ht_causes_find(id, &cause);
    if (!shared)
        begin_cause(&cause, thread, is_range ? tapped->position : 0, tapped->tid);
    ht_send_instant(&cause, meaning, event, host->trace_ns(tapped->ticks));
    if (shared)
        ht_causes_update(&cause);
    else if (is_range)
        ht_cause_retire(&cause);
}

/* A signal handler that interrupts this library cannot wait for it. */
static void count_as_dropped(const struct ht_meaning *meaning)
{
    if (meaning->class->kind == HT_EVENT_ENTRY)
        return;
    HT_EACH_CONTEXT (index,
                     ht_contexts_started() & ht_contexts_wanting(meaning->kind, meaning->operation))
        ht_context_buffer(index, meaning->kind)->dropped++;
}

static bool take_event(const struct ht_tapped *tapped)
{
    const struct ht_meaning *meaning = ht_meaning_of_event(tapped->id);
    const struct ht_event_class *class = meaning->class;

    if (!meaning->kind || ht_courier_is_current())
        return true;
    if (is_busy()) {
        count_as_dropped(meaning);
        return true;
    }
    inside = true;

    /* Copied, since the reader's functions look a little past an event's end. */
    struct thread *thread = current();
    while (thread->event.capacity < tapped->size + HT_READ_SLACK)
        thread->event.items = ht_vector_grow(thread->event.items, &thread->event.capacity, 1);

    const uint8_t *bytes = memcpy(thread->event.items, tapped->bytes, tapped->size);
    struct ht_record event = {class, bytes + class->site_size, bytes + tapped->size, tapped->ticks};
    if (class->kind == HT_EVENT_ENTRY)
        enter(thread, meaning, &event, tapped);
    else if (class->kind == HT_EVENT_EXIT)
        leave(thread, &event);
    else
        take_instant(thread, meaning, &event, tapped);

    bool for_trace = !(ht_number_in(&event, class->correlation) & HT_CORRELATION_WITHHELD);
    inside = false;
    return for_trace;
}

static bool is_enabled(hetrace_kind_t kind)
{
    return ht_contexts_wanting(kind, UINT32_MAX);
}

static bool wants(const struct ht_function *function)
{
    const struct ht_meaning *meaning = ht_meaning_of_function(function);

    return meaning->kind &&
           (ht_contexts_wanting(meaning->kind, meaning->kind == HETRACE_KIND_MARKER_API
                                                   ? UINT32_MAX
                                                   : meaning->operation) ||
            (meaning->effect && is_enabled(HETRACE_KIND_MEMORY_ALLOCATION)) ||
            (meaning->class->causes_device_work &&
             (is_enabled(HETRACE_KIND_KERNEL_DISPATCH) || is_enabled(HETRACE_KIND_MEMORY_COPY) ||
              is_enabled(HETRACE_KIND_PAGE_MIGRATION))));
}

static void launched(uint64_t correlation)
{
    GUARDED(ht_causes_hold(correlation));
}

static void finish(void)
{
    if (!ht_courier_is_current()) {
        GUARDED(ht_causes_retire_all());
        if (!is_busy())
            ht_tools_finalize();
    }
}

static __thread struct {
    uint64_t mask;
    bool locked;
} forking;

/* A signal that comes during the fork waits until the locks are free, so its calls have records. */
static void before_fork(void)
{
    uint64_t mask = ht_signals_block();

    forking.mask = mask;
    forking.locked = !is_busy();
    if (forking.locked) {
        inside = true;
        current();
        ht_records_before_fork();
        ht_causes_before_fork();
        ht_tools_before_fork();
    }
}

static void after_fork(bool in_child)
{
    if (forking.locked) {
        ht_tools_after_fork(in_child);
        ht_causes_after_fork(in_child);
        ht_records_after_fork();
        inside = false;
    } else if (in_child) {
        abandoned = true;
    }
    ht_signals_restore(forking.mask);
}

static void in_parent(void)
{
    after_fork(false);
}

static void in_child(void)
{
    after_fork(true);
}

HT_EXPORT ht_tap_start HT_TOOLS_ENTRY;

bool HT_TOOLS_ENTRY(const struct ht_tap_host *given, struct ht_tap *tap)
{
    host = given;
    pthread_key_create(&thread_end, end_thread);
    current(); /* so that the end of the main thread is seen */
    ht_kinds_learn(host->units);
    *tap = (struct ht_tap){take_event, wants, launched, finish};
    return ht_tools_initialize(host) && pthread_atfork(before_fork, in_parent, in_child) == 0;
}

HT_EXPORT hetrace_status_t hetrace_buffer_flush(hetrace_buffer_t buffer)
{
    struct ht_buffer *found = ht_buffer_find(buffer);
    hetrace_status_t status = HETRACE_ERROR_BUFFER_BUSY;

    if (!found)
        return HETRACE_ERROR_BUFFER_NOT_FOUND;
    GUARDED(decide(current(), NULL); status = ht_buffer_flush(found));
    return status;
}

HT_EXPORT hetrace_status_t hetrace_external_id_push(hetrace_context_t context, uint64_t value)
{
    if (!ht_context_exists(context))
        return HETRACE_ERROR_CONTEXT_NOT_FOUND;
    if (current()->externals[context - 1].count == EXTERNAL_DEPTH)
        return HETRACE_ERROR_STACK_FULL;
    HT_PUSH(self->externals[context - 1], value);
    return HETRACE_SUCCESS;
}

HT_EXPORT hetrace_status_t hetrace_external_id_pop(hetrace_context_t context, uint64_t *value)
{
    if (!ht_context_exists(context))
        return HETRACE_ERROR_CONTEXT_NOT_FOUND;
    if (!current()->externals[context - 1].count)
        return HETRACE_ERROR_STACK_EMPTY;

    uint64_t top = self->externals[context - 1].items[--self->externals[context - 1].count];
    if (value)
        *value = top;
    return HETRACE_SUCCESS;
}
