/* Arguments that are wrong whatever other ranks do. MPI aborts on most, without saying where. */
#include "analysis/mpi/fields.h"
#include "analysis/validate/mpi.h"
#include "session/text.h"

#include <inttypes.h>

enum limit { NOT_NEGATIVE, POSITIVE, POINTER, ARRAY, HANDLE };

static const struct {
    const char *name;
    enum limit limit;
} parameters[] = {
    {"count", NOT_NEGATIVE},
    {"incount", NOT_NEGATIVE},
    {"blocklength", NOT_NEGATIVE},
    {"array_of_blocklengths", NOT_NEGATIVE},
    {"origin_count", NOT_NEGATIVE},
    {"target_count", NOT_NEGATIVE},
    {"disp_unit", POSITIVE},
    {"size", NOT_NEGATIVE},
    {"request", POINTER},
    {"flag", POINTER},
    {"newtype", POINTER},
    {"newcomm", POINTER},
    {"array_of_blocklengths", ARRAY},
    {"array_of_displacements", ARRAY},
    {"array_of_types", ARRAY},
    {"oldtype", HANDLE},
    {"array_of_types", HANDLE},
    {"origin_datatype", HANDLE},
    {"target_datatype", HANDLE},
    {"win", HANDLE},
};

/* Those of the parameters that one function has. */
struct ht_mpi_limits {
    bool needs_mpi, one_sided;
    size_t count;
    struct {
        const struct ht_field *field;
        enum limit limit;
    } checks[HT_COUNT(parameters)];
};

static bool is_address(const struct ht_field *field)
{
    return field->mark < 0 && field->type->hex && !field->type->labels.count;
}

static const struct ht_mpi_limits *limits_of(struct ht_mpi_check *check,
                                             const struct ht_event_class *class)
{
    struct ht_mpi_limits **limits = &check->limits[class->serial];

    if (*limits)
        return *limits;
    *limits = ht_zalloc(sizeof **limits);
    (*limits)->one_sided = ht_class_has_role(class, "window", NULL);
    if (strcmp(class->api, "mpi") != 0 || !(ht_class_has_role(class, "mpi", NULL) ||
                                            (*limits)->one_sided || ht_class_field(class, "comm")))
        return *limits;
    (*limits)->needs_mpi =
        ht_class_field(class, "comm") && !ht_class_has_role(class, "mpi", "abort");
    for (size_t i = 0; i < HT_COUNT(parameters); i++) {
        const struct ht_field *field = ht_class_field(class, parameters[i].name);

        /* An operation's count is checked with the rest of it, if it counts on this rank. */
        if (!field || (i == 0 && ht_class_field(class, "datatype")) ||
            (parameters[i].limit == POINTER) != is_address(field))
            continue;
        (*limits)->checks[(*limits)->count].field = field;
        (*limits)->checks[(*limits)->count++].limit = parameters[i].limit;
    }
    return *limits;
}

/* What is wrong with one value, or NULL. */
static const char *fault(struct ht_mpi_values values, size_t index, enum limit limit)
{
    int64_t value = (int64_t)ht_mpi_item(values, index);
    const char *name = limit == HANDLE ? ht_mpi_label(values, index) : NULL;

    if (limit == NOT_NEGATIVE || limit == POSITIVE)
        return value < 0 ? "negative" : !value && limit == POSITIVE ? "0" : NULL;
    if (name)
        return strstr(name, "_NULL") ? name : NULL;
    return value || limit == ARRAY ? NULL : "null";
}

