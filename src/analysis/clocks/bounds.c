/* Turning MPI's messages and collectives into bounds on hosts' clocks. */
#include "analysis/clocks/clocks.h"
#include "analysis/mpi/job.h"

/* MPI_Init returns early in a stream, or is not worth looking for. */
#define PACKETS_TO_INIT 4

struct gathering {
    struct ht_links *links;
    struct ht_map hosts; /* numbers their addresses */
    int32_t lowest_rank;
};

/* Whether shifts that meet `tight` must meet `loose`: it took longer by more than they can change.
 */
static bool implies(struct ht_bound tight, struct ht_bound loose)
{
    int64_t longer = (int64_t)(loose.arrived_ns - loose.sent_ns - tight.arrived_ns + tight.sent_ns);
    uint64_t apart =
        ht_distance(tight.sent_ns, loose.sent_ns) + ht_distance(tight.arrived_ns, loose.arrived_ns);

    return longer >= 0 && (uint64_t)longer >= apart >> HT_MOST_DRIFT;
}

static size_t host_of(const struct gathering *gathering, const struct ht_host *host)
{
    return ht_map_find(&gathering->hosts, (const void *)&host, sizeof(void *));
}

static uint64_t unshifted(const struct ht_host *host, uint64_t ns)
{
    return ns - (host->shifts.count ? (uint64_t)host->shifts.items[0].ns : 0);
}

static void add_order(struct gathering *gathering, const struct ht_mpi_rank *first,
                      uint64_t begun_ns, const struct ht_mpi_rank *second, uint64_t done_ns)
{
    const struct ht_host *from = first->process->host, *to = second->process->host;

    if (from == to || !done_ns)
        return;

    struct ht_bound bound = {unshifted(from, begun_ns), unshifted(to, done_ns)};
    size_t key[] = {host_of(gathering, from), host_of(gathering, to)};
    struct ht_link *link = ht_dict_add(&gathering->links->links, key, sizeof key, sizeof *link);

    link->from = key[0];
    link->to = key[1];
    gathering->links->broken |= bound.arrived_ns < bound.sent_ns;
    while (link->bounds.count && implies(bound, link->bounds.items[link->bounds.count - 1]))
        link->bounds.count--;
    if (!link->bounds.count || !implies(link->bounds.items[link->bounds.count - 1], bound))
        HT_PUSH(link->bounds, bound);
}

/* `cause` was posted before `effect` could complete. */
static void add_bound(struct gathering *gathering, const struct ht_mpi_op *cause,
                      const struct ht_mpi_op *effect)
{
    uint64_t done_ns = effect->state == HT_MPI_DONE ? effect->completed.end_ns : 0;

    /* A collective is announced as its last call returns, before that one is marked as done. */
    if (effect->kind == HT_MPI_COLLECTIVE && !effect->has_request)
        done_ns = effect->posted.end_ns;
    add_order(gathering, cause->rank, cause->posted.at.time_ns, effect->rank, done_ns);
}

static void take_match(void *gathering, const struct ht_mpi_match *match)
{
    if (match->certain)
        add_bound(gathering, match->send, match->receive);
}

/* Whether it surely waits for data. MPI lets a collective of no bytes return at once. */
static bool receives(const struct ht_mpi_op *op)
{
    const struct ht_mpi_data *data = &op->received;

    return data->used && !data->varies && ht_mpi_size_of(&data->type, data->count) > 0;
}

/*
 * Only what the standard forces: a barrier, and data that must come from elsewhere. Each member is
 * compared with the root or the first alone, since all pairs would be too many.
 */
static void take_collective(void *gathering, struct ht_mpi_collective *collective)
{
    const struct ht_mpi_comm *comm = collective->comm;
    const struct ht_mpi_op *hub = collective->ops.items[0];
    const char *name = hub->posted.at.class->name;
    bool barrier = strcasestr(name, "barrier");

    if (collective->odd || collective->number == HT_MPI_UNCOUNTED || comm->out_of_step ||
        comm->world->lacks || comm->first_size < comm->size || hub->flow == HT_MPI_NEIGHBORS ||
        (hub->flow == HT_MPI_REDUCE && strcasestr(name, "scan")))
        return;
    HT_EACH (op, collective->ops) {
        if ((*op)->peer != hub->peer)
            return;
        hub = (*op)->member == (*op)->peer ? *op : hub;
    }

    bool rooted = hub->peer != HT_MPI_NO_ROOT;
    bool outward = hub->flow == HT_MPI_BROADCAST || hub->flow == HT_MPI_SCATTER;
    if (rooted && hub->member != hub->peer)
        return;
    HT_EACH (op, collective->ops) {
        if (barrier || ((outward || !rooted) && receives(*op)))
            add_bound(gathering, hub, *op);
        if (barrier || (!(outward && rooted) && receives(hub)))
            add_bound(gathering, *op, hub);
    }
}

static bool is_world(const struct ht_event_class *class)
{
    return class->kind == HT_EVENT_INSTANT && ht_class_has_role(class, "mpi", "world");
}

static bool has_mpi(const struct ht_trace *trace)
{
    HT_EACH (schema, trace->schemas) {
        HT_EACH (class, (*schema)->classes) {
            if (is_world(*class))
                return true;
        }
    }
    return false;
}

