! The same calls through `use mpi` and `use mpi_f08`.
program ring
#ifdef F08
    use mpi_f08
#else
    use mpi
#endif
    implicit none
    integer :: rank, ierror, i, total, data(10), counts(2), places(2), everything(20)
    integer(kind=MPI_ADDRESS_KIND) :: bound
    logical :: found
    double precision :: time

    call MPI_Init(ierror)
#ifdef PROFILING_NAME
    call PMPI_Comm_rank(MPI_COMM_WORLD, rank, ierror)
#else
    call MPI_Comm_rank(MPI_COMM_WORLD, rank, ierror)
#endif
    data = rank + 1
    do i = 1, 3
        if (rank == 0) then
            call MPI_Send(data, 10, MPI_INTEGER, 1, 9, MPI_COMM_WORLD, ierror)
        else
            call MPI_Recv(data, 10, MPI_INTEGER, 0, 9, MPI_COMM_WORLD, MPI_STATUS_IGNORE, ierror)
        end if
    end do
    counts = 10
    places = [0, 10]
    call MPI_Allgatherv(data, 10, MPI_INTEGER, everything, counts, places, MPI_INTEGER, &
                        MPI_COMM_WORLD, ierror)
    total = rank + 1
    call MPI_Allreduce(MPI_IN_PLACE, total, 1, MPI_INTEGER, MPI_SUM, MPI_COMM_WORLD, ierror)
    call MPI_Comm_get_attr(MPI_COMM_WORLD, MPI_TAG_UB, bound, found, ierror)
    call MPI_Comm_set_name(MPI_COMM_SELF, 'from Fortran', ierror)
    time = MPI_Wtick()
    if (rank == 0) print *, total, sum(everything), found, time > 0 .and. time < 1
    call MPI_Finalize(ierror)
end program
