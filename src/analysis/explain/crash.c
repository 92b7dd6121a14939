/* The explainer of crashes: following each process to its end. */
#include "analysis/explain/crash.h"

/* A handler that is reporting a crash makes no more calls than this, and takes no longer. */
#define HANDLER_CALLS 16
#define HANDLER_TIME (30 * HT_SECOND)

/* Threads that fault this close together have met the same fault. */
#define TOGETHER HT_SECOND

enum kind {
    UNKNOWN,
    OTHER,
    CALL,
    MPI_INIT,
    MPI_ABORT,
    CONTEXT,
    SIGNAL,
    EXIT,
    PROCESS_END,
    ABORT,
    PYTHON_FRAME,
    EXCEPTION,
};

static enum kind learn(const struct ht_event_class *class)
{
    static const char *const own[] = {"context", "signal",       "exit",     "process_end",
                                      "abort",   "python_frame", "exception"};

    for (size_t i = 0; class->is_own && i < HT_COUNT(own); i++) {
        if (strcmp(class->name, own[i]) == 0)
            return CONTEXT + i;
    }
    if (class->kind != HT_EVENT_ENTRY || class->python_role)
        return OTHER;
    return ht_class_has_role(class, "mpi", "abort") ? MPI_ABORT
           : ht_class_has_role(class, "mpi", "init") || ht_class_has_role(class, "mpi", "session")
               ? MPI_INIT
               : CALL;
}

static void *start(struct ht_explanation *explanation)
{
    struct ht_crashes *crashes = ht_zalloc(sizeof *crashes);

    crashes->explanation = explanation;
    crashes->kinds = ht_zalloc(explanation->steps.trace->class_count);
    return crashes;
}

static struct ht_fate *fate_of(struct ht_crashes *crashes, const struct ht_step *step)
{
    const struct ht_traced_process *process = step->thread->process;

    if (HT_UNLIKELY(process->index == crashes->fates.count)) {
        HT_PUSH(crashes->fates, ht_zalloc(sizeof(struct ht_fate)));
        crashes->fates.items[process->index]->process = process;
        crashes->fates.items[process->index]->stream = step->cursor->stream;
        crashes->fates.items[process->index]->first_ns = step->time_ns;
    }
    if (HT_UNLIKELY(step->thread->index == crashes->last_calls.count)) {
        HT_PUSH(crashes->last_calls, (struct ht_last_calls){0});
        HT_PUSH(crashes->fates.items[process->index]->threads, step->thread);
    }
    return crashes->fates.items[process->index];
}

static void remember_call(struct ht_last_calls *last, const struct ht_step *step)
{
    struct ht_past_call call = {ht_moment_of(step->thread, step->call), 1,
                                ht_record_failed(step->record)};

    if (last->count && last->items->at.class == call.at.class &&
        last->items->at.origin == call.at.origin && last->items->failed == call.failed) {
        call.count += last->items->count;
    } else {
        memmove(last->items + 1, last->items, sizeof last->items - sizeof call);
        last->count += last->count < HT_LAST_CALLS;
    }
    last->items[0] = call;
}

static void follow_work(struct ht_crashes *crashes, struct ht_fate *fate,
                        const struct ht_step *step)
{
    const struct ht_explanation *explanation = crashes->explanation;
    enum ht_event_kind kind = step->record->class->kind;

    if (kind == HT_EVENT_ENTRY && step->call && step->thread->process->device &&
        !step->call->unselected) {
        struct ht_flight *flight =
            ht_dict_add(&fate->work, &step->correlation, sizeof step->correlation, sizeof *flight);

        *flight = (struct ht_flight){
            ht_moment_of(step->thread, step->call),
            ht_kernel_launched(&explanation->kernels, &explanation->objects, step)};
    } else if (kind != HT_EVENT_EXIT || ht_record_failed(step->record)) {
        ht_dict_remove(&fate->work, &step->correlation, sizeof step->correlation);
    }
}

/* A thread that was writing an event when the signal came goes on in another stream. */
static struct ht_last_calls calls_before(const struct ht_crashes *crashes,
                                         const struct ht_fate *fate, int32_t tid)
{
    HT_EACH (thread, fate->threads) {
        if ((*thread)->tid == tid && crashes->last_calls.items[(*thread)->index].count)
            return crashes->last_calls.items[(*thread)->index];
    }
    return (struct ht_last_calls){0};
}

static struct ht_failure begin_failure(struct ht_crashes *crashes, struct ht_fate *fate,
                                       const struct ht_step *step, enum ht_failure_kind kind)
{
    struct ht_failure failure = {.kind = kind,
                                 .at = {.thread = step->thread, .time_ns = step->time_ns},
                                 .stack = fate->stack,
                                 .before = calls_before(crashes, fate, step->thread->tid),
                                 .is_sure = true};

    fate->stack = (struct ht_crash_stack){0};
    return failure;
}

