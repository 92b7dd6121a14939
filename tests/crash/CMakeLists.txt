# Unoptimised, so that each call keeps a frame and a line of its own.
test_program(crashes crashes.c OpenCL::OpenCL)
target_compile_options(crashes PRIVATE -O0)
test_program(crashes_optimised crashes.c OpenCL::OpenCL)
target_compile_options(crashes_optimised PRIVATE -O2 -fomit-frame-pointer)
test_program(crashes_asan crashes.c OpenCL::OpenCL -fsanitize=address)
target_compile_options(crashes_asan PRIVATE -O0 -fsanitize=address)
test_program(handlers handlers.c)
target_compile_options(handlers PRIVATE -O0 -Wno-deprecated-declarations)

foreach(mpi openmpi mpich)
    test_program(failing_${mpi} failing.c PkgConfig::${mpi})
    target_compile_options(failing_${mpi} PRIVATE -O0)
endforeach()

find_program(HETRACE_GFORTRAN gfortran REQUIRED)
foreign_program(crash_fortran ${CMAKE_CURRENT_SOURCE_DIR}/crash.f90 ${HETRACE_GFORTRAN} -g)

test_program(stops stops.c PkgConfig::mpich)
target_compile_options(stops PRIVATE -O0)
test_program(sandboxed sandboxed.c)
