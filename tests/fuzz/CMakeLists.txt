# The `hetrace` program once more, under AddressSanitizer and UBSan, and the fuzzer made of it.
if(HETRACE_SANITIZE STREQUAL "thread")
    return()
endif()

get_target_property(linked hetrace LINK_LIBRARIES)
set(sources)
set(libraries)
foreach(part hetrace ${linked})
    set(type "")
    if(TARGET ${part})
        get_target_property(type ${part} TYPE)
    endif()
    if(type MATCHES "OBJECT_LIBRARY|EXECUTABLE")
        get_target_property(more ${part} SOURCES)
        list(APPEND sources ${more})
    elseif(NOT part MATCHES "^::@")
        list(APPEND libraries ${part})
    endif()
endforeach()
list(FILTER sources EXCLUDE REGEX "cli/main\\.c$|^\\$<")
list(TRANSFORM sources PREPEND ${PROJECT_SOURCE_DIR}/src/ REGEX "^[^/]")
list(REMOVE_DUPLICATES sources)
set(generated ${sources})
list(FILTER generated INCLUDE REGEX "/generated/[^/]*$")
set_source_files_properties(${generated} PROPERTIES GENERATED ON)

add_library(checked OBJECT ${sources})
add_dependencies(checked tools)
target_include_directories(checked PUBLIC $<TARGET_PROPERTY:tools,INCLUDE_DIRECTORIES>)
target_compile_definitions(checked PUBLIC
    $<TARGET_PROPERTY:tools,COMPILE_DEFINITIONS> $<TARGET_PROPERTY:hetrace,COMPILE_DEFINITIONS>)
target_link_libraries(checked PUBLIC ${libraries} demangler PkgConfig::libdw PkgConfig::sqlite)

hetrace_sanitizer_flags(address,undefined)
target_compile_options(checked PUBLIC ${sanitizer_compile} -fno-sanitize-recover=all)
target_link_options(checked PUBLIC ${sanitizer_link})

add_executable(hetrace_checked ${PROJECT_SOURCE_DIR}/src/cli/main.c)
target_link_libraries(hetrace_checked PRIVATE checked)

# The linter would take each file once for each time that it is compiled.
set_target_properties(checked hetrace_checked PROPERTIES EXPORT_COMPILE_COMMANDS OFF)

add_library(fuzzer OBJECT clock.c input.c mutate.c mutate_stream.c mutate_text.c targets.c)
target_link_libraries(fuzzer PUBLIC checked :libzstd.so.1)
target_link_options(fuzzer PUBLIC LINKER:--wrap=ht_monotonic_ns,--wrap=ht_sleep)

add_executable(fuzz_blind blind.c)
target_link_libraries(fuzz_blind PRIVATE fuzzer checked)

if(HETRACE_LIBFUZZER)
    target_compile_options(checked PRIVATE -fsanitize=fuzzer-no-link)
    add_executable(fuzz_guided $<TARGET_OBJECTS:checked>)
    target_link_libraries(fuzz_guided PRIVATE fuzzer -fsanitize=fuzzer)
endif()
