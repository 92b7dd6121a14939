include(${PROJECT_SOURCE_DIR}/cmake/Generate.cmake)

set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)

get_directory_property(plain_options COMPILE_OPTIONS)
if(HETRACE_SANITIZE)
    hetrace_sanitizer_flags(${HETRACE_SANITIZE})
    add_compile_options(${sanitizer_compile})
    add_link_options(${sanitizer_link})
    # Our dlsym, getenv and sigaction are called, and imports are rebound,
    # before a sanitizer's runtime can check anything.
    set_source_files_properties(capture/elf.c capture/loader.c capture/modules.c capture/route.c
        capture/rebind.c capture/scope.c capture/listing.c capture/lent_stack.c
        capture/crash_actions.c capture/unmodelled.c backends/marker/injection.c session/text.c
        PROPERTIES COMPILE_OPTIONS -fno-sanitize=address,thread)
    if(HETRACE_SANITIZE MATCHES address)
        set_source_files_properties(capture/loader.c PROPERTIES COMPILE_DEFINITIONS HT_ADDRESS_SANITIZER)
    endif()
endif()

# LLVM's runtime answers to GCC's names too, and takes its return address for the program's. So the
# wrappers must pass those calls on by a jump, which takes an optimiser and a frame with no checks.
set_property(SOURCE ${HETRACE_GENERATED}/gomp.c APPEND PROPERTY COMPILE_OPTIONS -O2 -fno-sanitize=all)

# hetrace_objects(NAME FOLDER...) compiles every source in the folders.
function(hetrace_objects name)
    list(TRANSFORM ARGN APPEND "/*.[cS]")
    file(GLOB sources CONFIGURE_DEPENDS ${ARGN})
    add_library(${name} OBJECT ${sources})
    add_dependencies(${name} generate)
    target_include_directories(${name} PUBLIC ${CMAKE_CURRENT_SOURCE_DIR} ${PROJECT_BINARY_DIR})
endfunction()

# What both sides of the traced process use. It needs libc alone.
hetrace_objects(shared schema session)
target_sources(shared PRIVATE ${HETRACE_GENERATED}/catalog.c)

