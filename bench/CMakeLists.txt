find_package(PkgConfig REQUIRED)
find_package(OpenCL REQUIRED)
pkg_check_modules(lttng REQUIRED IMPORTED_TARGET lttng-ust)

add_executable(set_arg set_arg.c)
target_link_libraries(set_arg PRIVATE OpenCL::OpenCL Threads::Threads)

add_library(clock_floor MODULE clock_floor.c)
target_include_directories(clock_floor PRIVATE ${PROJECT_SOURCE_DIR}/src)
target_link_libraries(clock_floor PRIVATE ${CMAKE_DL_LIBS})

add_library(lttng_wrapper MODULE lttng_wrapper.c)
target_include_directories(lttng_wrapper PRIVATE ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(lttng_wrapper PRIVATE PkgConfig::lttng ${CMAKE_DL_LIBS})

file(GLOB benchmarks CONFIGURE_DEPENDS */CMakeLists.txt)
foreach(benchmark ${benchmarks})
    get_filename_component(folder ${benchmark} DIRECTORY)
    add_subdirectory(${folder})
endforeach()

# Only that it runs and loses nothing: speed is not judged by a test.
add_test(NAME bench_runs COMMAND Python3::Interpreter -B ${CMAKE_CURRENT_SOURCE_DIR}/run.py
    --build ${PROJECT_BINARY_DIR} --calls 20000 --rounds 1)
