! Mistakes through `use mpi_f08`, which reaches C under other names. See twins.h.
program mistakes
    use mpi_f08
    implicit none
    integer :: rank, data(4)
    character(len=8) :: which
    logical :: wrong, done
    type(MPI_Comm) :: turned
    type(MPI_Datatype) :: pair, element
    type(MPI_Request) :: request
    type(MPI_Status) :: status

    call get_command_argument(1, which)
    wrong = which == 'wrong'
    data = 0
    call MPI_Init()
    call MPI_Comm_rank(MPI_COMM_WORLD, rank)
    call MPI_Comm_split(MPI_COMM_WORLD, 0, -rank, turned)
    element = MPI_INTEGER
    if (wrong .and. rank == 1) element = MPI_REAL
    call MPI_Type_contiguous(2, element, pair)
    call MPI_Type_commit(pair)
    if (rank == 0) then
        call MPI_Isend(data, 4, MPI_INTEGER, 0, 9, turned, request) ! draws mpi-request-leak
        if (.not. wrong) call MPI_Wait(request, status)
    else
        call MPI_Irecv(data, 2, pair, MPI_ANY_SOURCE, 9, turned, request) ! draws mpi-type-mismatch
        done = .false.
        do while (.not. done)
            call MPI_Test(request, done, status)
        end do
    end if
    call MPI_Barrier(turned)
    call MPI_Type_free(pair)
    call MPI_Comm_free(turned)
    call MPI_Finalize()
end program
