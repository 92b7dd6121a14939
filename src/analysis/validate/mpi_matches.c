/* Whether the two ends of a message, and all the members of a collective, agree. */
#include "analysis/validate/mpi.h"
#include "util/table.h"

#include <inttypes.h>

static int64_t size_of(const struct ht_mpi_data *data)
{
    return data->used && !data->varies ? ht_mpi_size_of(&data->type, data->count) : -1;
}

/* Returns false if it has found an error. `other` is the sender, or NULL if that is the same call.
 */
bool ht_mpi_check_types(struct ht_mpi_check *check, struct ht_moment at,
                        const struct ht_mpi_data *sent, const struct ht_mpi_data *received,
                        int64_t bytes, const struct ht_mpi_op *other)
{
    struct ht_mpi_difference found = ht_mpi_compare(&sent->type, &received->type, bytes);
    enum ht_mpi_rule rule =
        found.likeness == HT_MPI_UNLIKE ? HT_MPI_TYPE_MISMATCH : HT_MPI_UNPORTABLE_TYPE;

    if (found.likeness == HT_MPI_ALIKE)
        return true;

    struct ht_finding *finding =
        found.offset
            ? HT_MPI_FIND(check, rule, at, "%s is received as %s, at byte %s of the message",
                          found.first, found.second, ht_count((uint64_t)found.offset).text)
            : HT_MPI_FIND(check, rule, at, "%s is received as %s", found.first, found.second);
    if (other)
        ht_mpi_involve(finding, other, "sent by");
    return rule != HT_MPI_TYPE_MISMATCH;
}

void ht_mpi_check_match(struct ht_mpi_check *check, const struct ht_mpi_match *match)
{
    const struct ht_mpi_op *send = match->send, *receive = match->receive;
    int64_t sent = size_of(&send->sent), room = size_of(&receive->received);

    if (sent < 0 || room < 0 ||
        !ht_mpi_check_types(check, receive->posted.at, &send->sent, &receive->received,
                            HT_MIN(sent, room), send))
        return;
    if (sent > room)
        ht_mpi_involve(HT_MPI_FIND(check, HT_MPI_TYPE_MISMATCH, receive->posted.at,
                                   "a message of %s does not fit in a buffer for %s",
                                   ht_mpi_amount(&send->sent).text,
                                   ht_mpi_amount(&receive->received).text),
                       send, "sent by");
}

#define DISAGREE(op, other, words, ...)                                                            \
    (ht_mpi_involve(HT_MPI_FIND(check, HT_MPI_COLLECTIVE_MISMATCH, (op)->posted.at, __VA_ARGS__),  \
                    other, words),                                                                 \
     false)

/* An operation's place in its own group, by which its peers know it. */
static int32_t place(const struct ht_mpi_op *op)
{
    return op->member < op->comm->first_size ? op->member : op->member - op->comm->first_size;
}

static bool are_peers(const struct ht_mpi_op *a, const struct ht_mpi_op *b)
{
    int32_t first_size = a->comm->first_size;

    return first_size == a->comm->size || (a->member < first_size) != (b->member < first_size);
}

static int64_t share(const struct ht_mpi_data *data, const struct ht_mpi_op *peer)
{
    return data->bytes_by_peer ? data->bytes_by_peer[place(peer)] : size_of(data);
}

/* In a collective, unlike a message, exactly as much must be expected as is sent. */
static bool check_flow(struct ht_mpi_check *check, const struct ht_mpi_op *from,
                       const struct ht_mpi_op *to)
{
    if (!from || !to || !from->sent.used || !to->received.used || !are_peers(from, to))
        return true;

    int64_t sent = share(&from->sent, to), expected = share(&to->received, from);
    if (sent < 0 || expected < 0)
        return true;
    if (!ht_mpi_check_types(check, to->posted.at, &from->sent, &to->received,
                            HT_MIN(sent, expected), from == to ? NULL : from))
        return false;
    if (sent == expected)
        return true;
    if (from->sent.varies || to->received.varies)
        return DISAGREE(to, from, "sent by",
                        "rank %d expects %s bytes from rank %d, which sends %s", to->rank->number,
                        ht_count((uint64_t)expected).text, from->rank->number,
                        ht_count((uint64_t)sent).text);
    return DISAGREE(to, from, "sent by", "rank %d expects %s from rank %d, which sends %s",
                    to->rank->number, ht_mpi_amount(&to->received).text, from->rank->number,
                    ht_mpi_amount(&from->sent).text);
}

static bool check_reduction(struct ht_mpi_check *check, const struct ht_mpi_op *first,
                            const struct ht_mpi_op *op)
{
    const struct ht_mpi_data *a = first->received.used ? &first->received : &first->sent;
    const struct ht_mpi_data *b = op->received.used ? &op->received : &op->sent;

    if (!op->reduction)
        return true;
    if (strcmp(first->reduction, op->reduction) != 0)
        return DISAGREE(op, first, "as in", "rank %d reduces with %s, and rank %d with %s",
                        op->rank->number, op->reduction[0] ? op->reduction : "its own operator",
                        first->rank->number,
                        first->reduction[0] ? first->reduction : "its own operator");

    /* The two groups of an intercommunicator may scatter the result in blocks of other sizes. */
    bool comparable = !op->sent.varies || op->comm->first_size == op->comm->size;
    int64_t ours = comparable ? share(b, first) : -1, theirs = comparable ? share(a, first) : -1;
    if (ours < 0 || theirs < 0)
        return true;
    if (!ht_mpi_check_types(check, op->posted.at, a, b, HT_MIN(ours, theirs), first))
        return false;
    if (a->bytes_by_peer && b->bytes_by_peer &&
        memcmp(a->bytes_by_peer, b->bytes_by_peer, (size_t)op->comm->size * sizeof(int64_t)) != 0)
        return DISAGREE(op, first, "as in", "ranks %d and %d give different recvcounts",
                        op->rank->number, first->rank->number);
    return ours == theirs ||
           DISAGREE(op, first, "as in", "rank %d reduces %s, and rank %d reduces %s",
                    op->rank->number, ht_mpi_amount(b).text, first->rank->number,
                    ht_mpi_amount(a).text);
}

