! Calls MPICH's Fortran library, or Intel's, by the names that its modules lead to. The modules
! themselves can be read only by the compiler that made them. A handle of mpi_f08 is one integer.
program spellings
    implicit none
    include 'mpif.h'
    interface
        subroutine mpi_send_c_f08ts(buf, count, datatype, dest, tag, comm, ierror)
            type(*), dimension(..) :: buf
            integer(8) :: count
            integer :: datatype, dest, tag, comm, ierror
        end subroutine
        subroutine upper_case(comm, ierror) bind(c, name='PMPI_BARRIER')
            integer :: comm, ierror
        end subroutine
        subroutine no_underscore(comm, size, ierror) bind(c, name='pmpi_comm_size')
            integer :: comm, size, ierror
        end subroutine
    end interface
    integer :: rank, ranks, ierror, data(10), status(MPI_STATUS_SIZE)
    integer(8) :: size, received
    character(16) :: descriptors

    call get_command_argument(1, descriptors)
    call mpi_init(ierror)
    call pmpir_comm_rank_f08(MPI_COMM_WORLD, rank, ierror)
    call no_underscore(MPI_COMM_WORLD, ranks, ierror)
    call mpi_type_size_c_f08(MPI_INTEGER, size, ierror)
    data = 7 * (1 - rank)
    if (rank == 1) then
        call mpi_recv(data, 10, MPI_INTEGER, 0, 9, MPI_COMM_WORLD, status, ierror)
        call mpi_get_count_c_f08(status, MPI_INTEGER, received, ierror)
        print '(4(i0, 1x))', ranks, size, received, sum(data)
    else if (descriptors == 'gfortran') then
        call mpi_send_c_f08ts(data, 6_8, MPI_INTEGER, 1, 9, MPI_COMM_WORLD, ierror)
    else
        call mpi_send(data, 6, MPI_INTEGER, 1, 9, MPI_COMM_WORLD, ierror)
    end if
    call upper_case(MPI_COMM_WORLD, ierror)
    call mpi_finalize(ierror)
end program
