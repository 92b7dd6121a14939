/* Which rank sent how much to which, and in what sizes. Neighbours share a cell in a large job. */
#include "analysis/mpi/job.h"
#include "analysis/report/page.h"

#define SIDE 128

struct cell {
    uint64_t messages, bytes;
};

struct ht_page_messages {
    struct ht_mpi_job *job;
    struct cell cells[SIDE][SIDE]; /* by sender, then receiver */
    struct cell sizes[65];         /* by the number of bits in the size */
    unsigned shift;                /* a cell is 2^shift ranks wide */
    uint64_t ranks;
    uint64_t sent, shown;
};

static void add(struct cell *sum, struct cell more)
{
    sum->messages += more.messages;
    if (__builtin_add_overflow(sum->bytes, more.bytes, &sum->bytes))
        sum->bytes = UINT64_MAX;
}

static void widen(struct ht_page_messages *all)
{
    for (size_t from = 0; from < SIDE; from++) {
        for (size_t to = 0; to < SIDE; to++) {
            struct cell moved = all->cells[from][to];

            all->cells[from][to] = (struct cell){0};
            add(&all->cells[from / 2][to / 2], moved);
        }
    }
    all->shift++;
}

/* A send's `user` says that it has been counted. */
static void count(struct ht_page_messages *all, struct ht_mpi_op *send, int32_t to, uint64_t bytes)
{
    int32_t from = send->rank->number, size = send->comm->world->comm->size;

    if (send->user || from < 0 || to < 0)
        return;
    send->user = all;
    all->ranks = HT_MAX(all->ranks, (uint64_t)HT_MAX(HT_MAX(from, to), size - 1) + 1);
    while ((all->ranks - 1) >> all->shift >= SIDE)
        widen(all);
    add(&all->cells[from >> all->shift][to >> all->shift], (struct cell){1, bytes});
    add(&all->sizes[bytes ? 64 - __builtin_clzll(bytes) : 0], (struct cell){1, bytes});
    all->shown++;
}

static bool is_message(const struct ht_mpi_op *op)
{
    return op->kind == HT_MPI_SEND && op->peer != HT_MPI_NOBODY;
}

static void take_posted(void *user, struct ht_mpi_op *op)
{
    struct ht_page_messages *all = user;

    op->user = NULL;
    all->sent += is_message(op) && op->state == HT_MPI_ACTIVE;
}

/* Most sends say all that is needed, so they count even if the trace lacks their receives. */
static void take_ended(void *user, struct ht_mpi_op *op, bool waited)
{
    struct ht_page_messages *all = user;

    (void)waited;
    if (!is_message(op) || op->user)
        return;
    if (op->state == HT_MPI_WITHDRAWN) {
        all->sent -= all->sent > 0;
        return;
    }

    int64_t bytes = ht_mpi_size_of(&op->sent.type, op->sent.count);
    if (!op->comm || bytes < 0 || op->peer < 0 || op->peer >= ht_mpi_peer_count(op))
        return;

    const struct ht_mpi_rank *peer = ht_mpi_peer(op, op->peer);
    if (op->comm == op->comm->world->comm || peer)
        count(all, op, peer ? peer->number : op->peer, (uint64_t)bytes);
}

static void take_match(void *user, const struct ht_mpi_match *match)
{
    count(user, match->send, match->receive->rank->number, match->bytes);
}

struct ht_page_messages *ht_page_messages_open(struct ht_steps *steps)
{
    static const struct ht_mpi_hooks hooks = {
        .posted = take_posted, .ended = take_ended, .matched = take_match};
    struct ht_page_messages *all = ht_zalloc(sizeof *all);

    all->job = ht_mpi_open(steps, &hooks, all);
    return all;
}

void ht_page_messages_step(struct ht_page_messages *all, const struct ht_step *step)
{
    ht_mpi_step(all->job, step);
}

/* Those that are not empty, each as its index, its messages and its bytes. */
static void write_cells(struct ht_page *page, const char *key, const struct cell *cells,
                        size_t count)
{
    ht_page_begin(page, key, '[');
    for (size_t i = 0; i < count; i++) {
        if (!cells[i].messages)
            continue;
        ht_page_begin(page, NULL, '[');
        ht_page_number(page, NULL, i);
        ht_page_number(page, NULL, cells[i].messages);
        ht_page_number(page, NULL, cells[i].bytes);
        ht_page_end(page, ']');
    }
    ht_page_end(page, ']');
}

void ht_page_add_messages(struct ht_page *page, struct ht_page_messages *all)
{
    ht_mpi_finish(all->job);
    ht_mpi_close(all->job);
    ht_page_begin(page, "messages", '{');
    ht_page_number(page, "ranks", all->ranks);
    ht_page_number(page, "ranks_a_cell", UINT64_C(1) << all->shift);
    ht_page_number(page, "left_out", all->sent - HT_MIN(all->shown, all->sent));
    write_cells(page, "sizes", all->sizes, HT_COUNT(all->sizes));
    ht_page_begin(page, "rows", '[');
    for (size_t from = 0; from << all->shift < all->ranks; from++)
        write_cells(page, NULL, all->cells[from], SIDE);
    ht_page_end(page, ']');
    ht_page_end(page, '}');
    free(all);
}
