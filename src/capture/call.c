/* Entries, exits and instants. */
#include "capture/call.h"

#include "capture/spare_stack.h"
#include "generated/core.h"

#define CORE_UNIT 0

enum span_fate { LEFT_OUT, RECORDED, WITHHELD };

struct ht_target ht_enter(double route, const void *caller)
{
    const struct ht_route *address;

    memcpy(&address, &route, sizeof route);
    return ht_site_target(address, (uintptr_t)caller);
}

static void describe_process(void)
{
    const struct ht_config *config = &ht_process.config;
    char executable[PATH_MAX];
    long length = HT_SYS(readlinkat, AT_FDCWD, "/proc/thread-self/exe", executable, PATH_MAX - 1);

    executable[HT_MAX(length, 0)] = '\0';
    ht_core_emit_process((int32_t)HT_SYS(getppid, 0), executable, config->mode, config->device,
                         config->only, config->skip);
}

struct preparation {
    struct ht_writer *writer;
    unsigned unit;
};

static void prepare(void *pointer)
{
    const struct preparation *preparation = pointer;
    struct ht_writer *writer = preparation->writer;
    bool first = false;

    if (!writer->units && ht_stream_open(writer, CORE_UNIT) == 0)
        writer->process = ht_process_number(&first);
    if (writer->units)
        ht_stream_open(writer, preparation->unit);
    if (first)
        describe_process();
}

bool ht_writer_prepare(struct ht_writer *writer, unsigned unit, uint64_t events)
{
    if (writer && !(writer->units >> unit & 1) && ht_monotonic_ns() >= writer->retry_ns)
        ht_on_spare_stack(prepare, &(struct preparation){writer, unit});
    if (writer && writer->units >> unit & 1)
        return true;
    ht_stream_lose(writer, events);
    return false;
}

static inline struct ht_event note_entry(struct ht_writer *writer, struct ht_call *call,
                                         uint8_t *fields)
{
    uint16_t site = (uint16_t)call->ticket;

    call->recorded = true;
    call->entry_ticks = writer->last_ticks;
    call->correlation = (uint64_t)writer->stream << HT_CORRELATION_SHIFT |
                        (writer->first_event + writer->packet_events);
    memcpy(fields, &site, sizeof site);
    return (struct ht_event){fields + sizeof site, writer};
}

static struct ht_event begin_entry(struct ht_writer *writer, struct ht_call *call, uint32_t id,
                                   size_t size)
{
    uint8_t *fields =
        writer ? ht_reserve(writer, id, sizeof(uint16_t) + size, call->entry_ticks) : NULL;

    return fields ? note_entry(writer, call, fields) : (struct ht_event){0};
}

struct ht_writer *ht_writer_withholding(void)
{
    struct ht_writer *writer = ht_writer();

    if (writer)
        writer->withheld = true;
    return writer;
}

static struct ht_event withheld_entry(struct ht_call *call, uint32_t id, size_t size)
{
    struct ht_event event = begin_entry(ht_writer_withholding(), call, id, size);

    if (event.fields)
        call->correlation = ht_stream_position(event.writer);
    return event;
}

static void call_before_entry(void *unused)
{
    void (*before_entry)(void) = ht_process.before_entry;

    (void)unused;
    if (before_entry)
        before_entry();
}

static __attribute__((noinline)) struct ht_event any_entry(struct ht_call *call, uint32_t id,
                                                           size_t size)
{
    if (HT_UNLIKELY(ht_process.before_entry) && call->ticket & HT_TICKET_RECORD &&
        !call->entry_ticks)
        ht_on_ample_stack(call_before_entry, NULL);
    if (HT_LIKELY(call->ticket & HT_TICKET_RECORD))
        return begin_entry(ht_writer(), call, id, size);
    return call->ticket & HT_TICKET_WITHHELD ? withheld_entry(call, id, size)
                                             : (struct ht_event){0};
}

/* This and ht_exit call nothing on their usual path, and so save no register. */
struct ht_event ht_entry(struct ht_call *call, uint32_t id, size_t size)
{
    struct ht_writer *writer = ht_self;
    uint8_t *fields;

    if (HT_LIKELY(call->ticket & HT_TICKET_RECORD && !call->entry_ticks &&
                  !ht_process.before_entry &&
                  ht_reserve_usual(writer, id, sizeof(uint16_t) + size, &fields)))
        return note_entry(writer, call, fields);
    return any_entry(call, id, size);
}

