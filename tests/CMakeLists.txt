# Every dependency is required: a test that cannot run is a failure. scripts/install-deps has them.
find_package(PkgConfig REQUIRED)
find_package(OpenCL REQUIRED)
find_package(OpenMP REQUIRED COMPONENTS C)
pkg_check_modules(babeltrace2 REQUIRED IMPORTED_TARGET babeltrace2)
pkg_check_modules(cmocka REQUIRED IMPORTED_TARGET cmocka)
pkg_check_modules(openmpi REQUIRED IMPORTED_TARGET ompi-c)
pkg_check_modules(mpich REQUIRED IMPORTED_TARGET mpich)
find_program(HETRACE_CLANG clang-19 REQUIRED)
set(HETRACE_PYTEST /usr/bin/python3 CACHE FILEPATH "A Python with pytest, pyopencl and mpi4py")
set(HETRACE_LLVM_OPENMP ${PROJECT_BINARY_DIR}/deps/llvm-openmp/usr/lib/llvm-19/lib CACHE PATH
    "The folder of LLVM 19's libomp.so and libomptarget.so")

set(programs ${CMAKE_CURRENT_SOURCE_DIR}/programs)
include_directories(${programs})
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/bin)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/bin)
add_compile_options(-g)

# AddressSanitizer checks the heap only of a program that is linked with it, so those that use our
# libraries are. ThreadSanitizer must be in every program that it is to see.
function(test_program name source)
    add_executable(${name} ${source})
    target_link_libraries(${name} PRIVATE ${ARGN} Threads::Threads ${CMAKE_DL_LIBS})
    if(HETRACE_SANITIZE AND NOT ARGN MATCHES "-static|-fsanitize" AND
       (HETRACE_SANITIZE STREQUAL "thread" OR ARGN MATCHES "shared|hetrace-(reader|buffer)"))
        hetrace_sanitize(${name} ${HETRACE_SANITIZE})
    endif()
endfunction()

function(test_library name source)
    add_library(${name} SHARED ${source})
    target_link_libraries(${name} PRIVATE ${ARGN} ${CMAKE_DL_LIBS})
endfunction()

# A program that only another compiler can build.
function(foreign_program name source)
    set(output ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/${name})
    add_custom_command(OUTPUT ${output} COMMAND ${ARGN} ${source} -o ${output} DEPENDS ${source})
    add_custom_target(build-${name} ALL DEPENDS ${output})
endfunction()

test_program(ctf_dump tools/ctf_dump.c PkgConfig::babeltrace2)

test_program(saxpy ../examples/saxpy.c OpenCL::OpenCL)
test_program(opencl_work programs/opencl_work.c OpenCL::OpenCL)
test_program(arguments programs/arguments.c OpenCL::OpenCL)
test_program(arguments_asan programs/arguments.c OpenCL::OpenCL -fsanitize=address)
target_compile_options(arguments_asan PRIVATE -fsanitize=address)
test_program(lifecycle programs/lifecycle.c OpenCL::OpenCL)
test_program(loader programs/loader.c)
set_target_properties(loader PROPERTIES BUILD_RPATH $ORIGIN)
test_library(plugin programs/plugin.c OpenCL::OpenCL)
test_library(plugin_no_plt programs/plugin.c OpenCL::OpenCL -Wl,-z,now,-z,relro)
target_compile_options(plugin_no_plt PRIVATE -fno-plt)
test_program(opener programs/opener.c)
test_library(interposer programs/interposer.c)
test_program(linked_to_plugin programs/nothing.c -Wl,--no-as-needed plugin)
test_program(static programs/nothing.c -static)

test_program(openmp_gcc programs/openmp.c OpenMP::OpenMP_C)
test_library(openmp_plugin programs/openmp_plugin.c OpenMP::OpenMP_C)
set(clang ${HETRACE_CLANG} -O2 -g -fopenmp -I${HETRACE_LLVM_OPENMP}/clang/19/include
    -L${HETRACE_LLVM_OPENMP})
foreign_program(openmp_clang ${programs}/openmp.c ${clang})
foreign_program(openmp_target ${programs}/openmp_target.c ${clang}
    -fopenmp-targets=${CMAKE_SYSTEM_PROCESSOR}-pc-linux-gnu)

# Compiled here too, though never run, so that the linter knows how.
add_library(openmp_target_syntax OBJECT EXCLUDE_FROM_ALL programs/openmp_target.c)
target_link_libraries(openmp_target_syntax PRIVATE OpenMP::OpenMP_C)

foreach(mpi openmpi mpich)
    test_program(mpi_${mpi} programs/mpi.c PkgConfig::${mpi})
    # gcc takes MPI_STATUSES_IGNORE for an empty array.
    target_compile_options(mpi_${mpi} PRIVATE $<$<C_COMPILER_ID:GNU>:-Wno-stringop-overflow>)
    test_library(mpi_tool_${mpi} programs/mpi_tool.c PkgConfig::${mpi})
    foreign_program(mpi_f90_${mpi} ${programs}/mpi_fortran.F90 mpif90.${mpi} -O2)
    foreign_program(mpi_pmpi_${mpi} ${programs}/mpi_fortran.F90 mpif90.${mpi} -O2 -DPROFILING_NAME)
    foreign_program(mpi_f08_${mpi} ${programs}/mpi_fortran.F90 mpif90.${mpi} -O2 -DF08)
endforeach()

# Each folder with programs or stand-ins of its own.
file(GLOB stacks CONFIGURE_DEPENDS */CMakeLists.txt)
foreach(stack ${stacks})
    get_filename_component(folder ${stack} DIRECTORY)
    add_subdirectory(${folder})
endforeach()

file(GLOB units CONFIGURE_DEPENDS unit/*.c)
foreach(source ${units})
    get_filename_component(name ${source} NAME_WE)
    test_program(unit_${name} ${source} tools shared PkgConfig::cmocka)
    add_test(NAME unit_${name} COMMAND unit_${name})
endforeach()

file(GLOB suites CONFIGURE_DEPENDS test_*.py)
foreach(suite ${suites})
    get_filename_component(name ${suite} NAME_WE)
    add_test(NAME ${name} COMMAND ${HETRACE_PYTEST} -B -m pytest -q ${suite})
    set_tests_properties(${name} PROPERTIES TIMEOUT 900 ENVIRONMENT
        "TEST_BUILD=${PROJECT_BINARY_DIR};TEST_LLVM_OPENMP=${HETRACE_LLVM_OPENMP}")
endforeach()
