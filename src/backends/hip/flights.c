/*
 * Matching HIP's activity records with their launches. A launch is over when it has as many records
 * as it made commands. No count is known for a graph, and a record may never come, so a launch is
 * also over a little after later work on its stream has a record.
 */
#include "backends/hip/flights.h"

#include "session/clock.h"

#define SWEEP_PERIOD_NS (50 * HT_MILLISECOND)

struct ht_hip_flights ht_hip_flights;
#define all ht_hip_flights

bool ht_hip_flights_exist(void)
{
    return all.first;
}

struct ht_hip_flight *ht_hip_flight_begin(const struct ht_call *call, uintptr_t stream)
{
    if (!ht_lock(&all.lock))
        return NULL;

    struct ht_hip_flight *flight = all.unused ? all.unused : ht_keep(sizeof *flight);
    uint64_t id = HT_HIP_OUR_ID | ++all.last_id;
    if (!flight || !ht_table_put(&all.by_id, id, (uintptr_t)flight)) {
        ht_unlock(&all.lock);
        return NULL;
    }
    all.unused = flight->next;
    *flight = (struct ht_hip_flight){
        .questions.id = id, .call = call, .origin.place.stream = stream, .next = all.first};
    if (flight->next)
        flight->next->previous = flight;
    all.first = flight;
    ht_unlock(&all.lock);
    ht_hip_tracer_listen(&flight->questions);
    return flight;
}

/* The next four need the lock. A flight that is taken out gets no more records. */
static void take_out(struct ht_hip_flight *flight)
{
    ht_table_put(&all.by_id, flight->questions.id, 0);
    if (flight->next)
        flight->next->previous = flight->previous;
    if (flight->previous)
        flight->previous->next = flight->next;
    else
        all.first = flight->next;
    if (flight->stream)
        flight->stream->flights--;
}

static void recycle(struct ht_hip_flight *flight)
{
    flight->next = all.unused;
    all.unused = flight;
}

static struct ht_hip_stream *stream_at(const struct ht_gpu_place *place)
{
    uintptr_t thread =
        place->stream == HT_PER_THREAD(0) ? (uintptr_t)__builtin_thread_pointer() : 0;
    struct ht_hip_stream *found = NULL;

    for (struct ht_hip_stream *each = all.streams; each; each = each->next) {
        if (each->handle == place->stream && each->device == place->device &&
            each->thread == thread)
            return each;
        found = each->flights ? found : each;
    }
    if (!found && (found = ht_keep(sizeof *found))) {
        found->next = all.streams;
        all.streams = found;
    }
    if (found)
        *found = (struct ht_hip_stream){place->stream, thread, place->device, .next = found->next};
    return found;
}

static bool is_overtaken_long_ago(struct ht_hip_flight *flight, uint64_t now)
{
    if (!flight->overtaken_ns && ht_hip_flight_is_overtaken(flight))
        flight->overtaken_ns = now;
    return flight->overtaken_ns && now >= flight->overtaken_ns + HT_HIP_STRAGGLER_NS;
}

/* A flight stops counting as unreported at its first record, and retires here. */
static void finish(struct ht_hip_flight *flight)
{
    if (ht_hip_flight_lacks_records(flight)) {
        ht_warn("HIP gave no activity record for some of its work, which is not timed");
        ht_device_lost();
    }
    if (!flight->received)
        ht_device_seen();
    ht_device_retire(&flight->origin.launch);
    ht_lock(&all.lock);
    recycle(flight);
    ht_unlock(&all.lock);
}

void ht_hip_flights_sweep(bool (*is_over)(struct ht_hip_flight *flight, uint64_t now), uint64_t now)
{
    struct ht_hip_flight *over = NULL, *next;

    if (!ht_lock(&all.lock))
        return;
    for (struct ht_hip_flight *flight = all.first; flight; flight = next) {
        next = flight->next;
        if (flight->stream && !flight->users && is_over(flight, now)) {
            take_out(flight);
            flight->next = over;
            over = flight;
        }
    }
    ht_unlock(&all.lock);
    for (; over; over = next) {
        next = over->next;
        finish(over);
    }
}

/* Called with the lock held, which it drops. It may finish the flight. */
static void stop_using(struct ht_hip_flight *flight)
{
    bool over = --flight->users == 0 && flight->received >= flight->expected;

    if (over)
        take_out(flight);
    ht_unlock(&all.lock);
    if (over)
        finish(flight);
}

