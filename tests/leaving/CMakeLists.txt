# A program that leaves with no exit handlers, on PoCL and on CUDA's stand-in.
test_program(leaving leaving.c OpenCL::OpenCL stand_in_cuda)
target_include_directories(leaving PRIVATE ../gpu)
target_include_directories(leaving SYSTEM PRIVATE ${PROJECT_BINARY_DIR}/deps/cuda/nvidia/cu13/include)