void ht_mpi_check_call(struct ht_mpi_check *check, const struct ht_step *step)
{
    const struct ht_record *entry = &step->call->entry;
    const struct ht_mpi_limits *limits = limits_of(check, entry->class);
    struct ht_moment at = ht_moment_of(step->thread, step->call);

    if (limits->one_sided)
        ht_mpi_check_window(check, step);
    if (step->record->class->kind == HT_EVENT_EXIT) {
        while (limits->needs_mpi && check->has_called.count <= step->thread->process->index)
            HT_PUSH(check->has_called, false);
        if (limits->needs_mpi)
            check->has_called.items[step->thread->process->index] = true;
        return;
    }
    for (size_t i = 0; i < limits->count; i++) {
        const struct ht_field *field = limits->checks[i].field;
        struct ht_mpi_values values = ht_mpi_values_in(entry, field);
        const char *wrong = NULL;

        /* With MPI_NO_OP, the origin's arguments are ignored. */
        if (strncmp(field->name, "origin_", strlen("origin_")) == 0 &&
            ht_class_field(entry->class, "result_addr"))
            continue;
        if (limits->checks[i].limit == ARRAY && (int64_t)ht_record_number(entry, "count") > 0 &&
            ht_record_mark(entry, field) == HT_MARK_ABSENT)
            wrong = "null";
        for (size_t n = 0; n < values.count && !wrong; n++)
            wrong = fault(values, n, limits->checks[i].limit);
        if (wrong)
            HT_MPI_FIND(check, HT_MPI_INVALID_ARGUMENT, at, "%s%s is %s",
                        values.count > 1 ? "an item of " : "", field->name, wrong);
    }
}

#define REFUSE(...) HT_MPI_FIND(check, HT_MPI_INVALID_ARGUMENT, op->posted.at, __VA_ARGS__)

static void check_data(struct ht_mpi_check *check, const struct ht_mpi_op *op,
                       const struct ht_mpi_data *data)
{
    const char *side = data == &op->sent ? "send" : "receive";

    /* MPI_Exscan gives its first rank nothing. */
    bool idle = op->peer == HT_MPI_NOBODY ||
                (data == &op->received && op->flow == HT_MPI_REDUCE && !op->member &&
                 strcasestr(op->posted.at.class->name, "exscan"));

    if (!data->used)
        return;
    if (data->count < 0)
        REFUSE("the %s count is %" PRId64, side, data->count);
    else if (data->type.null && data->count)
        REFUSE("the %s datatype is null", side);
    else if (data->type.uncommitted && data->count && ht_mpi_is_whole(op->rank))
        REFUSE("the %s datatype has not been committed with MPI_Type_commit", side);
    else if (!data->address && data->count && data->type.name && !idle)
        REFUSE("the %s buffer for %s is null", side, ht_mpi_amount(data).text);
}

void ht_mpi_check_op(struct ht_mpi_check *check, const struct ht_mpi_op *op)
{
    bool collective = op->kind == HT_MPI_COLLECTIVE;
    bool inter = op->comm && op->comm->first_size < op->comm->size;
    bool special =
        collective
            ? op->peer == HT_MPI_NO_ROOT ||
                  (inter && (op->peer == HT_MPI_NOBODY || op->peer == HT_MPI_IS_ROOT))
            : op->peer == HT_MPI_NOBODY || (op->peer == HT_MPI_ANY && op->kind != HT_MPI_SEND);
    const char *role = collective ? "root" : op->kind == HT_MPI_SEND ? "destination" : "source";

    if (op->kind == HT_MPI_OTHER)
        return;
    if (op->null_comm) {
        REFUSE("the communicator is null");
    } else if (op->comm && !special && op->peer <= HT_MPI_NO_ROOT) {
        REFUSE("the %s cannot be %s", role,
               op->peer == HT_MPI_ANY      ? "MPI_ANY_SOURCE"
               : op->peer == HT_MPI_NOBODY ? "MPI_PROC_NULL"
                                           : "MPI_ROOT");
    } else if (op->comm && !special && (op->peer < 0 || op->peer >= ht_mpi_peer_count(op))) {
        REFUSE("the %s is rank %d, but the communicator's ranks are 0 to %d", role, op->peer,
               ht_mpi_peer_count(op) - 1);
    } else if (op->tag < 0 && (op->tag != HT_MPI_ANY || op->kind == HT_MPI_SEND)) {
        REFUSE("the tag is negative");
    } else if (op->reduction &&
               ht_list_matches("MPI_OP_NULL MPI_REPLACE MPI_NO_OP", op->reduction)) {
        REFUSE("%s is no operator for a reduction", op->reduction);
    } else if (op->reduction && !ht_mpi_reduces(op->reduction, &op->sent.type)) {
        REFUSE("%s is not defined for %s", op->reduction, op->sent.type.name);
    } else {
        check_data(check, op, &op->sent);
        check_data(check, op, &op->received);
    }
}
