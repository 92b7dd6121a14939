/* One-sided calls: whether an epoch is open, and whether they fit the target's window. */
#include "analysis/mpi/fields.h"
#include "analysis/validate/mpi.h"

#include <inttypes.h>

/* What each member of a communicator gave to the making of one window. */
struct exposure {
    uint64_t key[3];
    int32_t size, holders, came;
    struct part {
        int64_t bytes, unit; /* a unit of 0: not known, or a dynamic window */
        struct ht_moment created;
    } parts[];
};

struct window {
    struct exposure *exposure; /* NULL if its communicator is not followed */
    struct ht_moment pending;  /* an access that no later call has completed */
    size_t locks;
    bool fenced, started;
};

static bool does(const struct ht_step *step, const char *word)
{
    return ht_class_has_role(step->call->entry.class, "window", word);
}

static struct exposure *expose(struct ht_mpi_check *check, const struct ht_step *step)
{
    const struct ht_mpi_op *op = ht_mpi_op_of(check->job, step);

    if (!op || !op->collective)
        return NULL;

    uint64_t key[] = {(uintptr_t)op->comm->world, op->comm->id, op->collective->number};
    struct exposure *exposure =
        ht_dict_add(&check->exposures, key, sizeof key,
                    sizeof *exposure + (size_t)op->comm->size * sizeof *exposure->parts);
    if (!exposure->came++) {
        memcpy(exposure->key, key, sizeof key);
        exposure->size = op->comm->size;
    }
    if (op->member < exposure->size)
        exposure->parts[op->member] =
            (struct part){(int64_t)ht_record_number(step->record, "size"),
                          (int64_t)ht_record_number(step->record, "disp_unit"), op->posted.at};
    exposure->holders++;
    return exposure;
}

static struct ht_mpi_data data_of(struct ht_mpi_check *check, const struct ht_step *step,
                                  const char *count, const char *type)
{
    const struct ht_event_class *class = step->record->class;
    bool single = !ht_class_field(class, type);

    return (struct ht_mpi_data){
        .count = single ? 1 : (int64_t)ht_record_number(step->record, count),
        .type = ht_mpi_type_in(check->job, step, single ? "datatype" : type),
    };
}

static void check_bounds(struct ht_mpi_check *check, const struct ht_step *step,
                         const struct part *part, const struct ht_mpi_data *target)
{
    const struct ht_mpi_type *type = &target->type;
    __int128 low = (__int128)(int64_t)ht_record_number(step->record, "target_disp") * part->unit +
                   type->true_lb;
    __int128 high = low + (__int128)(target->count - 1) * type->extent + type->true_extent;

    if (part->unit <= 0 || type->extent < 0 || (low >= 0 && high <= part->bytes))
        return;

    struct ht_finding *finding =
        HT_MPI_FIND(check, HT_MPI_WINDOW_BOUNDS, ht_moment_of(step->thread, step->call),
                    "it reaches bytes %" PRId64 " to %" PRId64 " of a window of %" PRId64 " bytes",
                    (int64_t)low, (int64_t)(high - 1), part->bytes);
    ht_ranks_add(&finding->ranks, part->created.thread->process->rank);
    if (finding->count == 1)
        ht_finding_detail(finding, part->created, "created by");
}

static void check_transfer(struct ht_mpi_check *check, const struct ht_step *step,
                           const struct ht_mpi_data *target)
{
    struct ht_moment at = ht_moment_of(step->thread, step->call);
    struct ht_mpi_data origin = data_of(check, step, "origin_count", "origin_datatype");
    const struct ht_mpi_data *from = does(step, "get") ? target : &origin;
    const struct ht_mpi_data *to = from == target ? &origin : target;
    int64_t sent = ht_mpi_size_of(&from->type, from->count),
            room = ht_mpi_size_of(&to->type, to->count);

    /* With MPI_NO_OP, a call that fetches ignores its origin. */
    if (sent < 0 || room < 0 || ht_class_field(step->record->class, "result_addr"))
        return;
    if (origin.count && origin.type.name && !ht_record_number(step->record, "origin_addr"))
        HT_MPI_FIND(check, HT_MPI_INVALID_ARGUMENT, at, "origin_addr is null");
    if (ht_mpi_check_types(check, at, from, to, HT_MIN(sent, room), NULL) && sent > room)
        HT_MPI_FIND(check, HT_MPI_TYPE_MISMATCH, at, "%s does not fit in %s",
                    ht_mpi_amount(from).text, ht_mpi_amount(to).text);
}

