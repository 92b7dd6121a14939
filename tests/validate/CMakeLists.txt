# Wrong programs, each with its right twin. Unoptimised, so that every call has a line of its own.
add_compile_options(-O0)

test_program(nearest nearest.c tools shared)
test_program(wrong_opencl opencl.c OpenCL::OpenCL)
find_library(HETRACE_ZE_LOADER ze_loader REQUIRED)
test_program(wrong_ze ze.c ${HETRACE_ZE_LOADER})
test_program(wrong_cuda cuda.c stand_in_cuda)
target_include_directories(wrong_cuda SYSTEM PRIVATE ${PROJECT_BINARY_DIR}/deps/cuda/nvidia/cu13/include)
test_program(wrong_hip hip.c stand_in_hip)
target_compile_definitions(wrong_hip PRIVATE __HIP_PLATFORM_AMD__)
test_program(wrong_hsa hsa.c hsa_standin_6)
foreach(mpi openmpi mpich)
    test_program(wrong_handles_${mpi} mpi.c PkgConfig::${mpi})
endforeach()
foreign_program(wrong_openmp ${CMAKE_CURRENT_SOURCE_DIR}/openmp.c ${clang} -O0 -I${programs}
    -fopenmp-targets=${CMAKE_SYSTEM_PROCESSOR}-pc-linux-gnu)

# Compiled here too, though never run, so that the linter knows how.
add_library(wrong_openmp_syntax OBJECT EXCLUDE_FROM_ALL openmp.c)
target_link_libraries(wrong_openmp_syntax PRIVATE OpenMP::OpenMP_C)
