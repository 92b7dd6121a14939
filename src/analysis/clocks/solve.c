/*
 * Finding shifts that meet all the bounds. Each end of a bound is a point with a shift of its own.
 * A bound limits the difference of two shifts, and so does the drift that is allowed between a
 * host's neighbouring points. Such a system is solved by longest paths.
 */
#include "analysis/clocks/clocks.h"

#include <string.h>

/* The drifts that are tried, as 2^-this: none, then from 0.25 in a million up to the most. */
#define NO_DRIFT 63
#define LEAST_DRIFT 22
#define DRIFT_STEP 2

/* A message gets this long at least, so that rounding cannot put its ends in the wrong order. */
#define LEAST_FLIGHT_NS 8

/* How far a shift goes past the least that would do, if that stays short of the middle. */
#define LIKELY_FLIGHT_NS 20000

/* Paths that still grow after so many visits to the average host are going round a cycle. */
#define VISITS 128

#define UNBOUNDED (INT64_MIN / 4)

/* Hosts further apart than this, some decades, are damaged, and sums would overflow. */
#define FARTHEST (INT64_MAX / 4)

struct edge {
    size_t from, to; /* points */
    size_t host;     /* of `to` */
    int64_t least;   /* of the shift at `to` less that at `from` */
};

/* To find the most that each shift may be, the signs and the edges are turned round. */
enum direction { FORWARD, BACKWARD };

struct clock {
    HT_VECTOR(uint64_t) times;
    size_t first; /* the number of its first point */
    HT_VECTOR(struct edge) edges[2];
    bool queued;
};

struct system {
    struct clock *clocks;
    size_t count, points, reference;
    unsigned drift;
};

static int compare_times(const void *a, const void *b)
{
    return HT_ORDER(*(const uint64_t *)a, *(const uint64_t *)b);
}

static void number_points(struct system *system, struct clock *clock)
{
    size_t kept = 0;

    HT_SORT(clock->times, compare_times);
    HT_EACH (time, clock->times) {
        if (!kept || clock->times.items[kept - 1] != *time)
            clock->times.items[kept++] = *time;
    }
    clock->times.count = kept;
    clock->first = system->points;
    system->points += kept;
}

static size_t point_at(const struct clock *clock, uint64_t time)
{
    const uint64_t *found =
        bsearch(&time, clock->times.items, clock->times.count, sizeof time, compare_times);

    return clock->first + (size_t)(found - clock->times.items);
}

static void add_edges(struct system *system, const struct ht_link *link)
{
    struct clock *sender = &system->clocks[link->from], *receiver = &system->clocks[link->to];

    HT_EACH (bound, link->bounds) {
        size_t from = point_at(sender, bound->sent_ns), to = point_at(receiver, bound->arrived_ns);
        int64_t least = (int64_t)(bound->sent_ns - bound->arrived_ns + LEAST_FLIGHT_NS);

        if (least > -FARTHEST && least < FARTHEST) {
            HT_PUSH(sender->edges[FORWARD], (struct edge){from, to, link->to, least});
            HT_PUSH(receiver->edges[BACKWARD], (struct edge){to, from, link->from, least});
        }
    }
}

static void build(struct system *system, const struct ht_links *links)
{
    HT_EACH (each, links->links.values) {
        const struct ht_link *link = *each;

        HT_EACH (bound, link->bounds) {
            HT_PUSH(system->clocks[link->from].times, bound->sent_ns);
            HT_PUSH(system->clocks[link->to].times, bound->arrived_ns);
        }
    }
    for (size_t i = 0; i < system->count; i++)
        number_points(system, &system->clocks[i]);
    HT_EACH (link, links->links.values)
        add_edges(system, *link);

    /* A rank 0 that has no messages says nothing of the others. */
    for (size_t i = 0; i < system->count && !system->clocks[system->reference].times.count; i++)
        system->reference = i;
}

static bool raise_to(int64_t *shift, int64_t from, int64_t more)
{
    bool raised = from > UNBOUNDED && from + more > *shift;

    *shift = raised ? from + more : *shift;
    return raised;
}

