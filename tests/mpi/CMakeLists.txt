# Unoptimised, so that each call keeps a line of its own.
foreach(mpi openmpi mpich)
    foreach(program mistakes endings)
        test_program(mpi_${program}_${mpi} ${program}.c PkgConfig::${mpi})
        target_compile_options(mpi_${program}_${mpi} PRIVATE
            -O0 $<$<C_COMPILER_ID:GNU>:-Wno-stringop-overflow>)
    endforeach()
    foreign_program(mpi_mistakes_f08_${mpi} ${CMAKE_CURRENT_SOURCE_DIR}/mistakes.f90
        mpif90.${mpi} -g)
endforeach()

# Today's MPIs. A program for the standard ABI, or for MPICH's own, runs on Intel MPI as well.
function(current_mpi name home library)
    set(home ${PROJECT_BINARY_DIR}/deps/${home})
    add_library(on_${name} INTERFACE)
    target_include_directories(on_${name} SYSTEM INTERFACE ${home}/include)
    target_compile_options(on_${name} INTERFACE
        -O0 $<$<C_COMPILER_ID:GNU>:-Wno-stringop-overflow> ${ARGN})
    target_link_libraries(on_${name} INTERFACE
        ${home}/lib/${library} -Wl,--enable-new-dtags,--allow-shlib-undefined)
    test_program(mpi_sessions_${name} sessions.c on_${name})
endfunction()

current_mpi(standard mpich-5 libmpi_abi.so -DMPI_ABI)
current_mpi(mpich5 mpich-5 libmpi.so)
current_mpi(openmpi5 openmpi-5 libmpi.so)
test_program(mpi_sessions_mpich sessions.c PkgConfig::mpich)
target_compile_options(mpi_sessions_mpich PRIVATE -O0)

test_program(mpi_extension extension.c on_mpich5)
test_program(mpi_standard ../programs/mpi.c on_standard)
test_program(mpi_mistakes_standard mistakes.c on_standard)
test_program(mpi_endings_standard endings.c on_standard)
test_program(waste_mpi_standard ${PROJECT_SOURCE_DIR}/examples/waste/mpi.c on_standard)

set(mpich5 ${PROJECT_BINARY_DIR}/deps/mpich-5)
foreign_program(mpi_spellings ${CMAKE_CURRENT_SOURCE_DIR}/spellings.f90
    gfortran -I${mpich5}/include -L${mpich5}/lib -Wl,--no-as-needed -lmpifort -lmpi
    -Wl,--enable-new-dtags,--allow-shlib-undefined,-rpath,${mpich5}/lib)
test_library(mpi_namesake namesake.c PkgConfig::mpich)
test_program(mpi_calls_namesake calls_namesake.c mpi_namesake)

test_library(mpi_abi_stand_in open_mpi_abi.c)
target_compile_options(mpi_abi_stand_in PRIVATE -Wno-unused-parameter)
target_compile_definitions(mpi_abi_stand_in PUBLIC MPI_ABI)
target_include_directories(mpi_abi_stand_in SYSTEM PUBLIC ${mpich5}/include)
test_program(mpi_cancels cancels.c mpi_abi_stand_in)
