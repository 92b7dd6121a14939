/* What a generated wrapper does around the real call. */
#ifndef HT_CAPTURE_CALL_H
#define HT_CAPTURE_CALL_H

#include "capture/peek.h"
#include "capture/route.h"
#include "capture/stream.h"

/* A ticket says what to do with one call. Its low half is the entry's `site` field; 0 is nothing.
 */
#define HT_TICKET_RECORD 0x10000U
#define HT_TICKET_HOOKS 0x20000U
#define HT_TICKET_BACKDATED 0x1000000U
#define HT_TICKET_WITHHELD 0x2000000U /* in place of RECORD: for tools, and not for the trace */
#define HT_TICKET_WATCHED 0x4000000U  /* a tool wants a call that the trace keeps as bookkeeping */
#define HT_TICKET_IN_HANDLER 0x8000000U /* made in a signal handler that interrupted an event */
#define HT_TICKET_HOLDING 0x10000000U   /* see capture/frame.h */
#define HT_TICKET_ASK 0x40000U          /* not known in advance: go to the slow path */

struct ht_target {
    void *real;
    uintptr_t ticket;
};

/* In this order no member straddles two of the stores that clear it, which would stall its load. */
struct ht_call {
    uint64_t correlation;
    uint64_t entry_ticks;
    union {
        struct {
            uint16_t exit_id; /* set by wrappers alone */
            bool recorded;    /* the entry is in the trace */
            bool exit_begun;
        };
        uint32_t progress; /* the three, to be set by one store */
    };
    uint32_t ticket;
};

static inline size_t ht_site_index(const struct ht_route *route, uintptr_t caller)
{
    return (caller + (uintptr_t)route) * HT_SPREAD >> HT_SITE_SHIFT;
}
_Static_assert(HT_SITES == 1 << (64 - HT_SITE_SHIFT), "the index spans the table");
_Static_assert(offsetof(struct ht_writer, sites) == 0 && sizeof(struct ht_site) == 32 &&
                   offsetof(struct ht_site, route) == 8 && offsetof(struct ht_site, real) == 16 &&
                   offsetof(struct ht_site, ticket) == 24 &&
                   offsetof(struct ht_process, tracing) == 0,
               "machine.S looks sites up too");

struct ht_target ht_site_miss(const struct ht_route *route, uintptr_t caller);

/* Which function a call from `caller` goes to, and whether it is recorded. */
static inline struct ht_target ht_site_target(const struct ht_route *route, uintptr_t caller)
{
    struct ht_writer *writer = ht_self;
    const struct ht_site *site = &writer->sites[ht_site_index(route, caller)];

    /* The route is read on both sides of the rest, in case a signal handler replaces the site. */
    if (HT_LIKELY(writer->idle && site->route == route && site->caller == caller)) {
        uint32_t on = atomic_load_explicit(ht_process.tracing, memory_order_relaxed);
        struct ht_target target = {site->real, site->ticket[on & 1]};

        atomic_signal_fence(memory_order_seq_cst);
        if (HT_LIKELY(site->route == route && !(target.ticket & HT_TICKET_ASK)))
            return target;
    }
    return ht_site_miss(route, caller);
}

/* Makes every site look its function up again. */
void ht_sites_forget(void);

/* The same, for a wrapper: `route` is its last argument. */
struct ht_target ht_enter(double route, const void *caller);

/* An event being written. `fields` is NULL if it is not wanted or is lost; else commit it. */
struct ht_event {
    void *fields;
    struct ht_writer *writer;
};

/* An entry is stamped now, unless the call's `entry_ticks` is set. */
struct ht_event ht_entry(struct ht_call *call, uint32_t id, size_t size);
struct ht_event ht_exit(struct ht_call *call, uint32_t id, size_t size);
struct ht_event ht_instant(unsigned unit, uint16_t id, size_t size);

/* This thread's writer, whose next event is for tools alone; or NULL. */
struct ht_writer *ht_writer_withholding(void);

/* Readies a writer for a unit's events, or counts `events` as lost. */
bool ht_writer_prepare(struct ht_writer *writer, unsigned unit, uint64_t events);

/* A span's begin and end are separate calls, so the writer remembers what became of the entry. */
void ht_span_begin(struct ht_call *call, const struct ht_route *route, const void *caller);
void ht_span_begun(const struct ht_call *call);
void ht_span_end(struct ht_call *call);

/* The next span to end did so at `ticks`, or with its thread's last event if that is later. */
void ht_span_backdate(uint64_t ticks);

/* Whether a span would be recorded now. */
bool ht_span_wanted(const struct ht_function *function);

/* Whether the mode, the filters and the switch chose this call, or a tool did, and it was made. */
static inline bool ht_call_selected(const struct ht_call *call)
{
    return call->recorded &&
           (call->ticket & (HT_SITE_UNSELECTED | HT_TICKET_WATCHED)) != HT_SITE_UNSELECTED;
}

/* A time on the trace's clock as nanoseconds from the epoch, as any CTF reader works it out. */
uint64_t ht_trace_ns(uint64_t ticks);

#endif
