add_executable(empty_kernels empty_kernels.c)
target_link_libraries(empty_kernels PRIVATE OpenCL::OpenCL)

pkg_check_modules(openmpi REQUIRED IMPORTED_TARGET ompi-c)
add_executable(ping_pong ping_pong.c)
target_link_libraries(ping_pong PRIVATE PkgConfig::openmpi)
