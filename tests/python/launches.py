"""Launches kernels from known lines, through pyopencl's own Python layers."""

import numpy
import pyopencl
import pyopencl.array

import hetrace

SOURCE = """
kernel void light(global float *x) { x[get_global_id(0)] += 1; }
kernel void heavy(global float *x) { for (int i = 0; i < 50; i++) x[get_global_id(0)] *= 1.01f; }
"""

context = pyopencl.Context(pyopencl.get_platforms()[0].get_devices()[:1])
queue = pyopencl.CommandQueue(context)
program = pyopencl.Program(context, SOURCE).build()
light, heavy = program.light, program.heavy
x = pyopencl.array.to_device(queue, numpy.ones(4096, numpy.float32))


def forward():
    light(queue, x.shape, None, x.data)  # forward light
    heavy(queue, x.shape, None, x.data)  # forward heavy


def backward():
    light(queue, x.shape, None, x.data)  # backward light
    return x + x  # operator


with hetrace.tracing():
    for _ in range(3):
        forward()
    backward()
    queue.finish()  # finish
