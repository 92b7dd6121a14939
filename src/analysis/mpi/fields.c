/* Finding the parameters of MPI's events, once for each kind. */
#include "analysis/mpi/fields.h"

static const char *const actions[] = {
    [HT_MPI_ON_WORLD] = "world",
    [HT_MPI_ON_STATUS_LAYOUT] = "status_layout",
    [HT_MPI_ON_COMMUNICATOR] = "communicator",
    [HT_MPI_ON_DATATYPE] = "datatype",
    [HT_MPI_ON_COMPLETED] = "completed",
    [HT_MPI_ON_PROBED] = "probed",
    [HT_MPI_ON_INIT] = "init",
    [HT_MPI_ON_FINALIZE] = "finalize",
    [HT_MPI_ON_ABORT] = "abort",
    [HT_MPI_ON_SESSION] = "session",
    [HT_MPI_ON_ASSEMBLE] = "assemble",
    [HT_MPI_ON_FREE_COMMUNICATOR] = "free_communicator",
    [HT_MPI_ON_MAKE_TYPE] = "make_type",
    [HT_MPI_ON_COMMIT_TYPE] = "commit_type",
    [HT_MPI_ON_FREE_TYPE] = "free_type",
    [HT_MPI_ON_REQUEST] = "request",
    [HT_MPI_ON_MESSAGE] = "message",
    [HT_MPI_ON_PROBE] = "probe",
    [HT_MPI_ON_RECEIVE_PROBED] = "receive_probed",
    [HT_MPI_ON_COLLECTIVE] = "collective",
    [HT_MPI_ON_START] = "start",
    [HT_MPI_ON_CANCEL] = "cancel",
    [HT_MPI_ON_FREE_REQUEST] = "free_request",
    [HT_MPI_ON_COMPLETE_ALL] = "complete_all",
    [HT_MPI_ON_COMPLETE_SOME] = "complete_some",
};

static const char *const flows[] = {
    [HT_MPI_BROADCAST] = "broadcast", [HT_MPI_GATHER] = "gather", [HT_MPI_SCATTER] = "scatter",
    [HT_MPI_EXCHANGE] = "exchange",   [HT_MPI_REDUCE] = "reduce", [HT_MPI_NEIGHBORS] = "neighbors",
};

static const char *const spellings[HT_MPI_FIELDS] = {
    [HT_MPI_F_BUFFER] = "sendbuf,buf,buffer",
    [HT_MPI_F_BUFFER + 1] = "recvbuf,buf,buffer",
    [HT_MPI_F_COUNT] = "sendcount,count",
    [HT_MPI_F_COUNT + 1] = "recvcount,count",
    [HT_MPI_F_COUNTS] = "sendcounts",
    [HT_MPI_F_COUNTS + 1] = "recvcounts",
    [HT_MPI_F_TYPE] = "sendtype,datatype,oldtype",
    [HT_MPI_F_TYPE + 1] = "recvtype,datatype,newtype",
    [HT_MPI_F_TYPES] = "sendtypes,array_of_types",
    [HT_MPI_F_TYPES + 1] = "recvtypes",
    [HT_MPI_F_PEER] = "dest",
    [HT_MPI_F_PEER + 1] = "source",
    [HT_MPI_F_TAG] = "sendtag,tag",
    [HT_MPI_F_TAG + 1] = "recvtag,tag",
    [HT_MPI_F_COMM] = "comm,comm_old,local_comm,intercomm,win",
    [HT_MPI_F_ROOT] = "root",
    [HT_MPI_F_OP] = "op",
    [HT_MPI_F_REQUESTS] = "request,array_of_requests",
    [HT_MPI_F_STATUSES] = "status,array_of_statuses",
    [HT_MPI_F_INDICES] = "indx,array_of_indices",
    [HT_MPI_F_FLAG] = "flag",
    [HT_MPI_F_MESSAGE] = "message",
};

static unsigned choice(const struct ht_event_class *class, const char *role,
                       const char *const *words, unsigned count)
{
    while (--count && !ht_class_has_role(class, role, words[count]))
        continue;
    return count;
}

static const struct ht_field *first_of(const struct ht_type *type, const char *names)
{
    const struct ht_field *field = NULL;

    for (; names && !field; names = ht_uri_next_value(names))
        field = ht_type_field(type, names);
    return field;
}

static const struct ht_field *member(const struct ht_type *type, const char *names)
{
    const struct ht_field *field = first_of(type, names);

    return field && field->shape == HT_SHAPE_SINGLE && field->type->kind == HT_TYPE_INTEGER ? field
                                                                                            : NULL;
}

static struct ht_mpi_status_layout layout_of(const struct ht_type *status)
{
    const struct ht_field *flag = member(status, "cancelled"), *whole = member(status, "ucount");
    const struct ht_field *low = member(status, "count_lo");
    const struct ht_field *high = member(status, "count_hi_and_cancelled");

