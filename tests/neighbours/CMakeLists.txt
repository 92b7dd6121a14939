# Programs whose runtimes own signals and stacks.
find_program(HETRACE_GO go REQUIRED)
find_program(HETRACE_JAVAC javac REQUIRED)
find_program(HETRACE_RUSTC rustc PATHS /usr/bin NO_DEFAULT_PATH REQUIRED)
set(here ${CMAKE_CURRENT_SOURCE_DIR})
set(bin ${CMAKE_RUNTIME_OUTPUT_DIRECTORY})

function(go_program name source)
    add_custom_command(OUTPUT ${bin}/${name} DEPENDS ${here}/${source}
        COMMAND ${CMAKE_COMMAND} -E env CC=gcc GOPROXY=off
                ${HETRACE_GO} build ${ARGN} -o ${bin}/${name} ${here}/${source})
    add_custom_target(build-${name} ALL DEPENDS ${bin}/${name})
endfunction()

go_program(go_dynamic spin.go)
go_program(go_raw spin.go -buildmode=pie -tags netgo)
go_program(go_cgo calls.go)
go_program(libgo_shared.so calls.go -buildmode=c-shared)

add_custom_command(OUTPUT ${bin}/Faults.class DEPENDS ${here}/Faults.java
    COMMAND ${HETRACE_JAVAC} -nowarn -d ${bin} ${here}/Faults.java)
add_custom_target(build-java ALL DEPENDS ${bin}/Faults.class)

foreign_program(rust_faults ${here}/faults.rs ${HETRACE_RUSTC} -lOpenCL)
test_program(signal_stacks stacks.c OpenCL::OpenCL)
