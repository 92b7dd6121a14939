test_program(make_trace make_trace.c tools shared)
test_program(read_all read_all.c hetrace-reader)
test_program(slow_calls ../../examples/slow_calls.c hetrace-reader)
