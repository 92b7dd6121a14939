/* A stencil over MPI and OpenCL. Later ranks have more to do, and each step makes a buffer anew. */
#include "opencl.h"

#include <mpi.h>

#define CELLS 262144
#define EDGE 1024

static const char source[] = "kernel void relax(global float *x, int rounds) {"
                             "  for (int i = 0; i < rounds; i++)"
                             "    x[get_global_id(0)] = x[get_global_id(0)] * 0.5f + 1;"
                             "}";
static float cells[CELLS];

static void relax(struct setup cl, cl_kernel kernel, int rounds)
{
    cl_mem buffer = clCreateBuffer(cl.context, CL_MEM_READ_WRITE, sizeof cells, NULL, NULL);

    OK(clEnqueueWriteBuffer(cl.queue, buffer, CL_FALSE, 0, sizeof cells, cells, 0, NULL, NULL));
    OK(clSetKernelArg(kernel, 0, sizeof(cl_mem), &buffer));
    OK(clSetKernelArg(kernel, 1, sizeof rounds, &rounds));
    OK(clEnqueueNDRangeKernel(cl.queue, kernel, 1, NULL, &(size_t){CELLS}, NULL, 0, NULL, NULL));
    OK(clFinish(cl.queue));
    OK(clEnqueueReadBuffer(cl.queue, buffer, CL_TRUE, 0, sizeof cells, cells, 0, NULL, NULL));
    OK(clReleaseMemObject(buffer));
}

/* Rank r sends r + 1 edges to the next. */
static void exchange(int rank, int size)
{
    int before = (rank + size - 1) % size;

    MPI_Sendrecv(cells, EDGE * (rank + 1), MPI_FLOAT, (rank + 1) % size, 0, cells + CELLS / 2,
                 EDGE * (before + 1), MPI_FLOAT, before, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    MPI_Allreduce(MPI_IN_PLACE, cells, 1, MPI_FLOAT, MPI_MAX, MPI_COMM_WORLD);
}

int main(int argc, char **argv)
{
    int rank, size;

    CHECK(argc == 2);
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);

    struct setup cl = set_up();
    cl_kernel kernel = build(cl.context, source, "relax");
    for (long step = strtol(argv[1], NULL, 10); step > 0; step--) {
        relax(cl, kernel, 10 * (rank + 1));
        exchange(rank, size);
    }
    return MPI_Finalize();
}
