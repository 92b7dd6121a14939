# Stacks of a live process, and the sampler of --sample, which the launcher runs.
if(libdw_FOUND)
    hetrace_objects(inspect inspect)
    target_link_libraries(inspect PUBLIC PkgConfig::libdw)
    hetrace_objects(stacks inspect/stacks)
    target_link_libraries(stacks PUBLIC PkgConfig::libdw)
    target_link_libraries(hetrace PRIVATE inspect stacks)

    file(GLOB sampler CONFIGURE_DEPENDS inspect/sampler/*.c)
    add_executable(hetrace-sampler ${sampler}
        util/debuginfo.c util/demangle.c util/escape.c util/map.c util/memory.c util/out.c
        util/sycl_names.c
        util/report.c)
    target_compile_definitions(hetrace-sampler PRIVATE HT_HAVE_LIBDW)
    target_link_libraries(hetrace-sampler PRIVATE
        inspect capture shared demangler Threads::Threads ${CMAKE_DL_LIBS})
    target_link_options(hetrace-sampler PRIVATE
        LINKER:--version-script,${CMAKE_CURRENT_SOURCE_DIR}/telemetry/exports.map)
    set_target_properties(hetrace-sampler PROPERTIES
        RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib/hetrace)
    list(APPEND parts hetrace-sampler)
endif()
