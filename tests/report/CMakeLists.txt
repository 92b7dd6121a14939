test_program(halo halo.c PkgConfig::openmpi OpenCL::OpenCL)
