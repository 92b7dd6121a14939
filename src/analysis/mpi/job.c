/* The life of the model, and which part of it each step goes to. */
#include "analysis/mpi/parts.h"

struct ht_mpi_job *ht_mpi_open(struct ht_steps *steps, const struct ht_mpi_hooks *hooks, void *user)
{
    struct ht_mpi_job *job = ht_zalloc(sizeof *job);

    job->steps = steps;
    job->hooks = *hooks;
    job->user = user;
    job->classes = ht_zalloc(steps->trace->class_count * sizeof(struct ht_mpi_class *));
    return job;
}

const struct ht_mpi_class *ht_mpi_class(struct ht_mpi_job *job, const struct ht_event_class *class)
{
    struct ht_mpi_class **known = &job->classes[class->serial];

    if (HT_UNLIKELY(!*known))
        ht_mpi_class_learn(*known = ht_zalloc(sizeof **known), class);
    return *known;
}

struct ht_mpi_rank *ht_mpi_rank_of(const struct ht_mpi_job *job,
                                   const struct ht_traced_process *process)
{
    return process->index < job->ranks.count ? job->ranks.items[process->index] : NULL;
}

/* Polls that the mode leaves out still say what they found, so only filters lose those. */
static void learn_options(struct ht_mpi_job *job, struct ht_mpi_rank *rank)
{
    const struct ht_traced_process *process = rank->process;
    struct ht_mpi_handles *handles = rank->handles;

    HT_EACH (each, process->host->schema->classes) {
        const struct ht_event_class *class = *each;

        if (class->kind != HT_EVENT_ENTRY || class->is_bookkeeping ||
            !(ht_mpi_class(job, class)->action || ht_class_has_role(class, "window", NULL)))
            continue;
        if (class->call_class == HT_CLASS_TRANSFER)
            handles->ordinary = class;
        if (!ht_filters_select(process->only, process->skip, class->name))
            handles->filtered = "--only or --skip left calls out";
        if (handles->ordinary && !process->only && !process->skip)
            break;
    }
}

static struct ht_mpi_rank *rank_for(struct ht_mpi_job *job, const struct ht_traced_process *process)
{
    while (job->ranks.count <= process->index)
        HT_PUSH(job->ranks, NULL);

    struct ht_mpi_rank **rank = &job->ranks.items[process->index];
    if (!*rank) {
        *rank = ht_zalloc(sizeof **rank);
        **rank = (struct ht_mpi_rank){.index = job->rank_count++,
                                      .process = process,
                                      .number = process->rank,
                                      .handles = ht_zalloc(sizeof(struct ht_mpi_handles))};
        learn_options(job, *rank);
    }
    return *rank;
}

const char *ht_mpi_lacks(const struct ht_mpi_rank *rank)
{
    const struct ht_mpi_handles *handles = rank->handles;

    return handles->filtered ? handles->filtered
                             : ht_process_lacks(rank->process, handles->ordinary);
}

static void note_gaps(const struct ht_mpi_rank *rank)
{
    if (rank && rank->world && !rank->world->lacks)
        rank->world->lacks = ht_mpi_lacks(rank);
}

static void drop_frame(struct ht_mpi_job *job, struct ht_mpi_frame *frame)
{
    ht_mpi_drop(job, frame->ops[0]);
    ht_mpi_drop(job, frame->ops[1]);
    *frame = (struct ht_mpi_frame){0};
}

static void learn_layout(struct ht_mpi_status_layout *layout, const struct ht_record *record)
{
    *layout = (struct ht_mpi_status_layout){
        .known = true,
        .cancelled = (uint8_t)ht_record_number(record, "cancelled"),
        .low = (uint8_t)ht_record_number(record, "low"),
        .high = (uint8_t)ht_record_number(record, "high"),
        .high_shift = ht_record_number(record, "high_shift") & 1,
    };
}

static void take_instant(struct ht_mpi_turn *turn, const struct ht_mpi_thread *thread)
{
    switch (turn->entry.class->action) {
    case HT_MPI_ON_WORLD:
        ht_mpi_join_world(turn);
        note_gaps(turn->rank);
        break;
    case HT_MPI_ON_STATUS_LAYOUT:
        learn_layout(&turn->rank->handles->layout, turn->entry.record);
        break;
    case HT_MPI_ON_COMMUNICATOR:
        ht_mpi_join_comm(turn, thread->last_call);
        break;
    default:
        ht_mpi_leave(turn);
    }
}

static void count_threads(struct ht_mpi_rank *rank, const struct ht_step *step)
{
    struct ht_mpi_handles *handles = rank->handles;

    if (step->record->class->kind == HT_EVENT_EXIT) {
        handles->open_calls--;
        return;
    }
    if (handles->thread && handles->thread != step->thread) {
        rank->threaded = true;
        rank->concurrent |= handles->open_calls > 0;
    }
    handles->thread = step->thread;
    handles->open_calls += step->record->class->kind == HT_EVENT_ENTRY;
}

