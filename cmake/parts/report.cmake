# The markup, style and script of `hetrace report`, as strings. The scripts are joined in this order.
set(page ${PROJECT_SOURCE_DIR}/src/analysis/report/page)
set(page_parts ht_page_markup=${page}/page.html ht_page_style=${page}/page.css)
foreach(script basics charts table time ranks tallies findings main)
    list(APPEND page_parts ht_page_script=${page}/${script}.js)
endforeach()
list(TRANSFORM page_parts REPLACE "^[a-z_]+=/" "/" OUTPUT_VARIABLE page_files)

add_custom_command(
    OUTPUT ${HETRACE_GENERATED}/page.c
    COMMAND Python3::Interpreter -B ${PROJECT_SOURCE_DIR}/tools/embed.py
            ${HETRACE_GENERATED}/page.c ${page_parts}
    DEPENDS ${HETRACE_GENERATED}/stamp ${PROJECT_SOURCE_DIR}/tools/embed.py ${page_files}
    COMMENT "Embedding the report's page"
    VERBATIM)
target_sources(tools PRIVATE ${HETRACE_GENERATED}/page.c)