/* Called by a user of the flight with the lock held, which it drops while it writes the event. */
static void report(struct ht_hip_flight *flight, const struct ht_hip_record *record)
{
    bool is_first = flight->received++ == 0;

    flight->overtaken_ns = 0;
    flight->stream->newest_reported = HT_MAX(flight->stream->newest_reported, record->id);
    ht_unlock(&all.lock);
    ht_hip_report_record(record, &flight->origin);
    if (is_first)
        ht_device_seen();
    ht_lock(&all.lock);
}

static bool keep_early(struct ht_hip_flight *flight, const struct ht_hip_record *record)
{
    struct ht_hip_early *early = all.unused_early ? all.unused_early : ht_keep(sizeof *early);

    if (!early)
        return false;
    all.unused_early = early->next;
    *early = (struct ht_hip_early){*record, NULL};
    if (record->operation == HT_HIP_DISPATCH && record->name)
        early->record.name = ht_keep_string(record->name);
    *(flight->first_early ? &flight->last_early->next : &flight->first_early) = early;
    flight->last_early = early;
    return true;
}

static struct ht_hip_early *take_early(struct ht_hip_flight *flight, struct ht_hip_early *copy)
{
    struct ht_hip_early *early = flight->first_early;

    if (!early)
        return NULL;
    *copy = *early;
    flight->first_early = early->next;
    early->next = all.unused_early;
    all.unused_early = early;
    return copy;
}

void ht_hip_flights_take(const struct ht_hip_record *record)
{
    if (!ht_lock(&all.lock)) {
        ht_device_lost();
        return;
    }

    struct ht_hip_flight *flight = (void *)ht_table_get(&all.by_id, record->id);
    uint64_t now = ht_monotonic_ns();
    bool sweep_is_due = now >= all.swept_ns + SWEEP_PERIOD_NS;
    all.swept_ns = sweep_is_due ? now : all.swept_ns;
    if (flight && flight->stream) {
        flight->users++;
        report(flight, record);
        stop_using(flight);
    } else {
        bool kept = flight && keep_early(flight, record);

        ht_unlock(&all.lock);
        /* Its launch has failed or retired, so the work belongs to no call. */
        if (!kept)
            ht_hip_report_record(record,
                                 &(struct ht_hip_origin){
                                     .launch.entry_ticks = ht_process.session.page->origin.ticks});
    }
    if (sweep_is_due)
        ht_hip_flights_sweep(is_overtaken_long_ago, now);
}

/* A call on a stream that is capturing makes no command, nor does a copy within the host. */
static uint32_t records_expected(const struct ht_hip_questions *asked, uint32_t kernels)
{
    if (kernels == HT_HIP_ANY_NUMBER)
        return asked->about_dispatch || asked->about_copies ? HT_HIP_ANY_NUMBER : 0;
    return (asked->about_dispatch ? kernels : 0) + asked->about_copies;
}

void ht_hip_flight_launched(struct ht_hip_flight *flight, const struct ht_gpu_work *work,
                            uint32_t kernels)
{
    struct ht_hip_origin *origin = &flight->origin;
    struct ht_hip_early early;

    if (!ht_hip_tracer_stop_listening(&flight->questions, work))
        ht_device_lost();

    uint32_t expected = work ? records_expected(&flight->questions, kernels) : 0;
    int device = ht_hip_stream_device(origin->place.stream);
    origin->place.device = (uint32_t)HT_MAX(device, 0);
    origin->is_single = expected == 1;
    if (work)
        origin->work = *work;

    ht_lock(&all.lock);
    struct ht_hip_stream *stream =
        expected || flight->first_early ? stream_at(&origin->place) : NULL;
    if (!stream) {
        take_out(flight);
        recycle(flight);
        ht_unlock(&all.lock);
        if (expected)
            ht_device_lost();
        return;
    }
    stream->flights++;
    ht_unlock(&all.lock);
    origin->launch = ht_device_launched(flight->call);

    ht_lock(&all.lock);
    flight->stream = stream;
    flight->horizon = HT_HIP_OUR_ID | all.last_id;
    flight->expected = expected;
    flight->users = 1;
    while (take_early(flight, &early))
        report(flight, &early.record);
    stop_using(flight);
}

void ht_hip_flights_forked(void)
{
    memset(&all, 0, sizeof all);
}
