test_program(idle_gcc idle.c OpenMP::OpenMP_C)
foreign_program(idle_clang ${CMAKE_CURRENT_SOURCE_DIR}/idle.c ${clang}
    -fopenmp-targets=${CMAKE_SYSTEM_PROCESSOR}-pc-linux-gnu)
foreach(mpi openmpi mpich)
    test_program(volumes_${mpi} volumes.c PkgConfig::${mpi})
    target_compile_options(volumes_${mpi} PRIVATE $<$<C_COMPILER_ID:GNU>:-Wno-stringop-overflow>)
endforeach()