/* Whether it is what the handler of the suspect signal did, or what happened when that returned. */
static bool follows_from_suspect(const struct ht_fate *fate, const struct ht_failure *later)
{
    const struct ht_failure *suspect = &fate->suspect;

    if (!suspect->kind)
        return false;
    if (later->signal == suspect->signal && later->code <= 0 &&
        later->sender_pid == fate->process->pid)
        return true;
    if (later->at.thread->tid != suspect->at.thread->tid)
        return later->signal && later->at.time_ns - suspect->at.time_ns < TOGETHER;
    return later->kind == HT_FAILURE_ABORT || later->stack.in_handler ||
           (later->stack.pc == suspect->stack.pc && later->stack.sp == suspect->stack.sp);
}

static void end_with(struct ht_fate *fate, struct ht_failure ending)
{
    struct ht_failure *noted = &fate->failure;

    /* A program that embeds Python may print an exception, and go on. */
    if (noted->kind == HT_FAILURE_EXCEPTION &&
        (ending.kind == HT_FAILURE_EXCEPTION ||
         (ending.kind == HT_FAILURE_EXIT && !ending.status) ||
         ending.at.time_ns - noted->at.time_ns > HANDLER_TIME))
        ht_failure_forget(noted);

    /* The stack of MPI_Abort is noted later, from inside the call. */
    if (noted->kind == HT_FAILURE_ABORT && !noted->stack.frames.count &&
        noted->at.thread->tid == ending.at.thread->tid) {
        noted->stack = ending.stack;
        ending.stack = (struct ht_crash_stack){0};
    }
    if (!fate->failure.kind && follows_from_suspect(fate, &ending)) {
        fate->failure = fate->suspect;
        fate->failure.is_sure = true;
        fate->suspect = (struct ht_failure){0};
    } else if (!fate->failure.kind && (ending.kind != HT_FAILURE_EXIT || ending.status)) {
        fate->failure = ending;
        ending = (struct ht_failure){0};
    }
    ht_failure_forget(&ending);
    ht_failure_forget(&fate->suspect);
}

static void take_signal(struct ht_crashes *crashes, struct ht_fate *fate,
                        const struct ht_step *step)
{
    struct ht_failure failure = begin_failure(crashes, fate, step, HT_FAILURE_SIGNAL);
    uint64_t handling = ht_record_number(step->record, "handled");

    failure.signal = (int)ht_record_number(step->record, "number");
    failure.code = (int)ht_record_number(step->record, "code");
    failure.address = ht_record_number(step->record, "address");
    failure.sender_pid = (int32_t)ht_record_number(step->record, "sender_pid");
    failure.page = (enum ht_page)ht_record_number(step->record, "page");
    failure.handled = handling != HT_HANDLING_FATAL;
    failure.is_sure = !failure.handled;
    if (handling == HT_HANDLING_FATAL) {
        end_with(fate, failure);
    } else if (handling != HT_HANDLING_PROGRAM) {
        /* Another thread may merely have met the same fault. */
        if (fate->suspect.kind && fate->suspect.at.thread->tid == step->thread->tid)
            ht_failure_forget(&fate->suspect);
        ht_failure_forget(&failure);
    } else if (follows_from_suspect(fate, &failure)) {
        ht_failure_forget(&failure);
    } else {
        ht_failure_forget(&fate->suspect);
        fate->suspect = failure;
        fate->calls_since_suspect = 0;
    }
}

static bool shows_recovery(struct ht_fate *fate, const struct ht_step *step)
{
    const struct ht_moment *at = &fate->suspect.at;

    return step->time_ns - HT_MIN(step->time_ns, at->time_ns) > HANDLER_TIME ||
           (step->call && step->thread->tid == at->thread->tid &&
            (step->call->time_ns < at->time_ns || ++fate->calls_since_suspect > 2 * HANDLER_CALLS));
}

static const char *text_of(struct ht_crashes *crashes, const struct ht_step *step,
                           const char *field)
{
    size_t length;
    const char *text = ht_record_text(step->record, field, &length);

    return ht_map_intern(&crashes->explanation->texts, text, length);
}

static void take_python_frame(struct ht_crashes *crashes, struct ht_fate *fate,
                              const struct ht_step *step)
{
    const char *function = text_of(crashes, step, "function"),
               *file = text_of(crashes, step, "file");
    uint64_t key[] = {(uintptr_t)function, (uintptr_t)file, ht_record_number(step->record, "line")};
    struct ht_origin *origin =
        ht_dict_add(&crashes->explanation->python_frames, key, sizeof key, sizeof *origin);

    *origin = (struct ht_origin){
        .resolved = true, .function = (char *)function, .file = (char *)file, .line = (int)key[2]};
    HT_PUSH(fate->stack.python_frames, origin);
}

