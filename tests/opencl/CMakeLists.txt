# OpenCL on PoCL, with a layer that makes it pass for other runtimes, and for broken ones.
test_library(cl_disguise disguise.c)
test_program(opencl_devices devices.c OpenCL::OpenCL)
