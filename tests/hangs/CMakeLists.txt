# Programs that hang, and some that only seem to. Unoptimised, so that every call has its own line.
add_compile_options(-O0)

foreach(mpi openmpi mpich)
    test_program(hangs_${mpi} mpi.c PkgConfig::${mpi})
    target_compile_options(hangs_${mpi} PRIVATE $<$<C_COMPILER_ID:GNU>:-Wno-stringop-overflow>)
endforeach()
test_program(hangs_opencl opencl.c OpenCL::OpenCL)
test_program(hangs_gomp openmp.c OpenMP::OpenMP_C)
foreign_program(hangs_ompt ${CMAKE_CURRENT_SOURCE_DIR}/openmp.c ${clang} -O0 -I${programs})
