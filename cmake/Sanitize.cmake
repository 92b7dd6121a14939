# Building under sanitizers. docs/testing.md says what each covers.

set(HETRACE_SANITIZE "" CACHE STRING "Sanitizers for gcc to build with: address,undefined or thread")

# hetrace_sanitizer_flags(LIST) sets `sanitizer_compile` and `sanitizer_link`.
function(hetrace_sanitizer_flags list)
    set(compile -fsanitize=${list} -O1 -g1 -fno-omit-frame-pointer)
    set(link -fsanitize=${list})
    if(list MATCHES "undefined")
        list(APPEND compile -fsanitize=float-cast-overflow)
    endif()
    if(CMAKE_C_COMPILER_ID STREQUAL "GNU")
        # The checks hide from gcc what it otherwise proves, and it warns of every fence.
        list(APPEND compile -w)
        if(list MATCHES "undefined")
            # As a shared library beside AddressSanitizer's, its runtime ignores log_path.
            list(APPEND link -static-libubsan LINKER:--exclude-libs,libubsan.a)
        endif()
    endif()
    set(sanitizer_compile ${compile} PARENT_SCOPE)
    set(sanitizer_link ${link} PARENT_SCOPE)
endfunction()

function(hetrace_sanitize target list)
    hetrace_sanitizer_flags(${list})
    target_compile_options(${target} PRIVATE ${sanitizer_compile})
    target_link_options(${target} PRIVATE ${sanitizer_link})
endfunction()
