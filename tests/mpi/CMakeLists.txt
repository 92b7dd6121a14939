# Unoptimised, so that each call keeps a line of its own.
foreach(mpi openmpi mpich)
    foreach(program mistakes endings)
        test_program(mpi_${program}_${mpi} ${program}.c PkgConfig::${mpi})
        target_compile_options(mpi_${program}_${mpi} PRIVATE
            -O0 $<$<C_COMPILER_ID:GNU>:-Wno-stringop-overflow>)
    endforeach()
    foreign_program(mpi_mistakes_f08_${mpi} ${CMAKE_CURRENT_SOURCE_DIR}/mistakes.f90
        mpif90.${mpi} -g)
endforeach()
