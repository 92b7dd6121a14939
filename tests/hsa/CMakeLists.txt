# HSA's real library, and a stand-in for it with a device.
find_library(HETRACE_HSA_LIBRARY hsa-runtime64 REQUIRED)
find_library(HETRACE_HIP_LIBRARY amdhip64 REQUIRED)
find_file(HETRACE_HSA_TABLES hsa/hsa_api_trace.h REQUIRED)

test_program(hsa_real real.c ${HETRACE_HSA_LIBRARY} ${HETRACE_HIP_LIBRARY})
target_compile_definitions(hsa_real PRIVATE __HIP_PLATFORM_AMD__)

set(runtimes ${PROJECT_BINARY_DIR}/deps/gpu-runtimes/lib)
test_program(hsa_real_6 real.c ${runtimes}/libhsa-runtime64.so ${runtimes}/libamdhip64.so)
target_compile_definitions(hsa_real_6 PRIVATE __HIP_PLATFORM_AMD__)
target_link_options(hsa_real_6 PRIVATE LINKER:--allow-shlib-undefined)

# The vendor's header is C++, so only the order of each table's entries is taken from it.
file(READ ${HETRACE_HSA_TABLES} header)
foreach(table CoreApiTable AmdExtTable)
    string(REGEX MATCH "struct ${table} {[^}]*}" body "${header}")
    string(REGEX MATCHALL "hsa_[a-z_0-9]+_fn" ${table} "${body}")
endforeach()
list(JOIN CoreApiTable ", *" core_entries)
list(REMOVE_ITEM AmdExtTable
    hsa_amd_memory_async_copy_on_engine_fn hsa_amd_memory_copy_engine_status_fn)

# The tables of ROCm 5.2; those of 6.3, with the entries that 5.6 put after the plain copy's; and
# those of ROCm 10, with hsa_amd_queue_create.
foreach(rocm 5 6 10)
    if(rocm EQUAL 6)
        list(TRANSFORM AmdExtTable REPLACE "^hsa_amd_memory_async_copy_fn$"
            "\\0, *hsa_amd_memory_async_copy_on_engine_fn, *hsa_amd_memory_copy_engine_status_fn")
    endif()
    list(JOIN AmdExtTable ", *" amd_entries)
    configure_file(tables.h.in ${rocm}/tables.h)
    test_library(hsa_standin_${rocm} "runtime.c;signals.c;device.c;queues.c;executables.c;kfd.c"
        Threads::Threads)
    target_compile_definitions(hsa_standin_${rocm} PRIVATE ROCM=${rocm})
    target_include_directories(hsa_standin_${rocm} PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/${rocm})
    set_target_properties(hsa_standin_${rocm} PROPERTIES OUTPUT_NAME hsa-runtime64 SOVERSION 1
        LIBRARY_OUTPUT_DIRECTORY ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/rocm-${rocm})
endforeach()
test_program(hsa_work_5 work.c hsa_standin_5 hetrace-ctl)
test_program(hsa_work_6 work.c hsa_standin_6 hetrace-ctl)
test_program(hsa_newest newest.c hsa_standin_10 Threads::Threads)

test_library(hsa_other_tool other_tool.c)
target_include_directories(hsa_other_tool PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/6)
