# The examples of waste, each with its cure.
set(waste ${PROJECT_SOURCE_DIR}/examples/waste)

test_program(waste_opencl ${waste}/opencl.c OpenCL::OpenCL)
test_program(waste_mpi ${waste}/mpi.c PkgConfig::openmpi)
test_program(waste_openmp ${waste}/openmp.c OpenMP::OpenMP_C)
test_program(waste_cuda ${waste}/cuda.c stand_in_cuda)
target_include_directories(waste_cuda SYSTEM PRIVATE ${PROJECT_BINARY_DIR}/deps/cuda/nvidia/cu13/include)
