/* Entries, exits and instants. */
#include "capture/call.h"

#include "generated/core.h"

#define CORE_UNIT 0
#define SPAN_BITS (sizeof(((struct ht_writer *)0)->span_recorded) * 8)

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
    long length = HT_SYS(readlinkat, AT_FDCWD, "/proc/self/exe", executable, PATH_MAX - 1);

    executable[HT_MAX(length, 0)] = '\0';
    ht_core_emit_process((int32_t)HT_SYS(getppid, 0), executable, config->mode, config->device,
                         config->only, config->skip);
}

static bool prepare(struct ht_writer *writer, unsigned unit)
{
    uint64_t mask = ht_signals_block();
    bool first = false;

    if (!writer->units && ht_stream_open(writer, CORE_UNIT) == 0)
        writer->process = ht_process_number(&first);

    bool ready = writer->units && ht_stream_open(writer, unit) == 0;
    if (first)
        describe_process();
    ht_signals_restore(mask);
    return ready;
}

bool ht_writer_prepare(struct ht_writer *writer, unsigned unit, uint64_t events)
{
    if (writer && (writer->units >> unit & 1 ||
                   (ht_monotonic_ns() >= writer->retry_ns && prepare(writer, unit))))
        return true;
    ht_stream_lose(writer, events);
    return false;
}

struct ht_event ht_entry(struct ht_call *call, uint16_t id, size_t size)
{
    struct ht_writer *writer = call->ticket & HT_TICKET_RECORD ? ht_writer() : NULL;
    uint16_t site = (uint16_t)call->ticket;
    uint8_t *fields = writer ? ht_reserve(writer, id, sizeof site + size, call->entry_ticks) : NULL;

    if (HT_UNLIKELY(!fields))
        return (struct ht_event){0};
    memcpy(fields, &site, sizeof site);
    call->recorded = true;
    call->entry_ticks = writer->last_ticks;
    call->correlation = (uint64_t)writer->stream << HT_CORRELATION_SHIFT |
                        (writer->first_event + writer->packet_events);
    return (struct ht_event){fields + sizeof site, writer};
}

struct ht_event ht_exit(const struct ht_call *call, uint16_t id, size_t size)
{
    struct ht_writer *writer = call->ticket & HT_TICKET_RECORD ? ht_writer() : NULL;

    if (HT_LIKELY(writer && call->recorded)) {
        /* In a forked child the entry is the parent's, in another stream. */
        if (HT_LIKELY(call->correlation >> HT_CORRELATION_SHIFT == writer->stream))
            return (struct ht_event){ht_reserve(writer, id, size,
                                                HT_UNLIKELY(call->ticket & HT_TICKET_BACKDATED)
                                                    ? writer->last_ticks
                                                    : ht_now()),
                                     writer};
    } else if (call->ticket & HT_TICKET_RECORD) {
        ht_stream_lose(writer, 1);
    }
    return (struct ht_event){0};
}

struct ht_event ht_instant(unsigned unit, uint16_t id, size_t size)
{
    struct ht_writer *writer = ht_process.session.page ? ht_writer() : NULL;

    if (!ht_writer_prepare(writer, unit, 1))
        return (struct ht_event){0};
    return (struct ht_event){ht_reserve(writer, id, size, 0), writer};
}

void ht_span_begin(struct ht_call *call, const struct ht_route *route, const void *caller)
{
    *call = (struct ht_call){.ticket = (uint32_t)ht_site_target(route, (uintptr_t)caller).ticket};
}

void ht_span_begun(const struct ht_call *call)
{
    struct ht_writer *writer = ht_writer();

    if (!writer)
        return;

    /* Past the last bit, spans share it: they are then alike unless tracing is switched. */
    uint32_t bit = HT_MIN(writer->span_depth, SPAN_BITS - 1);
    uint64_t *word = &writer->span_recorded[bit / 64];
    *word = (*word & ~(UINT64_C(1) << bit % 64)) | (uint64_t)call->recorded << bit % 64;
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

    uint32_t bit = HT_MIN(writer->span_depth, SPAN_BITS - 1);
    call->recorded = writer->span_recorded[bit / 64] >> bit % 64 & 1;
    if (call->recorded)
        call->ticket = HT_TICKET_RECORD | (writer->backdating ? HT_TICKET_BACKDATED : 0);
    writer->backdating = false;
    call->correlation = (uint64_t)writer->stream << HT_CORRELATION_SHIFT;
}

void ht_span_backdate(void)
{
    ht_self->backdating = ht_self->span_depth > 0;
}

uint64_t ht_trace_ns(uint64_t ticks)
{
    const struct ht_session_page *page = ht_process.session.page;
    uint64_t elapsed = ticks - page->origin.ticks;

    return page->origin.realtime_ns + elapsed / page->frequency * HT_SECOND +
           elapsed % page->frequency * HT_SECOND / page->frequency;
}