/* The root's place in the communicator, as one member has it; or -1 if it names none. */
static int32_t root_named_by(const struct ht_mpi_op *op)
{
    const struct ht_mpi_comm *comm = op->comm;

    if (op->peer == HT_MPI_IS_ROOT)
        return op->member;
    if (op->peer < 0 || op->peer >= ht_mpi_peer_count(op))
        return -1;
    return op->member < comm->first_size ? op->peer + comm->first_size % comm->size : op->peer;
}

static bool check_roots(struct ht_mpi_check *check, const struct ht_mpi_collective *collective,
                        const struct ht_mpi_op **root)
{
    const struct ht_mpi_op *first = NULL;

    HT_EACH (each, collective->ops) {
        const struct ht_mpi_op *op = *each;
        int32_t named = root_named_by(op);

        if (named >= 0 && first && named != root_named_by(first))
            return DISAGREE(op, first, "as in",
                            "rank %d gives %d as the root, and rank %d gives %d", op->rank->number,
                            op->peer < 0 ? place(op) : op->peer, first->rank->number,
                            first->peer < 0 ? place(first) : first->peer);
        if (named >= 0 && !first)
            first = op;
        if (named == op->member)
            *root = op;
    }
    return true;
}

/* With one size for all, each need only be held against one sender and one receiver. */
static void check_exchange(struct ht_mpi_check *check, const struct ht_mpi_collective *collective)
{
    struct ht_mpi_op *const *ops = collective->ops.items;
    size_t count = collective->ops.count;

    for (size_t i = 0; i < count; i++) {
        const struct ht_mpi_op *other = are_peers(ops[i], ops[0]) ? ops[0] : ops[count - 1];

        if (!check_flow(check, ops[i], other) || !check_flow(check, other, ops[i]))
            return;
        for (size_t j = 0; ops[i]->received.bytes_by_peer && j < count; j++) {
            if (!check_flow(check, ops[j], ops[i]))
                return;
        }
    }
}

static void check_data(struct ht_mpi_check *check, const struct ht_mpi_collective *collective)
{
    const struct ht_mpi_op *root = NULL, *reducer = NULL;
    enum ht_mpi_flow flow = collective->ops.items[0]->flow;
    bool agreed = check_roots(check, collective, &root);

    if (flow == HT_MPI_EXCHANGE)
        check_exchange(check, collective);
    for (size_t i = 0; agreed && i < collective->ops.count; i++) {
        const struct ht_mpi_op *op = collective->ops.items[i];

        if (flow == HT_MPI_GATHER)
            agreed = check_flow(check, op, root);
        else if (flow == HT_MPI_BROADCAST || flow == HT_MPI_SCATTER)
            agreed = check_flow(check, root, op);
        else if (reducer)
            agreed = check_reduction(check, reducer, op);
        else if (op->reduction)
            reducer = op;
    }
}

static void check_absent(struct ht_mpi_check *check, struct ht_mpi_collective *collective)
{
    struct ht_mpi_comm *comm = collective->comm;
    const struct ht_mpi_op *first = collective->ops.items[0];
    struct ht_finding *finding = NULL;
    size_t next = 0;

    for (int32_t member = 0; member < comm->size; member++) {
        struct ht_mpi_rank *rank = comm->members[member];

        if (next < collective->ops.count && collective->ops.items[next]->member == member) {
            next++;
        } else if (ht_mpi_has_left(check, rank)) {
            if (!finding) {
                finding = HT_MPI_FIND(check, HT_MPI_COLLECTIVE_MISMATCH, first->posted.at,
                                      "rank %d never joins this collective %s", rank->number,
                                      ht_mpi_envelope(first).text);
                finding->rank = rank->number;
                ht_finding_detail(finding, rank->finalize, "it went on to");
                comm->out_of_step = true;
            }
            ht_ranks_add(&finding->ranks, rank->number);
        }
    }
    for (size_t i = 0; finding && i < collective->ops.count; i++)
        ht_ranks_add(&finding->ranks, collective->ops.items[i]->rank->number);
}

void ht_mpi_check_collective(struct ht_mpi_check *check, struct ht_mpi_collective *collective)
{
    const struct ht_mpi_op *first = collective->ops.items[0], *odd = collective->odd;

    if (odd) {
        (void)DISAGREE(odd, first, "as in", "collective %s %s is %s on rank %d, and %s on rank %d",
                       ht_count(collective->number + 1).text, ht_mpi_envelope(odd).text,
                       odd->posted.at.class->name, odd->rank->number, first->posted.at.class->name,
                       first->rank->number);
        return;
    }
    check_data(check, collective);
    if (check->ending)
        check_absent(check, collective);
}
