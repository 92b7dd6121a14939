# This build's own event classes, for traces that are made from descriptions (reader/classes.h).
add_custom_command(
    OUTPUT ${HETRACE_GENERATED}/blocks.c
    COMMAND Python3::Interpreter -B ${PROJECT_SOURCE_DIR}/tools/generate_blocks.py
            ${PROJECT_SOURCE_DIR}/api ${HETRACE_GENERATED}/blocks.c
    DEPENDS ${HETRACE_GENERATED}/stamp ${PROJECT_SOURCE_DIR}/tools/generate_blocks.py
    COMMENT "Generating the table of event classes"
    VERBATIM)
target_sources(tools PRIVATE ${HETRACE_GENERATED}/blocks.c)
