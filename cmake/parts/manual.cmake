# The manual page and the shells' completion, which the program makes from its commands' tables.
file(GLOB completion CONFIGURE_DEPENDS cli/completion/*.c)
target_sources(hetrace PRIVATE ${completion})

function(hetrace_printed_file folder name)
    set(made ${PROJECT_BINARY_DIR}/share/${name})
    add_custom_command(OUTPUT ${made}
        COMMAND hetrace ${ARGN} > ${made}.new
        COMMAND ${CMAKE_COMMAND} -E rename ${made}.new ${made}
        DEPENDS hetrace
        VERBATIM)
    add_custom_target(print-${name} ALL DEPENDS ${made})
    install(FILES ${made} DESTINATION ${folder})
endfunction()

if(CMAKE_CROSSCOMPILING AND NOT CMAKE_CROSSCOMPILING_EMULATOR)
    message(STATUS "Left out, since hetrace cannot run here: the manual page and completion")
else()
    file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/share)
    set(share ${CMAKE_INSTALL_DATADIR})
    hetrace_printed_file(${CMAKE_INSTALL_MANDIR}/man1 hetrace.1 manual)
    hetrace_printed_file(${share}/zsh/site-functions _hetrace completion zsh)
    hetrace_printed_file(${share}/fish/vendor_completions.d hetrace.fish completion fish)
    hetrace_printed_file(${share}/bash-completion/completions hetrace completion bash)
endif()
