! Writes through a null pointer, under gfortran's own handler.
program crash
    integer, pointer :: nowhere => null()

    nowhere = 1 ! here: fortran
end program
