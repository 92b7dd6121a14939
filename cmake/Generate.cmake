# Runs the generator over api/, and lists what it writes. A new API needs no line here.
#
#   HETRACE_GENERATED  the folder of generated files
#   HETRACE_UNITS      the generated source of each unit

set(HETRACE_GENERATED ${PROJECT_BINARY_DIR}/generated)
file(GLOB notes CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/api/*/*.notes)
file(GLOB models CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/api/*/*.model
    ${PROJECT_SOURCE_DIR}/api/*.notes)
file(GLOB generator CONFIGURE_DEPENDS
    ${PROJECT_SOURCE_DIR}/tools/generate.py
    ${PROJECT_SOURCE_DIR}/tools/apigen/*.py
    ${PROJECT_SOURCE_DIR}/tools/apigen/templates/*)

set(HETRACE_UNITS)
set(products counts.h catalog.c stubs.S symbols.c units.c)
foreach(path ${notes})
    get_filename_component(unit ${path} NAME_WE)
    if(NOT unit STREQUAL "common")
        list(APPEND HETRACE_UNITS ${HETRACE_GENERATED}/${unit}.c)
        list(APPEND products ${unit}.c ${unit}.h)
    endif()
endforeach()
list(TRANSFORM products PREPEND ${HETRACE_GENERATED}/)

add_custom_command(
    OUTPUT ${HETRACE_GENERATED}/stamp
    BYPRODUCTS ${products}
    COMMAND Python3::Interpreter -B ${PROJECT_SOURCE_DIR}/tools/generate.py
            ${PROJECT_SOURCE_DIR}/api ${HETRACE_GENERATED}
    COMMAND ${CMAKE_COMMAND} -E touch ${HETRACE_GENERATED}/stamp
    DEPENDS ${notes} ${models} ${generator}
    COMMENT "Generating wrappers from api/"
    VERBATIM)
add_custom_target(generate DEPENDS ${HETRACE_GENERATED}/stamp)

# Every wrapper names all its parameters and locals, whether or not its notes use them. In any kind
# of build it must pass on an untraced call by a jump (see capture/frame.h), which takes -O2.
# Vectors only add moves to the storing of a few fields.
set_source_files_properties(${HETRACE_UNITS} PROPERTIES COMPILE_OPTIONS
    "-O2;-fno-tree-vectorize;-Wno-unused-variable;-Wno-unused-parameter;-Wno-unused-but-set-variable")
