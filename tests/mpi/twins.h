/*
 * What the programs for MPI's rules share. A last argument of "wrong" makes the mistakes, and
 * anything else their right twins. A comment "draws RULE" marks the line that a finding must name.
 */
#ifndef TESTS_MPI_TWINS_H
#define TESTS_MPI_TWINS_H

#include "scenario.h"

#include <mpi.h>
#include <stdbool.h>

#define WORLD MPI_COMM_WORLD
#define IGNORE MPI_STATUS_IGNORE

static bool wrong;
static int rank, size;
static int in[1024], out[1024];

static inline void start(void)
{
    int provided;

    wrong = strcmp(arguments[2], "wrong") == 0;
    MPI_Init_thread(NULL, NULL, MPI_THREAD_MULTIPLE, &provided);
    MPI_Comm_rank(WORLD, &rank);
    MPI_Comm_size(WORLD, &size);
}

#endif