void ht_mpi_step(struct ht_mpi_job *job, const struct ht_step *step)
{
    const struct ht_record *first = step->call ? &step->call->entry : step->record;
    const struct ht_mpi_class *class = ht_mpi_class(job, first->class);

    if (HT_UNLIKELY(step->thread->process->has_gaps))
        note_gaps(ht_mpi_rank_of(job, step->thread->process));
    if (!class->action)
        return;
    while (job->threads.count <= step->thread->index)
        HT_PUSH(job->threads, (struct ht_mpi_thread){0});

    struct ht_mpi_thread *thread = &job->threads.items[step->thread->index];
    struct ht_mpi_frame own = {0};
    struct ht_mpi_turn turn = {
        job, rank_for(job, step->thread->process), {first, class}, .frame = &own};
    if (class->action >= HT_MPI_ON_REQUEST || class->action == HT_MPI_ON_COMPLETED)
        count_threads(turn.rank, step);
    if (!step->call) {
        turn.exit = turn.entry;
        turn.call.at = (struct ht_moment){NULL, step->thread, NULL, step->time_ns};
        turn.call.end_ns = step->time_ns;
        take_instant(&turn, thread);
        drop_frame(job, &own);
        return;
    }
    while (thread->frames.count <= step->depth)
        HT_PUSH(thread->frames, (struct ht_mpi_frame){0});
    turn.frame = &thread->frames.items[step->depth];
    turn.call = (struct ht_mpi_call){ht_moment_of(step->thread, step->call), step->call->id, 0};
    if (step->record->class->kind == HT_EVENT_ENTRY) {
        drop_frame(job, turn.frame);
        turn.frame->id = step->call->id;
        ht_mpi_enter(&turn);
    } else {
        turn.exit = (struct ht_mpi_event){step->record, ht_mpi_class(job, step->record->class)};
        turn.call.end_ns = step->time_ns;
        turn.failed = ht_record_failed(step->record);
        thread->last_call = turn.call.at;
        ht_mpi_leave(&turn);
        drop_frame(job, turn.frame);
    }
}

const struct ht_mpi_op *ht_mpi_op_of(const struct ht_mpi_job *job, const struct ht_step *step)
{
    if (!step->call || !job->classes[step->call->entry.class->serial]->action)
        return NULL;
    return job->threads.items[step->thread->index].frames.items[step->depth].ops[0];
}

void ht_mpi_finish(struct ht_mpi_job *job)
{
    HT_EACH (each, job->ranks) {
        struct ht_mpi_rank *rank = *each;

        note_gaps(rank);

        /* A process that lives on after its last session may have been about to open another. */
        if (rank && rank->session.class && rank->finalized && !rank->process->exited)
            rank->finalize = (struct ht_moment){0};
    }
    ht_mpi_collectives_finish(job);
    ht_mpi_messages_finish(job);
    HT_EACH (rank, job->ranks) {
        for (size_t i = 0; *rank && i < (*rank)->handles->requests.values.count; i++) {
            const struct ht_mpi_request *request = (*rank)->handles->requests.values.items[i];

            for (struct ht_mpi_op *op = request->first; op; op = op->next_of_request)
                HT_MPI_TELL(job, unfinished, op);
            if (request->plan && !request->first)
                HT_MPI_TELL(job, unfinished, request->plan);
        }
    }
}

static void drop_handles(struct ht_mpi_job *job, struct ht_mpi_rank *rank)
{
    struct ht_mpi_handles *handles = rank->handles;

    ht_mpi_requests_free(job, rank);
    HT_EACH (op, handles->messages.values)
        ht_mpi_drop(job, *(struct ht_mpi_op **)*op);
    ht_dict_free(&handles->messages);
    ht_dict_free(&handles->comms);
    ht_dict_free(&handles->types);
    free(handles);
}

void ht_mpi_close(struct ht_mpi_job *job)
{
    ht_mpi_messages_free(job);
    ht_mpi_collectives_free(job);
    HT_EACH (thread, job->threads) {
        HT_EACH (frame, thread->frames)
            drop_frame(job, frame);
        free(thread->frames.items);
    }
    HT_EACH (rank, job->ranks) {
        if (*rank)
            drop_handles(job, *rank);
    }
    HT_EACH (rank, job->ranks)
        free(*rank);
    HT_EACH (each, job->comms.values) {
        struct ht_mpi_comm *comm = *each;

        free(comm->members);
        free(comm->sides[0].items);
        free(comm->sides[1].items);
    }
    HT_EACH (world, job->worlds)
        free(*world);
    for (size_t i = 0; i < job->steps->trace->class_count; i++)
        free(job->classes[i]);
    ht_dict_free(&job->comms);
    ht_mpi_types_free(&job->types);
    free(job->classes);
    free(job->ranks.items);
    free(job->threads.items);
    free(job->worlds.items);
    free(job->present.items);
    free(job);
}
