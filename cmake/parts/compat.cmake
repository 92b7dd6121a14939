# RPD's database as a format, and the drop-ins for RPD and THAPI. The drop-ins have the real tools'
# names, so they are built in compat/, and installed only by `cmake --install --component compat`.
set(compat ${PROJECT_BINARY_DIR}/compat)
set(on_request COMPONENT compat EXCLUDE_FROM_ALL)

# With these two links it is laid out as an installed tree is.
file(MAKE_DIRECTORY ${compat}/bin ${compat}/lib)
file(CREATE_LINK ../../bin/hetrace ${compat}/bin/hetrace SYMBOLIC)
file(CREATE_LINK ../../lib/hetrace ${compat}/lib/hetrace SYMBOLIC)

function(hetrace_compat_script source name)
    configure_file(${source} ${compat}/bin/${name} @ONLY)
    install(PROGRAMS ${compat}/bin/${name} TYPE BIN ${on_request})
endfunction()

target_sources(hetrace PRIVATE compat/thapi/iprof.c compat/thapi/iprof_options.c)
hetrace_compat_script(compat/thapi/iprof.sh iprof)
hetrace_compat_script(compat/thapi/thapi-ctl.sh thapi-ctl)
foreach(header thapi.h thapi-ctl.h)
    configure_file(compat/thapi/${header} ${compat}/include/${header} COPYONLY)
    install(FILES compat/thapi/${header} TYPE INCLUDE ${on_request})
endforeach()

# Each has its own copy of the functions that do nothing, which a tracer's take the place of.
foreach(library thapi-ctl Thapi)
    add_library(${library} SHARED compat/thapi/control.c ctl/inert.c)
    target_include_directories(${library} PRIVATE ${PROJECT_SOURCE_DIR}/include
        INTERFACE ${compat}/include)
    set_target_properties(${library} PROPERTIES C_VISIBILITY_PRESET default SOVERSION 0
        LIBRARY_OUTPUT_DIRECTORY ${compat}/lib)
    install(TARGETS ${library} LIBRARY ${on_request})
endforeach()
target_compile_definitions(Thapi PRIVATE HT_STARTS_STOPPED)

hetrace_optional(sqlite sqlite3 "reading and writing .rpd files, and librpd_tracer.so")
if(sqlite_FOUND)
    hetrace_objects(rpd compat/rpd)
    target_link_libraries(rpd PUBLIC PkgConfig::sqlite)
    target_link_libraries(hetrace PRIVATE rpd)

    add_executable(hetrace-rpd compat/rpd/writer/main.c compat/rpd/writer/follow.c)
    target_link_libraries(hetrace-rpd PRIVATE rpd tools shared Threads::Threads ${CMAKE_DL_LIBS})
    set_target_properties(hetrace-rpd PROPERTIES
        RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib/hetrace)
    list(APPEND parts hetrace-rpd)

    # A whole libhetrace.so, since a library that it only needed would come behind the runtimes.
    file(GLOB tracer CONFIGURE_DEPENDS compat/rpd/tracer/*.c)
    hetrace_capture_library(rpd_tracer rpd_tracer ${tracer})
    set_target_properties(rpd_tracer PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${compat}/lib)
    add_dependencies(rpd_tracer hetrace-rpd)
    install(TARGETS rpd_tracer LIBRARY ${on_request})

    set(before_exec "")
    hetrace_compat_script(compat/rpd/runTracer.sh.in runTracer.sh)
    set(before_exec "export RPDT_AUTOSTART=0\n")
    hetrace_compat_script(compat/rpd/runTracer.sh.in loadTracer.sh)
endif()
