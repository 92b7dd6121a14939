test_program(make_trace make_trace.c tools shared)
