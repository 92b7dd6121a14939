# Programs that use NVTX's own code, with kernels on PoCL to put down to their ranges.
set(cuda ${PROJECT_BINARY_DIR}/deps/cuda/nvidia)
set(nccl ${PROJECT_BINARY_DIR}/deps/nccl-2.32/nvidia/nccl)
include_directories(SYSTEM ${cuda}/cu13/include ${nccl}/include)

test_library(marking_library marking_library.c)
test_program(domains domains.c marking_library OpenCL::OpenCL hetrace-ctl
    ${nccl}/lib/libnccl.so.2)
test_program(paused_threads paused_threads.c stand_in_rccl OpenCL::OpenCL hetrace-ctl)
