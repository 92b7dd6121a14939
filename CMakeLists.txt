cmake_minimum_required(VERSION 3.16)
project(hetrace VERSION 0.1.0 LANGUAGES C ASM
    DESCRIPTION "Tracer, profiler and debugger for heterogeneous HPC and ML programs")

option(HETRACE_TESTS "Build the tests and benchmarks, which need the runtimes that they trace" OFF)
option(HETRACE_LIBFUZZER "With clang, and without the tests: build the guided fuzzer" OFF)
option(HETRACE_WERROR "Treat warnings as errors" OFF)

if(NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
    set(CMAKE_BUILD_TYPE Release CACHE STRING "The kind of build" FORCE)
endif()

include(GNUInstallDirs)
find_package(Python3 3.8 REQUIRED COMPONENTS Interpreter)
find_package(Threads REQUIRED)

set(CMAKE_C_STANDARD 11)
set(CMAKE_C_EXTENSIONS ON)
set(CMAKE_C_FLAGS_RELEASE "-O2")
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
add_compile_definitions(_GNU_SOURCE)
add_compile_options(-Wall -Wextra $<$<BOOL:${HETRACE_WERROR}>:-Werror>)

include(cmake/Sanitize.cmake)
add_subdirectory(src)
include(cmake/Package.cmake)

if(HETRACE_TESTS)
    enable_testing()
    add_subdirectory(tests)
    add_subdirectory(bench)
elseif(HETRACE_LIBFUZZER)
    add_subdirectory(tests/fuzz)
endif()
