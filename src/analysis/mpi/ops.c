/* The life of an operation, and the datatypes that describe its buffers. */
#include "analysis/mpi/parts.h"

struct ht_mpi_op *ht_mpi_new_op(const struct ht_mpi_turn *turn, enum ht_mpi_kind kind)
{
    const struct ht_mpi_class *class = turn->entry.class;
    const struct ht_mpi_binding *binding = ht_mpi_binding(turn);
    struct ht_mpi_op *op = ht_resize(NULL, sizeof *op);

    *op = (struct ht_mpi_op){
        .kind = kind,
        .state = class->persistent ? HT_MPI_PLANNED : HT_MPI_ACTIVE,
        .rank = turn->rank,
        .posted = turn->call,
        .arrived = -1,
        .has_request = class->fields[HT_MPI_F_REQUESTS],
        .buffered = class->buffered,
        .synchronous = class->synchronous,
        .references = 1,
    };
    if (binding) {
        op->comm = binding->comm;
        op->comm->references++;
        op->member = binding->member;
    } else {
        struct ht_mpi_values comm = ht_mpi_values(turn->entry, HT_MPI_F_COMM);
        const char *name = ht_mpi_label(comm, 0);
        bool is_window = comm.count && strcmp(class->fields[HT_MPI_F_COMM]->name, "win") == 0;

        op->null_comm =
            name ? strcmp(name, "MPI_COMM_NULL") == 0 : comm.count && !ht_mpi_item(comm, 0);
        turn->rank->unfollowed |= comm.count && !op->null_comm && !name;
        op->null_comm &= !is_window;
    }
    return op;
}

struct ht_mpi_op *ht_mpi_hold(struct ht_mpi_op *op)
{
    op->references++;
    return op;
}

void ht_mpi_drop(struct ht_mpi_job *job, struct ht_mpi_op *op)
{
    if (!op || --op->references)
        return;
    if (op->user)
        HT_MPI_TELL(job, forgotten, op);
    if (op->comm)
        ht_mpi_release_comm(job, op->comm);
    free(op->sent.bytes_by_peer);
    free(op->received.bytes_by_peer);
    free(op);
}

void ht_mpi_post(struct ht_mpi_job *job, struct ht_mpi_op *op)
{
    op->order = ++job->posted;
    HT_MPI_TELL(job, posted, op);
    if (op->state == HT_MPI_ACTIVE && (op->kind == HT_MPI_SEND || op->kind == HT_MPI_RECEIVE))
        ht_mpi_message_post(job, op);
}

void ht_mpi_end(const struct ht_mpi_turn *turn, struct ht_mpi_op *op, enum ht_mpi_state state,
                struct ht_mpi_status status, bool waited)
{
    /* Runtimes leave parts of a status unset, so it is asked only what the program could ask. */
    op->state = op->cancelling && status.cancelled ? HT_MPI_WITHDRAWN : state;
    op->completed = turn->call;
    if (op->cancelling && status.bytes < 0 && op->rank->world)
        op->rank->world->lacks = "this MPI's statuses do not show what was cancelled";
    if (op->kind == HT_MPI_RECEIVE && status.known)
        op->arrived = status.bytes;
    ht_mpi_message_update(turn->job, op, status);
    HT_MPI_TELL(turn->job, ended, op, waited && op->state == HT_MPI_DONE);
}

struct ht_mpi_type ht_mpi_type_of(const struct ht_mpi_turn *turn, struct ht_mpi_values handles,
                                  size_t index)
{
    const char *name = ht_mpi_label(handles, index);
    uint64_t handle = ht_mpi_item(handles, index);

    if (name)
        return ht_mpi_predefined(&turn->job->types, name);

    const struct ht_mpi_type *type =
        ht_dict_find(&turn->rank->handles->types, &handle, sizeof handle);
    return type ? *type : (struct ht_mpi_type){.null = index < handles.count && !handle};
}

struct ht_mpi_type ht_mpi_type_in(struct ht_mpi_job *job, const struct ht_step *step,
                                  const char *field)
{
    const struct ht_record *record = step->record;
    struct ht_mpi_turn turn = {.job = job, .rank = ht_mpi_rank_of(job, step->thread->process)};

    if (!turn.rank)
        return (struct ht_mpi_type){0};
    return ht_mpi_type_of(&turn, ht_mpi_values_in(record, ht_class_field(record->class, field)), 0);
}

