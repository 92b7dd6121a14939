# Wrong programs, each with its right twin. Unoptimised, so that every call has a line of its own.
add_compile_options(-O0)

test_program(wrong_opencl opencl.c OpenCL::OpenCL)
