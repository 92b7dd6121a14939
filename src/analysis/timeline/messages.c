/*
 * Arrows from sends to receives. Each points at a mark where the receive completed, and not at the
 * call: a receive often begins before its send, and Perfetto turns an arrow that points back.
 */
#include "analysis/mpi/job.h"
#include "analysis/timeline/drawing.h"
#include "util/report.h"
#include "util/table.h"

/* A send's `user` is the track of its call, if an arrow can start there. */
static void take_posted(void *user, struct ht_mpi_op *op)
{
    struct ht_drawing *drawing = user;
    const struct ht_moment *at = &op->posted.at;
    size_t open = at->thread->calls.count;

    op->user = NULL;
    if (op->kind == HT_MPI_SEND && op->comm && op->comm->world->lacks) {
        drawing->messages_in_doubt += ht_drawing_shows(drawing, at->time_ns, at->time_ns);
        return;
    }
    if (op->kind == HT_MPI_SEND && ht_drawing_shows(drawing, at->time_ns, at->time_ns) && open &&
        !at->thread->calls.items[open - 1].unselected)
        op->user = ht_calls_track(drawing, at->thread);
}

static void take_match(void *user, const struct ht_mpi_match *match)
{
    struct ht_drawing *drawing = user;
    const struct ht_mpi_op *send = match->send;
    const struct ht_mpi_call *call = &match->receive->completed;

    /* Just inside the call, since at its very end the mark would follow the slice. */
    uint64_t arrived = call->end_ns - (call->end_ns > call->at.time_ns);
    uint64_t sent = send->posted.at.time_ns;
    if (match->receive->state != HT_MPI_DONE || !call->at.thread || !call->end_ns ||
        !ht_drawing_shows(drawing, arrived, arrived))
        return;
    if (!match->certain) {
        drawing->messages_in_doubt++;
        return;
    }

    const struct ht_track *track = ht_thread_track(drawing, call->at.thread, HT_STACK_CALLS, 0);
    ht_gather_number(drawing, "from_rank", (uint64_t)send->rank->number);
    ht_gather_number(drawing, "tag", (uint64_t)send->tag);
    ht_gather_number(drawing, "bytes", match->bytes);
    ht_draw_begin(drawing, track, arrived, "mpi.event", "message");
    if (sent >= arrived)
        drawing->messages_too_early++;
    else if (send->user && send->posted.end_ns != sent)
        ht_draw_arrow(drawing, "message", ht_drawing_tip(drawing, send->user, sent),
                      ht_drawing_tip(drawing, track, arrived));
    ht_draw_end(drawing, track, arrived);
}

struct ht_mpi_job *ht_messages_open(struct ht_drawing *drawing)
{
    static const struct ht_mpi_hooks hooks = {.posted = take_posted, .matched = take_match};

    return ht_mpi_open(&drawing->steps, &hooks, drawing);
}

void ht_messages_report(const struct ht_drawing *drawing)
{
    if (drawing->messages_in_doubt)
        ht_report("messages with no arrow, as the trace lacks what would pair them: %s",
                  ht_count(drawing->messages_in_doubt).text);
    if (drawing->messages_too_early)
        ht_report("messages with no arrow, as by their hosts' clocks they arrive before they are "
                  "sent: %s",
                  ht_count(drawing->messages_too_early).text);
}
