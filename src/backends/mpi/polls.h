/*
 * Most modes leave polls out, but one that completes a request or finds a message gives meaning to
 * later calls, so it leaves an instant. MPI overwrites the handle, which is therefore saved first.
 */
#ifndef HT_BACKENDS_MPI_POLLS_H
#define HT_BACKENDS_MPI_POLLS_H

#include "backends/mpi/mpi.h"

struct ht_mpi_poll {
    MPI_Request few[8], *requests;
    int count; /* of those that were saved */
    struct MPI_Status *statuses;
};

/*
 * A wrapper has room for only so many of the statuses that a program ignores. A count that its
 * requests do not bear out gets none.
 */
static inline struct MPI_Status *ht_mpi_statuses(struct MPI_Status **given,
                                                 const MPI_Request *requests, int count)
{
    struct MPI_Status *borrowed = NULL;

    if ((uintptr_t)*given == MPI_STATUSES_IGNORE && count > 0 &&
        ht_was_readable(requests, (size_t)count * sizeof *requests))
        borrowed = ht_mpi_borrow(HT_MPI_FOR_STATUSES, (size_t)count * sizeof *borrowed);
    if (borrowed)
        *given = memset(borrowed, 0, (size_t)count * sizeof *borrowed);
    return borrowed;
}

static inline void ht_mpi_before_poll(struct ht_mpi_poll *poll, const MPI_Request *requests,
                                      int count, struct MPI_Status **statuses)
{
    size_t size = (size_t)HT_MAX(count, 0) * sizeof *requests;

    poll->statuses = NULL;
    poll->requests = poll->few;
    poll->count = 0;
    if (!size || !ht_was_readable(requests, size))
        return;
    if (size > sizeof poll->few)
        poll->requests = ht_mpi_borrow(HT_MPI_FOR_REQUESTS, size);
    for (; poll->requests && poll->count < count; poll->count++)
        poll->requests[poll->count] = requests[poll->count];
    if (statuses)
        poll->statuses = ht_mpi_statuses(statuses, requests, count);
}

/* `found` requests are complete: the first ones, or those that `indices` lists. -1 is a failure. */
static inline void ht_mpi_after_poll(struct ht_mpi_poll *poll, const struct ht_call *call,
                                     const char *name, const MPI_Request *requests, int found,
                                     const int *indices, const struct MPI_Status *statuses)
{
    if (found && ht_mpi_poll_is_hidden(call, name)) {
        bool known = found > 0 && (uintptr_t)statuses != MPI_STATUSES_IGNORE;

        for (int i = 0; i < (found < 0 ? poll->count : found); i++) {
            int at = found > 0 && indices ? indices[i] : i;

            if (at >= 0 && at < poll->count && (found > 0 || requests[at] != poll->requests[at]) &&
                poll->requests[at] != HT_MPI_HANDLE(MPI_REQUEST_NULL))
                HT_MPI_EMIT(completed, poll->requests[at], known ? &statuses[i] : NULL);
        }
    }
    if (poll->requests != poll->few)
        ht_mpi_give_back(HT_MPI_FOR_REQUESTS, poll->requests);
    if (poll->statuses)
        ht_mpi_give_back(HT_MPI_FOR_STATUSES, poll->statuses);
}

static inline void ht_mpi_probed(bool found, const struct ht_call *call, int source, int tag,
                                 MPI_Comm comm, const MPI_Message *message,
                                 const struct MPI_Status *status)
{
    if (found && ht_mpi_poll_is_hidden(call, message ? "MPI_Improbe" : "MPI_Iprobe"))
        HT_MPI_EMIT(probed, source, tag, comm, message, status);
}

#endif
