test_program(rpd_user rpd_user.c OpenCL::OpenCL)
test_program(thapi_ctl_user thapi_user.c OpenCL::OpenCL thapi-ctl)
test_program(thapi_toggle_user thapi_user.c OpenCL::OpenCL Thapi)
