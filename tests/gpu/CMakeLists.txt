# Stand-ins for CUDA, CUPTI, HIP and small libraries, and the programs that run on them.
set(cuda ${PROJECT_BINARY_DIR}/deps/cuda/nvidia)
set(nccl ${PROJECT_BINARY_DIR}/deps/nccl-2.32/nvidia/nccl)
find_library(amdhip64 amdhip64 REQUIRED)
include_directories(SYSTEM ${cuda}/cu13/include ${nccl}/include)
add_compile_definitions(__HIP_PLATFORM_AMD__)

# A stand-in takes the real library's name, in a folder of its own.
function(stand_in target name version)
    add_library(${target} SHARED ${ARGN})
    target_link_options(${target} PRIVATE LINKER:-Bsymbolic-functions)
    set_target_properties(${target} PROPERTIES OUTPUT_NAME ${name} SOVERSION ${version}
        LIBRARY_OUTPUT_DIRECTORY ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/stand-ins)
endfunction()

stand_in(stand_in_cuda cuda 1 cuda_driver.c device.c)
stand_in(stand_in_cupti cupti 13 cupti.c cupti_activity.c)
target_link_libraries(stand_in_cupti PRIVATE stand_in_cuda)
stand_in(stand_in_hip amdhip64 5 hip_runtime.c hip_work.c hip_commands.c)
# Only its name matters.
stand_in(stand_in_roctracer roctracer64 4 hip_commands.c)
stand_in(stand_in_rccl rccl 1 small_libraries.c)

test_program(cuda_program cuda_program.c stand_in_cuda hetrace-ctl)
test_program(cupti_user cupti_user.c stand_in_cuda stand_in_cupti)
test_program(cupti_user_static cupti_user.c stand_in_cuda)
target_sources(cupti_user_static PRIVATE cupti.c cupti_activity.c)
test_program(hip_program hip_program.c stand_in_hip hetrace-ctl)
test_program(hip_real hip_real.c ${PROJECT_BINARY_DIR}/deps/gpu-runtimes/lib/libamdhip64.so)
target_link_options(hip_real PRIVATE LINKER:--allow-shlib-undefined)
test_program(markers markers.c hetrace-ctl stand_in_rccl)
test_program(no_device no_device.c
    ${cuda}/cu13/lib/libcudart.so.13 ${nccl}/lib/libnccl.so.2 ${amdhip64})
target_sources(no_device PRIVATE no_device_hip.c)
target_link_libraries(no_device PRIVATE hetrace-ctl)

set(cuda_12 ${PROJECT_BINARY_DIR}/deps/cuda-12/nvidia/cuda_runtime)
test_program(cuda_12 cuda_12.c ${cuda_12}/lib/libcudart.so.12)
target_include_directories(cuda_12 SYSTEM BEFORE PRIVATE ${cuda_12}/include)
