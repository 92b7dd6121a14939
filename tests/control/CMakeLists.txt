test_program(control control.c OpenCL::OpenCL hetrace-ctl)
test_program(late late.c OpenCL::OpenCL)
test_program(producers producers.c OpenCL::OpenCL hetrace-buffer)
test_library(listing_tool listing_tool.c OpenCL::OpenCL hetrace-buffer)
test_library(kernel_times ../../examples/kernel_times.c hetrace-buffer)

# One tool, built with the header that it was written for and with today's.
test_library(version_1_tool_now version_1_tool.c hetrace-buffer)
test_library(version_1_tool_then version_1_tool.c hetrace-buffer)
target_include_directories(version_1_tool_then BEFORE PRIVATE ../frozen/buffer-1)

# A build that is under a sanitizer already cannot take a second.
if(NOT HETRACE_SANITIZE)
    hetrace_buffer_library(hetrace-buffer-tsan)
    target_compile_options(hetrace-buffer-tsan PUBLIC -fsanitize=thread)
    target_link_options(hetrace-buffer-tsan PUBLIC -fsanitize=thread)
    test_program(producers_tsan producers.c OpenCL::OpenCL hetrace-buffer-tsan)
endif()