    if (flag && whole)
        return (struct ht_mpi_status_layout){true, flag->offset, whole->offset, whole->offset + 4,
                                             0};
    if (low && high)
        return (struct ht_mpi_status_layout){true, high->offset, low->offset, high->offset, 1};
    return (struct ht_mpi_status_layout){0};
}

void ht_mpi_class_learn(struct ht_mpi_class *known, const struct ht_event_class *class)
{
    known->action = choice(class, "mpi", actions, HT_COUNT(actions));

    /* Format 1 gives this call no role. */
    if (class->kind == HT_EVENT_ENTRY && strcmp(class->name, "MPI_Session_finalize") == 0)
        known->action = HT_MPI_ON_FINALIZE;
    known->flow = choice(class, "flow", flows, HT_COUNT(flows));
    known->persistent = ht_class_has_role(class, "persistent", NULL);
    known->makes_window = ht_class_has_role(class, "window", "create");
    known->frees_window = ht_class_has_role(class, "window", "free");
    known->buffered = ht_class_has_role(class, "send_mode", "buffered");
    known->synchronous = ht_class_has_role(class, "send_mode", "synchronous");
    for (size_t i = 0; i < HT_MPI_FIELDS; i++)
        known->fields[i] = first_of(class->payload, spellings[i]);

    const struct ht_field *status = known->fields[HT_MPI_F_STATUSES];
    if (status) {
        known->source = member(status->type, "MPI_SOURCE");
        known->tag = member(status->type, "MPI_TAG");
        known->layout = layout_of(status->type);
    }
}

struct ht_mpi_values ht_mpi_values_in(const struct ht_record *record, const struct ht_field *field)
{
    struct ht_mpi_values values = {0};

    if (!field || !field->type->size)
        return values;
    values.type = field->type;
    if (field->shape == HT_SHAPE_SEQUENCE) {
        values.at = ht_record_sequence(record, field, &values.count);
        values.count = values.at ? values.count : 0;
    } else {
        values.at = record->fields + field->offset;
        values.count =
            field->shape == HT_SHAPE_SINGLE && ht_record_mark(record, field) == HT_MARK_WHOLE;
    }
    return values;
}

int32_t ht_mpi_rank_or_tag(struct ht_mpi_event event, unsigned field)
{
    struct ht_mpi_values values = ht_mpi_values(event, field);
    int32_t value = (int32_t)ht_mpi_item(values, 0);
    const char *name = value < 0 ? ht_mpi_label(values, 0) : NULL;

    if (!name)
        return HT_MAX(value, HT_MPI_NO_ROOT + 1);
    if (strncmp(name, "MPI_ANY_", strlen("MPI_ANY_")) == 0)
        return HT_MPI_ANY;
    if (strcmp(name, "MPI_PROC_NULL") == 0)
        return HT_MPI_NOBODY;
    return strcmp(name, "MPI_ROOT") == 0 ? HT_MPI_IS_ROOT : value;
}

static uint64_t word_at(struct ht_mpi_values statuses, size_t index, size_t offset)
{
    size_t size = statuses.type->size;

    return offset + 4 <= size ? ht_read_unsigned(statuses.at + index * size + offset, 4) : 0;
}

struct ht_mpi_status ht_mpi_status_in(struct ht_mpi_event event, size_t index,
                                      const struct ht_mpi_status_layout *announced)
{
    const struct ht_mpi_class *class = event.class;
    const struct ht_mpi_status_layout *layout = class->layout.known ? &class->layout : announced;
    struct ht_mpi_values values = ht_mpi_values(event, HT_MPI_F_STATUSES);

    if (index >= values.count || !class->source || !class->tag)
        return (struct ht_mpi_status){0};

    uint64_t high = word_at(values, index, layout->high) >> layout->high_shift;
    return (struct ht_mpi_status){
        .known = true,
        .cancelled = layout->known && word_at(values, index, layout->cancelled) & 1,
        .source = (int32_t)word_at(values, index, class->source->offset),
        .tag = (int32_t)word_at(values, index, class->tag->offset),
        .bytes = layout->known ? (int64_t)(high << 32 | word_at(values, index, layout->low)) : -1,
    };
}

const char *ht_mpi_error_class(const struct ht_record *exit)
{
    const struct ht_field *result = exit->class->status;
    uint64_t code = result ? ht_record_integer(exit, result) : 0;
    const char *name = code ? ht_type_label(result->type, code) : NULL;

    /*
     * MPICH's codes hold their class in the lowest seven bits, and what describes it from bit 8 up.
     * Bit 30 marks one that the program has added.
     */
    if (!name && code >> 8 && !(code >> 30) && code & 0x7f)
        name = ht_type_label(result->type, code & 0x7f);
    return name;
}

bool ht_mpi_truncated(const struct ht_record *exit)
{
    const char *name = ht_mpi_error_class(exit);

    return name && strcmp(name, "MPI_ERR_TRUNCATE") == 0;
}
