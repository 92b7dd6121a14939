# A stand-in for NCCL, built on its real header, and a program that runs on it.
include_directories(SYSTEM ${PROJECT_BINARY_DIR}/deps/cuda/nvidia/cu13/include
    ${PROJECT_BINARY_DIR}/deps/nccl-2.32/nvidia/nccl/include)

add_library(stand_in_nccl SHARED library.c)
target_link_libraries(stand_in_nccl PRIVATE Threads::Threads)
target_link_options(stand_in_nccl PRIVATE LINKER:-Bsymbolic-functions)
set_target_properties(stand_in_nccl PROPERTIES OUTPUT_NAME nccl SOVERSION 2
    LIBRARY_OUTPUT_DIRECTORY ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/stand-ins/nccl)

test_program(nccl_program program.c stand_in_nccl)