static void check_access(struct ht_mpi_check *check, const struct ht_step *step,
                         struct window *window)
{
    struct ht_moment at = ht_moment_of(step->thread, step->call);
    struct ht_mpi_values rank =
        ht_mpi_values_in(step->record, ht_class_field(step->record->class, "target_rank"));
    const char *name = ht_mpi_label(rank, 0);
    int64_t number = (int64_t)ht_mpi_item(rank, 0);
    struct ht_mpi_data target = data_of(check, step, "target_count", "target_datatype");

    if (name && strcmp(name, "MPI_PROC_NULL") == 0)
        return;
    if (!window->fenced && !window->started && !window->locks)
        HT_MPI_FIND(check, HT_MPI_WINDOW_EPOCH, at,
                    "no MPI_Win_fence, MPI_Win_lock or MPI_Win_start has opened an epoch");
    else if (!window->started && !window->locks)
        window->pending = at;
    check_transfer(check, step, &target);
    if (number < 0 || (window->exposure && number >= window->exposure->size))
        HT_MPI_FIND(check, HT_MPI_INVALID_ARGUMENT, at, "the window has no rank %" PRId64, number);
    else if (window->exposure && ht_mpi_size_of(&target.type, target.count) > 0)
        check_bounds(check, step, &window->exposure->parts[number], &target);
}

static void check_closed(struct ht_mpi_check *check, const struct ht_step *step,
                         struct window *window)
{
    struct ht_moment at = ht_moment_of(step->thread, step->call);

    if (window->pending.class) {
        struct ht_finding *finding = HT_MPI_FIND(check, HT_MPI_WINDOW_EPOCH, window->pending,
                                                 "no MPI_Win_fence completes it");

        if (finding->count == 1)
            ht_finding_detail(finding, at, "before");
    } else if (does(step, "free") && (window->locks || window->started)) {
        HT_MPI_FIND(check, HT_MPI_WINDOW_EPOCH, at, "the window is freed before %s",
                    window->locks ? "it is unlocked" : "MPI_Win_complete");
    }
    window->pending = (struct ht_moment){0};
}

static bool asserts_no_more(const struct ht_record *entry)
{
    const struct ht_field *field = ht_class_field(entry->class, "assert");

    for (size_t i = 0; field && i < field->type->labels.count; i++) {
        const struct ht_label *label = &field->type->labels.items[i];

        if (strcmp(label->name, "MPI_MODE_NOSUCCEED") == 0)
            return ht_record_integer(entry, field) & label->value;
    }
    return false;
}

static void synchronize(const struct ht_step *step, struct window *window)
{
    if (does(step, "fence")) {
        window->fenced = !asserts_no_more(&step->call->entry);
        window->pending = (struct ht_moment){0};
    }
    window->locks += does(step, "lock");
    window->locks -= window->locks && does(step, "unlock");
    window->started = does(step, "start") || (window->started && !does(step, "complete"));
}

void ht_mpi_check_window(struct ht_mpi_check *check, const struct ht_step *step)
{
    struct ht_mpi_rank *rank = ht_mpi_rank_of(check->job, step->thread->process);
    bool entering = step->record->class->kind == HT_EVENT_ENTRY;

    if (!rank || !ht_mpi_is_whole(rank) || (!entering && ht_record_failed(step->record)))
        return;

    /* Until its handle is known, a window is filed under the call that makes it. */
    struct ht_dict *windows = &ht_mpi_subject(check, rank)->windows;
    uint64_t key[] = {0, ht_record_number(&step->call->entry, "win")};
    if (does(step, "create")) {
        struct window fresh = {.exposure = entering ? expose(check, step) : NULL};
        const struct window *early = ht_dict_find(windows, &step->call->id, sizeof *key);

        fresh = early ? *early : fresh;
        ht_dict_remove(windows, &step->call->id, sizeof *key);
        key[1] = ht_record_number(step->record, "win");
        *(struct window *)(entering
                               ? ht_dict_add(windows, &step->call->id, sizeof *key, sizeof fresh)
                               : ht_dict_add(windows, key, sizeof key, sizeof fresh)) = fresh;
        return;
    }

    struct window *window = ht_dict_find(windows, key, sizeof key);
    if (!window)
        return;
    if (!entering) {
        synchronize(step, window);
    } else if (does(step, "put") || does(step, "get")) {
        check_access(check, step, window);
    } else if (does(step, "lock") || does(step, "start") || does(step, "free")) {
        check_closed(check, step, window);
    }
    if (entering && does(step, "free")) {
        struct exposure *exposure = window->exposure;

        if (exposure && !--exposure->holders && exposure->came >= exposure->size)
            ht_dict_remove(&check->exposures, exposure->key, sizeof exposure->key);
        ht_dict_remove(windows, key, sizeof key);
    }
}
