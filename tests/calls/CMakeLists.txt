# Calls that are left without a return, and calls on small stacks.
set(here ${CMAKE_CURRENT_SOURCE_DIR})

set(fortran_openmpi mpi_mpifh)
set(fortran_mpich mpichfort)
foreach(mpi openmpi mpich)
    set(cxx mpicxx.${mpi} -O2 -g -DOMPI_SKIP_MPICXX -DMPICH_SKIP_MPICXX -I${programs}
        -Wl,--no-as-needed -l${fortran_${mpi}})
    foreign_program(thrown_${mpi} ${here}/thrown.cc ${cxx})
    test_program(stack_${mpi} stack_mpi.c PkgConfig::${mpi})
    test_program(wild_${mpi} wild_mpi.c PkgConfig::${mpi})
endforeach()

# With an unwinder of its own, which exports nothing.
foreign_program(thrown_static ${here}/thrown.cc ${cxx} -static-libgcc -static-libstdc++)

test_program(left left.c OpenCL::OpenCL)
test_program(left_fortified left.c OpenCL::OpenCL)
target_compile_options(left_fortified PRIVATE -O2 -U_FORTIFY_SOURCE -D_FORTIFY_SOURCE=2)

test_program(stack_opencl stack_opencl.c OpenCL::OpenCL hetrace-ctl)
test_program(stack_gomp stack_openmp.c OpenMP::OpenMP_C)
foreign_program(stack_ompt ${here}/stack_openmp.c ${clang} -D_GNU_SOURCE -I${programs})

find_library(HETRACE_ZE_LOADER ze_loader REQUIRED)
test_program(stack_devices stack_devices.c
    stand_in_cuda stand_in_hip stand_in_rccl hsa_standin_6 ${HETRACE_ZE_LOADER})
target_include_directories(stack_devices SYSTEM PRIVATE
    ${PROJECT_BINARY_DIR}/deps/cuda/nvidia/cu13/include)
target_compile_definitions(stack_devices PRIVATE __HIP_PLATFORM_AMD__)
