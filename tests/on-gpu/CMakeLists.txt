# gpu-check compiles its programs itself. They are named here so that the linter knows how.
set(deps ${PROJECT_BINARY_DIR}/deps)
include_directories(SYSTEM ${deps}/cuda/nvidia/cu13/include ${deps}/nccl-2.32/nvidia/nccl/include)
file(GLOB sources CONFIGURE_DEPENDS programs/*.c)
add_library(gpu_check_syntax OBJECT EXCLUDE_FROM_ALL ${sources})
target_compile_definitions(gpu_check_syntax PRIVATE KERNELS_PTX="kernels.ptx")

test_library(cupti_wrong wrong_cupti.c -Wl,--no-as-needed stand_in_cupti)
