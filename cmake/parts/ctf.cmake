# The babeltrace2 plugin, which hetrace also loads to read LTTng's traces; and the LTTng transport.
hetrace_optional(libbabeltrace2 babeltrace2 "LTTng's traces, and the babeltrace2 plugin")
hetrace_optional(liblttng "lttng-ust>=2.13" "--transport lttng")

if(libbabeltrace2_FOUND)
    # The sinks are four of the commands, and take from this archive what those need.
    set(others ${commands})
    list(FILTER others EXCLUDE REGEX "/(main|doctor|manual|tally|print|timeline|validate)\\.c$")
    add_library(cli-parts STATIC ${others})
    add_dependencies(cli-parts generate)
    target_include_directories(cli-parts PRIVATE
        $<TARGET_PROPERTY:tools,INTERFACE_INCLUDE_DIRECTORIES>)
    file(GLOB sinks CONFIGURE_DEPENDS babeltrace/*.c)
    add_library(hetrace-babeltrace MODULE ${sinks} lttng/layout.c
        cli/tally.c cli/print.c cli/timeline.c cli/validate.c)
    target_link_libraries(hetrace-babeltrace PRIVATE
        cli-parts tools shared PkgConfig::libbabeltrace2 Threads::Threads ${CMAKE_DL_LIBS})
    target_link_options(hetrace-babeltrace PRIVATE
        LINKER:-z,defs,--version-script,${CMAKE_CURRENT_SOURCE_DIR}/babeltrace/exports.map)
    set_target_properties(hetrace-babeltrace PROPERTIES
        PREFIX "" OUTPUT_NAME babeltrace-plugin-hetrace
        LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib/babeltrace2/plugins)
    install(TARGETS hetrace-babeltrace DESTINATION ${CMAKE_INSTALL_LIBDIR}/babeltrace2/plugins)
endif()

if(libbabeltrace2_FOUND AND liblttng_FOUND)
    # It is loaded into the traced program, so it takes only the parser, and what that needs.
    file(GLOB transport CONFIGURE_DEPENDS lttng/*.c)
    add_library(hetrace-lttng MODULE ${transport}
        reader/classes.c reader/metadata.c reader/lexer.c reader/schema.c reader/fields.c
        reader/cursor.c util/map.c util/memory.c util/report.c util/escape.c util/out.c)
    target_compile_options(hetrace-lttng PRIVATE -ffunction-sections -fdata-sections)
    target_link_libraries(hetrace-lttng PRIVATE
        shared PkgConfig::liblttng lttng-ust-tracepoint Threads::Threads)
    target_link_options(hetrace-lttng PRIVATE LINKER:--gc-sections,-z,now,-z,defs)
    set_target_properties(hetrace-lttng PROPERTIES
        LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib/hetrace)
    list(APPEND parts hetrace-lttng)
endif()