static bool find_init(struct ht_trace *trace, const struct ht_stream *stream, uint64_t *job,
                      uint64_t *time_ns)
{
    struct ht_cursor cursor;
    struct ht_record record;
    bool found = false;

    ht_cursor_open(&cursor, trace, stream);
    for (int i = 0; i < PACKETS_TO_INIT && !found && ht_cursor_next_packet(&cursor); i++) {
        while (!found && ht_cursor_next_in_packet(&cursor, &record))
            found = is_world(record.class);
    }
    if (found) {
        *job = ht_record_number(&record, "job");
        *time_ns = ht_host_time(stream->host, record.ticks);
    }
    ht_cursor_close(&cursor);
    return found;
}

/*
 * Were one host an hour behind, all of it would be read before the others, and all its messages
 * held meanwhile. So for this reading, each job's MPI_Init is taken to end everywhere at once.
 */
static void shift_roughly(struct ht_trace *trace)
{
    struct ht_dict jobs = {0};

    HT_EACH (stream, trace->streams) {
        uint64_t job, time_ns;

        if (!stream->host->shifts.count && find_init(trace, stream, &job, &time_ns)) {
            uint64_t *first = ht_dict_add(&jobs, &job, sizeof job, sizeof *first);

            *first = *first ? *first : time_ns;
            HT_PUSH(stream->host->shifts, (struct ht_shift){0, (int64_t)(*first - time_ns)});
        }
    }
    ht_dict_free(&jobs);
}

/*
 * Where calls are missing nothing can be paired. All that is left is that MPI_Init, though the
 * standard does not say so, waits for the other ranks in both Open MPI and MPICH.
 * MPI_Session_init need not.
 */
static void add_starts(struct gathering *gathering, const struct ht_mpi_job *job,
                       const struct ht_steps *steps, const struct ht_dict *started)
{
    struct ht_dict firsts = {0};

    HT_EACH (process, steps->processes) {
        const struct ht_mpi_rank *rank = ht_mpi_rank_of(job, *process);
        const uint64_t *ended = ht_dict_find(started, &(*process)->index, sizeof(size_t));

        if (!rank || !rank->world || !rank->world->lacks || !rank->init.time_ns || !ended ||
            rank->session.class)
            continue;

        struct start {
            const struct ht_mpi_rank *rank;
            uint64_t ended_ns;
        } *first = ht_dict_add(&firsts, (const void *)&rank->world, sizeof(void *), sizeof *first);
        if (!first->rank)
            *first = (struct start){rank, *ended};
        add_order(gathering, first->rank, first->rank->init.time_ns, rank, *ended);
        add_order(gathering, rank, rank->init.time_ns, first->rank, first->ended_ns);
    }
    ht_dict_free(&firsts);
}

static void read_all(struct gathering *gathering, struct ht_trace *trace)
{
    static const struct ht_mpi_hooks hooks = {.matched = take_match, .collective = take_collective};
    struct ht_dict started = {0}; /* when MPI_Init ended, by process */
    struct ht_steps steps;

    ht_steps_open(&steps, trace);

    struct ht_mpi_job *job = ht_mpi_open(&steps, &hooks, gathering);
    for (const struct ht_step *step; (step = ht_steps_next(&steps));) {
        ht_mpi_step(job, step);
        if (is_world(step->record->class))
            *(uint64_t *)ht_dict_add(&started, &step->thread->process->index, sizeof(size_t),
                                     sizeof(uint64_t)) = step->time_ns;
    }
    ht_mpi_finish(job);
    add_starts(gathering, job, &steps, &started);
    ht_dict_free(&started);
    HT_EACH (process, steps.processes) {
        if ((*process)->rank >= 0 && (*process)->rank < gathering->lowest_rank) {
            gathering->lowest_rank = (*process)->rank;
            gathering->links->reference = host_of(gathering, (*process)->host);
        }
    }
    ht_mpi_close(job);
    ht_steps_close(&steps);
}

static void forget_losses(const struct ht_trace *trace)
{
    HT_EACH (host, trace->hosts)
        (*host)->events_missing = (*host)->events_discarded = (*host)->events_dropped = 0;
}

void ht_links_gather(struct ht_links *links, struct ht_trace *trace)
{
    struct gathering gathering = {links, .lowest_rank = INT32_MAX};
    unsigned problems = trace->problems;
    bool quiet = trace->quiet;

    *links = (struct ht_links){0};
    if (!has_mpi(trace))
        return;
    HT_EACH (host, trace->hosts)
        ht_map_add(&gathering.hosts, (const void *)host, sizeof(void *));

    /* The reading that follows will say what is wrong with the trace. */
    trace->quiet = true;
    shift_roughly(trace);
    forget_losses(trace);
    read_all(&gathering, trace);
    forget_losses(trace);
    HT_EACH (host, trace->hosts)
        (*host)->shifts.count = 0;
    trace->quiet = quiet;
    trace->problems = problems;
    ht_map_free(&gathering.hosts);
}

void ht_links_free(struct ht_links *links)
{
    HT_EACH (link, links->links.values)
        free(((struct ht_link *)*link)->bounds.items);
    ht_dict_free(&links->links);
}
