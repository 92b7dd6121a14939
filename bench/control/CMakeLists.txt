add_library(counting_tool MODULE counting_tool.c)
target_link_libraries(counting_tool PRIVATE hetrace-buffer)
