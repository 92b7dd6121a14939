/* The memory that operations in flight own, in a tree of intervals for each rank. */
#include "analysis/validate/mpi.h"

/* A node of a treap that is ordered by `low`, and knows the highest `high` beneath it. */
struct ht_mpi_span {
    uint64_t low, high, reach;
    struct ht_mpi_span *children[2], *next; /* `next` is of the same operation */
    struct ht_mpi_op *op;
    bool writes;
};

static uint64_t priority(const struct ht_mpi_span *span)
{
    uint64_t mixed = (span->op->order ^ span->low) * UINT64_C(0x9E3779B97F4A7C15);

    return (mixed ^ mixed >> 29) * UINT64_C(0xBF58476D1CE4E5B9);
}

static bool is_after(const struct ht_mpi_span *a, const struct ht_mpi_span *b)
{
    return a->low != b->low ? a->low > b->low : (uintptr_t)a > (uintptr_t)b;
}

static struct ht_mpi_span *refreshed(struct ht_mpi_span *span)
{
    span->reach = span->high;
    for (size_t side = 0; side < 2; side++) {
        if (span->children[side])
            span->reach = HT_MAX(span->reach, span->children[side]->reach);
    }
    return span;
}

static struct ht_mpi_span *with(struct ht_mpi_span *tree, struct ht_mpi_span *span)
{
    if (!tree)
        return refreshed(span);

    bool side = is_after(span, tree);
    struct ht_mpi_span *child = tree->children[side] = with(tree->children[side], span);
    if (priority(child) <= priority(tree))
        return refreshed(tree);
    tree->children[side] = child->children[!side];
    child->children[!side] = refreshed(tree);
    return refreshed(child);
}

static struct ht_mpi_span *joined(struct ht_mpi_span *left, struct ht_mpi_span *right)
{
    if (!left || !right)
        return left ? left : right;
    if (priority(left) > priority(right)) {
        left->children[1] = joined(left->children[1], right);
        return refreshed(left);
    }
    right->children[0] = joined(left, right->children[0]);
    return refreshed(right);
}

static struct ht_mpi_span *without(struct ht_mpi_span *tree, const struct ht_mpi_span *span)
{
    if (!tree || tree == span)
        return tree ? joined(tree->children[0], tree->children[1]) : NULL;

    bool side = is_after(span, tree);
    tree->children[side] = without(tree->children[side], span);
    return refreshed(tree);
}

static const struct ht_mpi_span *overlapping(const struct ht_mpi_span *tree,
                                             const struct ht_mpi_span *span)
{
    while (tree && (tree->low >= span->high || tree->high <= span->low))
        tree = tree->children[!tree->children[0] || tree->children[0]->reach <= span->low];
    return tree;
}

/* A ping-pong may send from where the answer will land, which is forbidden but does no harm. */
static void report(struct ht_mpi_check *check, const struct ht_mpi_op *a, const struct ht_mpi_op *b)
{
    const struct ht_mpi_op *later = a->order > b->order ? a : b, *earlier = later == a ? b : a;
    enum ht_mpi_rule rule = later->received.used ? HT_MPI_BUFFER_OVERLAP : HT_MPI_BUFFER_PENDING;

    if (a->posted.id == b->posted.id && !a->has_request)
        HT_MPI_FIND(check, rule, later->posted.at, "a call's send and receive buffers overlap");
    else
        ht_mpi_involve(HT_MPI_FIND(check, rule, later->posted.at,
                                   "a call's buffer overlaps one that MPI may still be %s",
                                   earlier->received.used ? "writing" : "reading"),
                       earlier, "in flight since");
}

