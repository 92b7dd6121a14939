# libhetrace-buffer.so, which tools link with. It reads events with the reader's own tables.
file(GLOB HETRACE_BUFFER_SOURCES CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/src/buffer/*.c)
foreach(name reader/classes reader/cursor reader/fields reader/lexer reader/metadata reader/schema
        util/escape util/map util/memory util/out util/report)
    list(APPEND HETRACE_BUFFER_SOURCES ${PROJECT_SOURCE_DIR}/src/${name}.c)
endforeach()
set(HETRACE_BUFFER_SOURCES ${HETRACE_BUFFER_SOURCES} PARENT_SCOPE)

function(hetrace_buffer_library target)
    add_library(${target} SHARED ${HETRACE_BUFFER_SOURCES})
    target_include_directories(${target} PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
    target_link_libraries(${target} PRIVATE shared Threads::Threads)
    target_compile_options(${target} PRIVATE -ffunction-sections)
    target_link_options(${target} PRIVATE LINKER:--gc-sections,-z,nodelete,-z,now)
    set_target_properties(${target} PROPERTIES SOVERSION 1 C_VISIBILITY_PRESET hidden)
endfunction()

hetrace_buffer_library(hetrace-buffer)
hetrace_install_library(buffer "Receive the events of a traced process, in buffers")
