/* Calls that MPI refuses for one argument, before it uses a count that is far too large. */
#include "scenario.h"

#include <mpi.h>
#include <sys/resource.h>

#define COUNT 40000000

static void refused(int result)
{
    int class;

    MPI_Error_class(result, &class);
    printf("%d\n", class);
}

static void polls(void)
{
    MPI_Status *volatile ignored = MPI_STATUSES_IGNORE;
    int *volatile missing = NULL;

    MPI_Init(NULL, NULL);
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
    refused(MPI_Waitall(COUNT, NULL, ignored));
    refused(MPI_Testall(COUNT, NULL, missing, ignored));

    /* Room for so many statuses would take gigabytes. */
    struct rusage usage;
    CHECK(getrusage(RUSAGE_SELF, &usage) == 0 && usage.ru_maxrss < 500000);
    MPI_Finalize();
}

MAIN(SCENARIO(polls))
