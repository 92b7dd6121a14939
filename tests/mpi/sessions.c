/*
 * Programs that start MPI by sessions. A last argument of "wrong" makes the mistakes, and a comment
 * "draws RULE" marks the line that a finding must name.
 */
#include "scenario.h"

#include <mpi.h>
#include <stdbool.h>
#include <unistd.h>

#define IGNORE MPI_STATUS_IGNORE

struct library {
    MPI_Session session;
    MPI_Comm comm;
    int rank, size;
};

static int in[64], out[64];

static bool is_wrong(void)
{
    return strcmp(arguments[2], "wrong") == 0;
}

/* Its ranks are the job's in reverse, so that only a translation gives the right ones. */
static void join(struct library *library, const char *name)
{
    MPI_Group world, reversed;

    MPI_Group_from_session_pset(library->session, "mpi://WORLD", &world);
    MPI_Group_size(world, &library->size);
    MPI_Group_range_incl(world, 1, (int[][3]){{library->size - 1, 0, -1}}, &reversed);
    MPI_Comm_create_from_group(reversed, name, MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &library->comm);
    MPI_Comm_rank(library->comm, &library->rank);
    MPI_Group_free(&world);
    MPI_Group_free(&reversed);
}

static struct library begin(const char *name)
{
    struct library library;

    MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &library.session);
    join(&library, name);
    return library;
}

static void end(struct library *library)
{
    MPI_Comm_free(&library->comm);
    MPI_Session_finalize(&library->session);
}

static void pass_round(const struct library *library)
{
    MPI_Comm copy;

    MPI_Comm_dup(library->comm, &copy);
    MPI_Sendrecv(out, 10 + library->rank, MPI_INT, (library->rank + 1) % library->size, 1, in, 64,
                 MPI_INT, MPI_ANY_SOURCE, 1, copy, IGNORE);
    MPI_Comm_free(&copy);
}

static void one(void)
{
    struct library library = begin("one");
    MPI_Datatype type = is_wrong() ? MPI_FLOAT : MPI_INT;
    MPI_Comm comm = library.comm;
    MPI_Request request;

    pass_round(&library);
    if (library.rank == 0) {
        MPI_Isend(out, 4, MPI_INT, 1, 2, comm, &request); /* draws mpi-request-leak */
        if (!is_wrong())
            MPI_Wait(&request, IGNORE);
    } else if (library.rank == 1) {
        MPI_Recv(in, 4, type, 0, 2, comm, IGNORE); /* draws mpi-type-mismatch */
    }
    MPI_Barrier(comm); /* NOLINT: the request is left on purpose */
    end(&library);
}

static void unread(void)
{
    struct library library = begin("unread");

    if (library.rank == 0)
        MPI_Send(out, 1, MPI_INT, 1, 3, library.comm); /* draws mpi-unmatched-message */
    MPI_Barrier(library.comm);
    end(&library);
}

/* Each of the three ends while another goes on, and makes communicators afterwards. */
static void overlapping(void)
{
    MPI_Init(NULL, NULL);

    struct library first = begin("first"), second = begin("second");
    pass_round(&first);
    end(&first);
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_Finalize();
    pass_round(&second);
    end(&second);
}

static void unfinalized(void)
{
    struct library library = begin("unfinalized");

    MPI_Barrier(library.comm);
}

static void cycle(void)
{
    struct library library = begin("cycle");

    if (library.rank < 2)
        MPI_Recv(in, 1, MPI_INT, 1 - library.rank, 7, library.comm, IGNORE);
    MPI_Barrier(library.comm);
}

static void absent(void)
{
    struct library library = begin("absent");

    while (library.rank == 0)
        pause();
    MPI_Barrier(library.comm);
}

static void aborts(void)
{
    struct library library = begin("aborts");

    MPI_Barrier(library.comm);
    if (library.rank == 0)
        MPI_Send(out, 1, MPI_INT, 99, 0, library.comm);
    MPI_Barrier(library.comm);
}

MAIN(SCENARIO(one), SCENARIO(unread), SCENARIO(overlapping), SCENARIO(unfinalized), SCENARIO(cycle),
     SCENARIO(absent), SCENARIO(aborts))
