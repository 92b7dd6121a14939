# The examples of waste, each with its cure.
set(waste ${PROJECT_SOURCE_DIR}/examples/waste)

test_program(waste_opencl ${waste}/opencl.c OpenCL::OpenCL)
test_program(waste_mpi ${waste}/mpi.c PkgConfig::openmpi)
test_program(waste_openmp ${waste}/openmp.c OpenMP::OpenMP_C)
test_program(waste_cuda ${waste}/cuda.c stand_in_cuda)
target_include_directories(waste_cuda SYSTEM PRIVATE ${PROJECT_BINARY_DIR}/deps/cuda/nvidia/cu13/include)
foreign_program(waste_offload ${waste}/offload.c ${clang}
    -fopenmp-targets=${CMAKE_SYSTEM_PROCESSOR}-pc-linux-gnu)

# Compiled here too, though never run, so that the linter knows how.
add_library(waste_offload_syntax OBJECT EXCLUDE_FROM_ALL ${waste}/offload.c)
target_link_libraries(waste_offload_syntax PRIVATE OpenMP::OpenMP_C)