static void limit_drift(const struct system *system, const struct clock *clock, int64_t *shifts)
{
    const uint64_t *times = clock->times.items;
    int64_t *own = shifts + clock->first;

    for (size_t i = 1; i < clock->times.count; i++)
        raise_to(&own[i], own[i - 1], -(int64_t)((times[i] - times[i - 1]) >> system->drift));
    for (size_t i = clock->times.count; i-- > 1;)
        raise_to(&own[i - 1], own[i], -(int64_t)((times[i] - times[i - 1]) >> system->drift));
}

/* Raises shifts by as little as meets every edge. False if the reference's would have to move. */
static bool settle(struct system *system, enum direction direction, int64_t *shifts)
{
    size_t *queue = ht_zalloc(system->count * sizeof *queue), head = 0, tail = 0;
    bool ok = true;

    for (size_t i = 0; i < system->count; i++) {
        system->clocks[i].queued = true;
        queue[tail++] = (system->reference + i) % system->count;
    }
    while (ok && head < tail) {
        struct clock *clock = &system->clocks[queue[head++ % system->count]];

        clock->queued = false;
        limit_drift(system, clock, shifts);
        HT_EACH (edge, clock->edges[direction]) {
            if (!ok || !raise_to(&shifts[edge->to], shifts[edge->from], edge->least))
                continue;
            ok = edge->host != system->reference && shifts[edge->to] < FARTHEST;
            if (!system->clocks[edge->host].queued)
                queue[tail++ % system->count] = edge->host;
            system->clocks[edge->host].queued = true;
        }
        ok &= head < VISITS * system->count;
    }
    free(queue);
    return ok;
}

static bool find_limits(struct system *system, enum direction direction, int64_t *limits)
{
    const struct clock *reference = &system->clocks[system->reference];

    for (size_t i = 0; i < system->points; i++)
        limits[i] = i - reference->first < reference->times.count ? 0 : UNBOUNDED;
    return settle(system, direction, limits);
}

/* A clock that may be right is left alone. Else the least shift would make a message instant. */
static int64_t choose(int64_t least, int64_t most)
{
    int64_t margin = HT_MIN((most - least) / 2, LIKELY_FLIGHT_NS);

    return least > 0 ? least + margin : most < 0 ? most - margin : 0;
}

static bool try_drift(struct system *system, unsigned drift, int64_t *shifts, int64_t *scratch)
{
    system->drift = drift;
    if (!find_limits(system, FORWARD, shifts) || !find_limits(system, BACKWARD, scratch))
        return false;
    for (size_t i = 0; i < system->points; i++)
        shifts[i] = choose(shifts[i], -scratch[i]);
    return settle(system, FORWARD, shifts);
}

/* Of a run of equal shifts only the ends are kept. */
static void keep_shifts(const struct clock *clock, const int64_t *shifts, struct ht_host *host)
{
    const int64_t *own = shifts + clock->first;

    for (size_t i = 0; i < clock->times.count; i++) {
        if (!i || own[i] != own[i - 1] || (i + 1 < clock->times.count && own[i] != own[i + 1]))
            HT_PUSH(host->shifts, (struct ht_shift){clock->times.items[i], own[i]});
    }
}

bool ht_links_solve(const struct ht_links *links, struct ht_trace *trace)
{
    struct system system = {ht_zalloc(trace->hosts.count * sizeof *system.clocks),
                            trace->hosts.count, .reference = links->reference};

    build(&system, links);

    int64_t *shifts = ht_zalloc(2 * system.points * sizeof *shifts);
    bool solved = try_drift(&system, NO_DRIFT, shifts, shifts + system.points);
    for (unsigned drift = LEAST_DRIFT; !solved && drift >= HT_MOST_DRIFT; drift -= DRIFT_STEP)
        solved = try_drift(&system, drift, shifts, shifts + system.points);
    for (size_t i = 0; i < system.count; i++) {
        struct clock *clock = &system.clocks[i];

        if (solved)
            keep_shifts(clock, shifts, trace->hosts.items[i]);
        free(clock->times.items);
        free(clock->edges[FORWARD].items);
        free(clock->edges[BACKWARD].items);
    }
    free(shifts);
    free(system.clocks);
    return solved;
}