struct ht_mpi_data ht_mpi_data_of(const struct ht_mpi_turn *turn, bool received)
{
    uint64_t address = ht_mpi_number(turn->entry, HT_MPI_F_BUFFER + received);

    /* MPI_IN_PLACE is -1 in MPICH, and 1 elsewhere. */
    return (struct ht_mpi_data){
        .used = true,
        .in_place = address == 1 || address == UINT64_MAX,
        .varies = turn->entry.class->fields[HT_MPI_F_COUNTS + received],
        .address = address,
        .count = (int64_t)ht_mpi_number(turn->entry, HT_MPI_F_COUNT + received),
        .type = ht_mpi_type_of(turn, ht_mpi_values(turn->entry, HT_MPI_F_TYPE + received), 0),
    };
}

static const struct ht_mpi_pattern *struct_pattern(const struct ht_mpi_turn *turn)
{
    const struct ht_record *record = turn->entry.record;
    struct ht_mpi_values types = ht_mpi_values(turn->entry, HT_MPI_F_TYPES);
    struct ht_mpi_values lengths =
        ht_mpi_values_in(record, ht_class_field(record->class, "array_of_blocklengths"));
    HT_VECTOR(struct ht_mpi_block) blocks = {0};

    if (types.count != ht_mpi_number(turn->entry, HT_MPI_F_COUNT) || lengths.count != types.count)
        return NULL;
    for (size_t i = 0; i < types.count; i++) {
        struct ht_mpi_type type = ht_mpi_type_of(turn, types, i);
        int64_t bytes = ht_mpi_size_of(&type, (int64_t)ht_mpi_item(lengths, i));

        HT_PUSH(blocks, (struct ht_mpi_block){type.pattern, bytes});
    }

    const struct ht_mpi_pattern *pattern =
        ht_mpi_join(&turn->job->types, blocks.items, blocks.count);
    free(blocks.items);
    return pattern;
}

/* Every constructor but the struct's repeats its old type, so only the size is new. */
static void make_type(const struct ht_mpi_turn *turn)
{
    struct ht_mpi_type old = ht_mpi_type_of(turn, ht_mpi_values(turn->entry, HT_MPI_F_TYPE), 0);
    const struct ht_mpi_pattern *pattern =
        turn->entry.class->fields[HT_MPI_F_TYPES] ? struct_pattern(turn) : old.pattern;
    uint64_t handle = ht_mpi_number(turn->exit, HT_MPI_F_TYPE + 1);
    bool is_copy = strcmp(turn->entry.record->class->name, "MPI_Type_dup") == 0;
    struct ht_mpi_type *type =
        ht_dict_add(&turn->rank->handles->types, &handle, sizeof handle, sizeof *type);

    *type = (struct ht_mpi_type){.pattern = pattern, .uncommitted = !is_copy || old.uncommitted};
}

void ht_mpi_follow_type(struct ht_mpi_turn *turn)
{
    const struct ht_record *record = turn->entry.record;
    struct ht_dict *types = &turn->rank->handles->types;
    uint64_t handle = ht_mpi_number(turn->entry, HT_MPI_F_TYPE);
    struct ht_mpi_type *type = ht_dict_find(types, &handle, sizeof handle);
    enum ht_mpi_action action = turn->entry.class->action;

    if (action == HT_MPI_ON_MAKE_TYPE) {
        make_type(turn);
    } else if (action == HT_MPI_ON_FREE_TYPE) {
        ht_dict_remove(types, &handle, sizeof handle);
    } else if (type && action == HT_MPI_ON_COMMIT_TYPE) {
        type->uncommitted = false;
    } else if (type) {
        type->sized = true;
        type->size = (int64_t)ht_record_number(record, "size");
        type->extent = (int64_t)ht_record_number(record, "extent");
        type->true_lb = (int64_t)ht_record_number(record, "true_lb");
        type->true_extent = (int64_t)ht_record_number(record, "true_extent");
    }
}
