# Stand-ins for the libraries of --telemetry, each alone in a folder, and the programs of --dump.
function(telemetry_stand_in folder name source)
    test_library(telemetry_${folder} ${source})
    target_compile_definitions(telemetry_${folder} PRIVATE ${ARGN})
    set_target_properties(telemetry_${folder} PROPERTIES OUTPUT_NAME ${name} SOVERSION 1
        LIBRARY_OUTPUT_DIRECTORY ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/telemetry/${folder})
endfunction()

telemetry_stand_in(nvml nvidia-ml nvml.c)
telemetry_stand_in(sysman ze_loader sysman.c HAS_ZES_INIT)
telemetry_stand_in(old_sysman ze_loader sysman.c)

test_library(dump_il dump_il.c OpenCL::OpenCL)
test_program(dump_work dump_work.c dump_il OpenCL::OpenCL)