static inline struct ht_event note_exit(struct ht_writer *writer, struct ht_call *call,
                                        void *fields)
{
    atomic_signal_fence(memory_order_seq_cst);
    call->exit_begun = true;
    return (struct ht_event){fields, writer};
}

static __attribute__((noinline)) struct ht_event any_exit(struct ht_call *call, uint32_t id,
                                                          size_t size)
{
    struct ht_writer *writer =
        call->ticket & (HT_TICKET_RECORD | HT_TICKET_WITHHELD) ? ht_writer() : NULL;

    if (HT_UNLIKELY(!writer || !call->recorded)) {
        if (call->ticket & HT_TICKET_RECORD)
            ht_stream_lose(writer, 1);
        return (struct ht_event){0};
    }

    /* In a forked child the entry is the parent's, in another stream. */
    if (HT_UNLIKELY(call->correlation >> HT_CORRELATION_SHIFT != writer->stream))
        return (struct ht_event){0};

    uint64_t ticks = 0;
    if (HT_UNLIKELY(call->ticket & (HT_TICKET_BACKDATED | HT_TICKET_WITHHELD))) {
        writer->withheld = call->ticket & HT_TICKET_WITHHELD;
        ticks = call->ticket & HT_TICKET_BACKDATED
                    ? HT_MAX(writer->last_ticks, writer->backdated_ticks)
                    : 0;
    }
    return note_exit(writer, call, ht_reserve(writer, id, size, ticks ? ticks : ht_now()));
}

struct ht_event ht_exit(struct ht_call *call, uint32_t id, size_t size)
{
    const uint32_t kind = HT_TICKET_RECORD | HT_TICKET_BACKDATED | HT_TICKET_WITHHELD;
    struct ht_writer *writer = ht_self;
    uint8_t *fields;

    /* A call whose entry was lost has no correlation id, and so is of no stream. */
    if (HT_LIKELY((call->ticket & kind) == HT_TICKET_RECORD &&
                  call->correlation >> HT_CORRELATION_SHIFT == writer->stream &&
                  ht_reserve_usual(writer, id, size, &fields)))
        return note_exit(writer, call, fields);
    return any_exit(call, id, size);
}

struct ht_event ht_instant(unsigned unit, uint16_t id, size_t size)
{
    struct ht_writer *writer = ht_process.session.page ? ht_writer() : NULL;

    if (!ht_writer_prepare(writer, unit, 1))
        return (struct ht_event){0};
    return (struct ht_event){ht_reserve_now(writer, id, size), writer};
}

void ht_span_begin(struct ht_call *call, const struct ht_route *route, const void *caller)
{
    *call = (struct ht_call){.ticket = (uint32_t)ht_site_target(route, (uintptr_t)caller).ticket};
}

/* Past the last one, spans share it: they are then alike unless tracing is switched. */
static uint8_t *fate_of_span(struct ht_writer *writer)
{
    return &writer->span_fates[HT_MIN(writer->span_depth, HT_COUNT(writer->span_fates) - 1)];
}

void ht_span_begun(const struct ht_call *call)
{
    struct ht_writer *writer = ht_writer();

    if (!writer)
        return;

    *fate_of_span(writer) = !call->recorded                     ? LEFT_OUT
                            : call->ticket & HT_TICKET_WITHHELD ? WITHHELD
                                                                : RECORDED;
    writer->span_depth++;
    if (call->ticket & HT_TICKET_RECORD && !call->recorded)
        ht_stream_lose(writer, 1);
}

void ht_span_end(struct ht_call *call)
{
    struct ht_writer *writer = ht_writer();

    *call = (struct ht_call){0};
    if (!writer || !writer->span_depth)
        return;

    writer->span_depth--;
    call->recorded = *fate_of_span(writer) != LEFT_OUT;
    if (call->recorded)
        call->ticket = (*fate_of_span(writer) == WITHHELD ? HT_TICKET_WITHHELD : HT_TICKET_RECORD) |
                       (writer->backdating ? HT_TICKET_BACKDATED : 0);
    writer->backdating = false;
    call->correlation = (uint64_t)writer->stream << HT_CORRELATION_SHIFT;
}

void ht_span_backdate(uint64_t ticks)
{
    if (ht_self->span_depth > 0) {
        ht_self->backdating = true;
        ht_self->backdated_ticks = ticks;
    }
}

uint64_t ht_trace_ns(uint64_t ticks)
{
    const struct ht_session_page *page = ht_process.session.page;
    uint64_t elapsed = ticks - page->origin.ticks;

    return page->origin.realtime_ns + elapsed / page->frequency * HT_SECOND +
           elapsed % page->frequency * HT_SECOND / page->frequency;
}