static void take_exception(struct ht_crashes *crashes, struct ht_fate *fate,
                           const struct ht_step *step)
{
    struct ht_failure failure = begin_failure(crashes, fate, step, HT_FAILURE_EXCEPTION);
    const char *message = text_of(crashes, step, "message");

    /* The first line that has any text. Some libraries put a whole report there. */
    message += strspn(message, "\n= ");

    int length = (int)strcspn(message, "\n");
    char *text =
        ht_format("%s%s%.*s", text_of(crashes, step, "type"), length ? ": " : "", length, message);
    failure.exception = ht_map_intern(&crashes->explanation->texts, text, strlen(text));
    free(text);
    end_with(fate, failure);
}

static void take_own_event(struct ht_crashes *crashes, struct ht_fate *fate,
                           const struct ht_step *step, enum kind kind)
{
    if (kind == CONTEXT) {
        ht_crash_stack_free(&fate->stack);
        fate->stack = ht_crash_unwind(&crashes->unwinder, &crashes->explanation->steps);
    } else if (kind == PYTHON_FRAME) {
        take_python_frame(crashes, fate, step);
    } else if (kind == SIGNAL) {
        take_signal(crashes, fate, step);
    } else if (kind == EXCEPTION) {
        take_exception(crashes, fate, step);
    } else if (kind == ABORT) {
        end_with(fate, begin_failure(crashes, fate, step, HT_FAILURE_MPI_ERROR));
    } else if (kind == EXIT) {
        struct ht_failure failure = begin_failure(crashes, fate, step, HT_FAILURE_EXIT);

        failure.status = (int)ht_record_number(step->record, "status");
        fate->said_exit = fate->said_status = true;
        if (!ht_exit_has_place(&failure.stack))
            ht_crash_stack_free(&failure.stack);
        end_with(fate, failure);
    } else {
        /* An exit with a status other than 0 has been noted by now. */
        if (fate->failure.kind == HT_FAILURE_EXCEPTION && !fate->said_status)
            ht_failure_forget(&fate->failure);
        fate->said_exit = true;
        ht_failure_forget(&fate->suspect);
    }
}

static void take_step(void *state, const struct ht_step *step)
{
    struct ht_crashes *crashes = state;
    struct ht_fate *fate = fate_of(crashes, step);
    const struct ht_event_class *class = step->call ? step->call->entry.class : step->record->class;
    uint8_t *kind = &crashes->kinds[class->serial];

    if (HT_UNLIKELY(*kind == UNKNOWN))
        *kind = (uint8_t)learn(class);
    if (HT_UNLIKELY(fate->suspect.kind) && step->call && shows_recovery(fate, step))
        ht_failure_forget(&fate->suspect);
    if (step->correlation)
        follow_work(crashes, fate, step);
    if (*kind >= CONTEXT)
        take_own_event(crashes, fate, step, *kind);
    if (*kind == OTHER || !step->call)
        return;

    fate->last_call_ns = HT_MAX(fate->last_call_ns, step->call->time_ns);
    fate->started_mpi |= *kind == MPI_INIT;
    if (step->record->class->kind == HT_EVENT_EXIT) {
        remember_call(&crashes->last_calls.items[step->thread->index], step);
        if (*kind == MPI_ABORT && fate->failure.kind == HT_FAILURE_ABORT &&
            ht_record_failed(step->record))
            ht_failure_forget(&fate->failure);
    } else if (*kind == MPI_ABORT) {
        struct ht_failure failure = begin_failure(crashes, fate, step, HT_FAILURE_ABORT);

        failure.at = ht_moment_of(step->thread, step->call);
        failure.status = (int)ht_record_number(step->record, "errorcode");
        end_with(fate, failure);
    }
}

static void finish(void *state)
{
    struct ht_crashes *crashes = state;

    ht_crashes_find_ends(crashes);
    ht_crashes_choose(crashes);
    ht_crashes_set_deaths(crashes);
    ht_crashes_report_stopped(crashes);
}

/* What is said of a process that was killed depends on whether a hang has been found. */
static void afterword(void *state)
{
    struct ht_crashes *crashes = state;

    ht_crashes_report(crashes);
    ht_crashes_report_handled(crashes);
    ht_crashes_list_unseen(crashes);
    HT_EACH (fate, crashes->fates) {
        ht_failure_forget(&(*fate)->failure);
        ht_failure_forget(&(*fate)->suspect);
        ht_crash_stack_free(&(*fate)->stack);
        free((*fate)->threads.items);
        ht_dict_free(&(*fate)->work);
        free(*fate);
    }
    ht_crash_unwinder_free(crashes->unwinder);
    free(crashes->fates.items);
    free(crashes->logged.items);
    free(crashes->last_calls.items);
    free(crashes->kinds);
    free(crashes);
}

static const struct ht_explainer explainer = {HT_EXPLAIN_CRASHES, start, take_step, finish,
                                              afterword};
HT_REGISTER(explainers, explainer);
