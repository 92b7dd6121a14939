"""Launches one kernel from one line."""

import pyopencl as cl

context = cl.create_some_context(interactive=False)
queue = cl.CommandQueue(context)
source = "kernel void spin() { for (volatile int i = 0; i < 3000000; i++); }"
kernel = cl.Program(context, source).build().spin


def forward():
    for _ in range(60):
        kernel(queue, (1,), None).wait()  # launches


forward()
