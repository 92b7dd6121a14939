// thrown SCENARIO: MPI's error handlers throw, and the program goes on.
#include <mpi.h>

#include <chrono>
#include <cstdio>
#include <string>

static int value;

static void throw_code(MPI_Comm *, int *code, ...)
{
    throw *code;
}

static void send_to_nobody()
{
    MPI_Send(&value, 1, MPI_INT, 99, 0, MPI_COMM_WORLD);
}

// Called inside MPI_Reduce_local.
static void throw_through(void *, void *, int *, MPI_Datatype *)
{
    send_to_nobody();
}

static void catch_inside(void *, void *, int *, MPI_Datatype *)
{
    try {
        send_to_nobody();
    } catch (int) {
        std::puts("caught inside");
    }
    MPI_Barrier(MPI_COMM_SELF);
}

static void reduce_with(MPI_User_function *function)
{
    MPI_Op op;
    int sum = 0;

    MPI_Op_create(function, 1, &op);
    MPI_Reduce_local(&value, &sum, 1, MPI_INT, op);
}

static void create_a_grid()
{
    int size = 99, periodic = 0;
    MPI_Comm grid;

    MPI_Cart_create(MPI_COMM_WORLD, 1, &size, &periodic, 0, &grid);
}

extern "C" void mpi_send_(void *, MPI_Fint *, MPI_Fint *, MPI_Fint *, MPI_Fint *, MPI_Fint *,
                          MPI_Fint *);

static void send_twice_as_fortran_does()
{
    MPI_Fint one = 1, type = MPI_Type_c2f(MPI_INT), nobody = 99, error;
    MPI_Fint world = MPI_Comm_c2f(MPI_COMM_WORLD);

    try {
        mpi_send_(&value, &one, &type, &nobody, &one, &world, &error);
    } catch (int) {
        mpi_send_(&value, &one, &type, &nobody, &one, &world, &error);
    }
}

static long pages_mapped()
{
    long pages = 0;

    if (std::FILE *file = std::fopen("/proc/self/statm", "r")) {
        if (std::fscanf(file, "%ld", &pages) != 1)
            pages = 0;
        std::fclose(file);
    }
    return pages;
}

// The tracer lends each of these calls room for the statuses that the program ignores.
static void wait_again_and_again()
{
    static MPI_Request zeroed[1000];
    MPI_Status *volatile ignored = MPI_STATUSES_IGNORE;
    long before = 0;

    for (int i = 0; i < 300; i++) {
        before = i == 10 ? pages_mapped() : before;
        try {
            MPI_Waitall(1000, zeroed, ignored);
        } catch (int) {
        }
    }
    std::printf("%s\n", pages_mapped() - before < 290 ? "no growth" : "it grew");
}

static void compute(double seconds)
{
    auto end = std::chrono::steady_clock::now() + std::chrono::duration<double>(seconds);

    while (std::chrono::steady_clock::now() < end) {
    }
}

int main(int argc, char **argv)
{
    std::string scenario = argc > 1 ? argv[1] : "";
    MPI_Errhandler handler;

    MPI_Init(nullptr, nullptr);
    MPI_Comm_create_errhandler(throw_code, &handler);
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, handler);
    MPI_Comm_set_errhandler(MPI_COMM_SELF, handler);
    MPI_Errhandler_free(&handler);
    try {
        if (scenario == "through")
            reduce_with(throw_through);
        else if (scenario == "inside")
            reduce_with(catch_inside);
        else if (scenario == "outputs")
            create_a_grid();
        else if (scenario == "fortran")
            send_twice_as_fortran_does();
        else if (scenario == "again")
            wait_again_and_again();
        else
            send_to_nobody();
    } catch (int) {
        std::puts("caught");
    }

    // A mark of the moment: MPI_Wtime is no news to the hang watcher.
    MPI_Wtime();
    compute(scenario == "compute" ? 2.5 : 0);
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_Finalize();
    std::puts("finished");
}