# Inside the traced process.
hetrace_objects(capture capture backends/*)
target_sources(capture PRIVATE
    ${HETRACE_UNITS} ${HETRACE_GENERATED}/symbols.c ${HETRACE_GENERATED}/units.c)

# A hand-written loop must not become a call to a function that a sanitizer intercepts.
if(CMAKE_C_COMPILER_ID STREQUAL "GNU")
    target_compile_options(shared PRIVATE -fno-tree-loop-distribute-patterns)
    target_compile_options(capture PRIVATE -fno-tree-loop-distribute-patterns)
endif()

function(hetrace_capture_library target name)
    add_library(${target} SHARED ${HETRACE_GENERATED}/stubs.S ${ARGN})
    add_dependencies(${target} generate)
    set_target_properties(${target} PROPERTIES OUTPUT_NAME ${name})
    target_link_libraries(${target} PRIVATE capture shared Threads::Threads ${CMAKE_DL_LIBS})
    # Bound at load, since a signal handler may be the first to call; and never unloaded.
    target_link_options(${target} PRIVATE LINKER:-Bsymbolic,-z,now,-z,nodelete,-z,defs)
endfunction()

hetrace_capture_library(libhetrace hetrace)

# What HSA loads as a tool. The names that it must export are too common to preload.
add_library(hetrace-hsa-tool MODULE backends/hsa/entry/entry.c)
target_include_directories(hetrace-hsa-tool PRIVATE ${CMAKE_CURRENT_SOURCE_DIR})
set(parts hetrace-hsa-tool)
set_target_properties(${parts} PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib/hetrace)

# Installs libhetrace-NAME, with what pkg-config and find_package need. No path is absolute.
function(hetrace_install_library name description)
    set_target_properties(hetrace-${name} PROPERTIES EXPORT_NAME ${name})
    install(TARGETS hetrace-${name} EXPORT hetrace INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})

    file(RELATIVE_PATH prefix ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig ${CMAKE_INSTALL_PREFIX})
    string(REGEX REPLACE "/$" "" prefix ${prefix})
    file(RELATIVE_PATH libdir ${CMAKE_INSTALL_PREFIX} ${CMAKE_INSTALL_FULL_LIBDIR})
    file(RELATIVE_PATH includedir ${CMAKE_INSTALL_PREFIX} ${CMAKE_INSTALL_FULL_INCLUDEDIR})
    configure_file(${PROJECT_SOURCE_DIR}/cmake/library.pc.in hetrace-${name}.pc @ONLY)
    install(FILES ${CMAKE_CURRENT_BINARY_DIR}/hetrace-${name}.pc
        DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
endfunction()

add_library(hetrace-ctl SHARED ctl/inert.c)
target_include_directories(hetrace-ctl PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
set_target_properties(hetrace-ctl PROPERTIES C_VISIBILITY_PRESET default SOVERSION 1)
hetrace_install_library(ctl "Start, stop and annotate a hetrace recording")
install(DIRECTORY ${PROJECT_SOURCE_DIR}/include/ TYPE INCLUDE)

# Outside it.
hetrace_objects(tools util reader analysis analysis/* launch ring)
file(RELATIVE_PATH libdir ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
target_compile_definitions(tools PRIVATE HT_LIBDIR_FROM_BINDIR="${libdir}")

file(GLOB commands CONFIGURE_DEPENDS cli/*.c)
add_executable(hetrace ${commands})
target_compile_definitions(hetrace PRIVATE HT_VERSION="${PROJECT_VERSION}")
target_link_libraries(hetrace PRIVATE tools shared Threads::Threads ${CMAKE_DL_LIBS})

# The sampler of --telemetry, which the launcher runs. It writes events as a traced process does.
file(GLOB sampler CONFIGURE_DEPENDS telemetry/*.c)
add_executable(hetrace-telemetry ${sampler} inspect/procfs.c inspect/recording.c
    util/memory.c util/report.c util/escape.c util/out.c)
target_link_libraries(hetrace-telemetry PRIVATE capture shared Threads::Threads ${CMAKE_DL_LIBS})
target_link_options(hetrace-telemetry PRIVATE
    LINKER:--version-script,${CMAKE_CURRENT_SOURCE_DIR}/telemetry/exports.map)
set_target_properties(hetrace-telemetry PROPERTIES
    RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib/hetrace)
list(APPEND parts hetrace-telemetry)

# hetrace_optional(VARIABLE PACKAGE WHAT) finds a library, or says what is left out without it.
find_package(PkgConfig QUIET)
macro(hetrace_optional variable package what)
    if(PKG_CONFIG_FOUND)
        pkg_check_modules(${variable} QUIET IMPORTED_TARGET GLOBAL ${package})
    endif()
    if(NOT ${variable}_FOUND AND HETRACE_TESTS)
        message(FATAL_ERROR "The tests need ${package}, for ${what}")
    elseif(NOT ${variable}_FOUND)
        message(STATUS "Left out, since pkg-config does not find ${package}: ${what}")
    endif()
endmacro()

# GCC's demangler, in a form that can be stopped. libiberty has the one of c++filt, and libsupc++
# that of the compiler, which before GCC 13 lacks _Float16. With neither, libstdc++ is loaded.
include(CheckLibraryExists)
if(NOT HETRACE_HAVE_LIBIBERTY)
    # It may have been installed since the last look. Shared libraries must be able to link it.
    unset(HETRACE_HAVE_LIBIBERTY CACHE)
    set(CMAKE_REQUIRED_LINK_OPTIONS -shared LINKER:-z,defs)
    check_library_exists(iberty cplus_demangle_v3_callback "" HETRACE_HAVE_LIBIBERTY)
    unset(CMAKE_REQUIRED_LINK_OPTIONS)
endif()
check_library_exists(supc++ __gcclibcxx_demangle_callback "" HETRACE_HAVE_SUPCXX)
add_library(demangler INTERFACE)
if(HETRACE_TESTS AND NOT HETRACE_HAVE_LIBIBERTY)
    message(FATAL_ERROR "The tests need libiberty, for C++ names as c++filt gives them")
elseif(HETRACE_HAVE_LIBIBERTY)
    target_compile_definitions(demangler INTERFACE HT_HAVE_LIBIBERTY)
    target_link_libraries(demangler INTERFACE iberty)
    target_link_options(demangler INTERFACE LINKER:--exclude-libs,libiberty.a)
elseif(HETRACE_HAVE_SUPCXX)
    target_compile_definitions(demangler INTERFACE HT_HAVE_SUPCXX)
    target_link_libraries(demangler INTERFACE supc++)
    target_link_options(demangler INTERFACE LINKER:--exclude-libs,libsupc++.a)
endif()
target_link_libraries(tools PUBLIC demangler)

hetrace_optional(libdw libdw "source lines and native stacks")
if(libdw_FOUND)
    target_compile_definitions(tools PUBLIC HT_HAVE_LIBDW)
    target_link_libraries(tools PUBLIC PkgConfig::libdw)
endif()

# Each further part of the product has a file of its own.
file(GLOB further CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/cmake/parts/*.cmake)
foreach(part ${further})
    include(${part})
endforeach()

# These do nothing, and are linked with programs that know of no sanitizer.
set_target_properties(hetrace-ctl thapi-ctl Thapi PROPERTIES COMPILE_OPTIONS "${plain_options}" LINK_OPTIONS "")

install(TARGETS hetrace libhetrace)
install(TARGETS ${parts} DESTINATION ${CMAKE_INSTALL_LIBDIR}/hetrace)
