# One program for --sample and `stacks`, built in the ways that call for different unwinding.
test_program(sampled sampled.c)
target_compile_options(sampled PRIVATE -fomit-frame-pointer -fno-optimize-sibling-calls)
test_program(sampled_unoptimised sampled.c)
target_compile_options(sampled_unoptimised PRIVATE -O0)
test_program(sampled_static sampled.c -static)
target_compile_options(sampled_static PRIVATE -fno-optimize-sibling-calls)
foreign_program(sampled_fortran ${CMAKE_CURRENT_SOURCE_DIR}/sampled.f90
    gfortran -O2 -g -fno-inline -fno-optimize-sibling-calls)
foreign_program(fortran_modules ${CMAKE_CURRENT_SOURCE_DIR}/modules.f90
    gfortran -g -Wl,--no-as-needed -lOpenCL)

test_program(forbid forbid.c)
test_program(stuck_ranks stuck_ranks.c PkgConfig::openmpi)
test_program(two_launchers two_launchers.c OpenCL::OpenCL)

# Two plugins of one shape, so that the second is loaded where the first was.
test_program(reloader reloader.c)
foreach(name first second)
    foreach(id sha1 none)
        test_library(reloaded_${name}_${id} reloaded.c OpenCL::OpenCL)
        target_compile_definitions(reloaded_${name}_${id} PRIVATE WORK=${name} IS_${name})
        target_link_options(reloaded_${name}_${id} PRIVATE LINKER:--build-id=${id})
    endforeach()
endforeach()

# The unwinder, as a report of a crash would use it.
test_program(unwind_dead unwind_dead.c inspect tools shared)
target_compile_options(unwind_dead PRIVATE -fno-optimize-sibling-calls)