static void judge(struct ht_mpi_check *check, const struct ht_mpi_span *old,
                  const struct ht_mpi_span *fresh)
{
    const struct ht_mpi_span *lower = old->low <= fresh->low ? old : fresh;
    const struct ht_mpi_span *upper = lower == old ? fresh : old;
    const struct ht_mpi_type *type = &lower->op->received.type;
    struct ht_mpi_note *note = ht_mpi_note(lower->op);

    /* A wait on a handle that several share may have been for this one. */
    if (old->op->ambiguous || (old->op->posted.id == fresh->op->posted.id &&
                               ht_class_field(old->op->posted.at.class, "buf")))
        return;

    /* Programs often post more room than will be used, which harms nothing. */
    if (lower->op->kind != HT_MPI_RECEIVE || lower->low == upper->low ||
        type->size != type->extent) {
        report(check, old->op, fresh->op);
    } else if (!note->intruder || (int64_t)(upper->low - lower->low) < note->intrusion) {
        ht_mpi_drop(check->job, note->intruder);
        note->intruder = ht_mpi_hold(upper->op);
        note->intrusion = (int64_t)(upper->low - lower->low) + 1;
    }
}

static void add_span(struct ht_mpi_check *check, struct ht_mpi_op *op, bool writes, uint64_t low,
                     uint64_t size)
{
    struct ht_mpi_span **trees = ht_mpi_subject(check, op->rank)->in_flight;
    struct ht_mpi_span *span = ht_resize(NULL, sizeof *span);
    struct ht_mpi_note *note = ht_mpi_note(op);

    *span = (struct ht_mpi_span){low, low + size, .next = note->spans, .op = op, .writes = writes};
    note->spans = span;

    const struct ht_mpi_span *old = overlapping(trees[true], span);
    if (!old && writes)
        old = overlapping(trees[false], span);
    if (old && (old->op != op || old->writes != writes))
        judge(check, old, span);
    trees[writes] = with(trees[writes], span);
}

/* Of a type with gaps, only the first and the last byte are known to be touched. */
static void take(struct ht_mpi_check *check, struct ht_mpi_op *op, bool writes, int64_t times)
{
    const struct ht_mpi_data *data = writes ? &op->received : &op->sent;
    const struct ht_mpi_type *type = &data->type;
    uint64_t count = (uint64_t)data->count * (uint64_t)times;
    uint64_t low = data->address + (uint64_t)type->true_lb;
    uint64_t end = (count - 1) * (uint64_t)type->extent + (uint64_t)type->true_extent;

    if (!data->used || data->in_place || data->varies || !low || !count ||
        ht_mpi_size_of(type, data->count) <= 0)
        return;
    if (type->size == type->true_extent && (count == 1 || type->size == type->extent)) {
        add_span(check, op, writes, low, end);
    } else {
        add_span(check, op, writes, low, 1);
        if (op->kind != HT_MPI_RECEIVE && type->extent > 0 && end > 1)
            add_span(check, op, writes, low + end - 1, 1);
    }
}

void ht_mpi_buffers_take(struct ht_mpi_check *check, struct ht_mpi_op *op)
{
    bool from_each = op->flow == HT_MPI_GATHER || op->flow == HT_MPI_EXCHANGE;

    if (op->peer == HT_MPI_NOBODY || op->flow == HT_MPI_NEIGHBORS)
        return;
    take(check, op, false, op->flow == HT_MPI_SCATTER ? ht_mpi_peer_count(op) : 1);
    take(check, op, true, from_each ? ht_mpi_peer_count(op) : 1);
}

void ht_mpi_buffers_return(struct ht_mpi_check *check, struct ht_mpi_op *op)
{
    struct ht_mpi_note *note = op->user;
    struct ht_mpi_op *intruder = note->intruder;

    for (struct ht_mpi_span *span; (span = note->spans); free(span)) {
        struct ht_mpi_span **tree =
            &check->subjects.items[op->rank->index]->in_flight[span->writes];

        note->spans = span->next;
        *tree = without(*tree, span);
    }
    if (intruder && op->state == HT_MPI_DONE && op->arrived >= note->intrusion)
        report(check, op, intruder);
    note->intruder = NULL;
    ht_mpi_drop(check->job, intruder);
}
