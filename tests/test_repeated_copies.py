"""`redundant-transfer` is reported only for data that was seen to be the same."""

import sys

import pytest

from advising import Advice
from harness import BIN, record

SCRIPT = """
import sys, threading, numpy, pyopencl as cl
queue = cl.CommandQueue(cl.create_some_context(interactive=False))
host = numpy.zeros((1 << 18) + 1, dtype=numpy.int32)
device = cl.Buffer(queue.context, 0, host.nbytes)
shared = cl.Buffer(queue.context, cl.mem_flags.USE_HOST_PTR, hostbuf=host)
bump = cl.Program(queue.context, "kernel void bump(global int *p) { p[77] += 1; }").build().bump

def change_the_last_number():
    host[-1] += 1

def thread():
    worker = threading.Thread(target=change_the_last_number)
    worker.start()
    worker.join()

def kernel():
    bump(queue, (1,), None, shared)

def thread_after_warming_up():
    if step > 5:
        thread()

def nobody():
    pass

for step in range(12):
    cl.enqueue_copy(queue, device, host)
    bump(queue, (1,), None, device)
    globals()[sys.argv[1]]()
    queue.finish()
"""


def comparisons(writer, *options):
    trace = record(sys.executable, "-c", SCRIPT, writer, options=options)
    return [event["fields"] for event in trace.events("compared", options=["--all"])]


def test_the_same_data_is_found_whatever_the_host_does_between_its_copies():
    assert comparisons("nobody") == [{"unchanged": 1}] * 4
    assert Advice("--all")["redundant-transfer"]["count"] == 11


@pytest.mark.parametrize("writer", ["thread", "kernel", "thread_after_warming_up"])
def test_data_of_which_one_number_is_rewritten_is_not_redundant(writer):
    assert comparisons(writer)[2:] == [{"unchanged": 0}] * 2
    assert "redundant-transfer" not in Advice("--all").rules


def test_no_device_leaves_the_data_unread_and_the_advice_says_so():
    assert comparisons("nobody", "--no-device") == []
    advice = Advice("--all")
    assert "redundant-transfer" not in advice.rules
    assert "--no-device" in advice.stood_down["redundant-transfer"]


CUDA = """
import ctypes as c, sys
cuda, size, device = c.CDLL("libcuda.so.1"), c.c_size_t(1 << 20), c.c_uint64()
host = c.create_string_buffer(size.value)
assert cuda.cuInit(0) == cuda.cuCtxCreate_v4(c.byref(c.c_void_p()), None, 0, 0) == 0
assert cuda.cuMemAlloc_v2(c.byref(device), size) == 0
for step in range(5):
    host[4321] = step * int(sys.argv[1])
    assert cuda.cuMemcpyHtoDAsync_v2(device, host, size, None) == cuda.cuCtxSynchronize() == 0
"""


@pytest.mark.parametrize("changes", [0, 1])
def test_cudas_copies_are_compared_too(changes):
    variables = {"LD_LIBRARY_PATH": BIN / "stand-ins", "HETRACE_CUPTI": "off"}
    record(sys.executable, "-c", CUDA, changes, env=variables)
    assert ("redundant-transfer" in Advice("--all").rules) == (not changes)
