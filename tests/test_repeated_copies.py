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


UPLOADS = """
import ctypes as c, mmap, sys
cuda, size, device = c.CDLL("libcuda.so.1"), int(sys.argv[1]), c.c_uint64()
memory = mmap.mmap(-1, size)
host = (c.c_char * size).from_buffer(memory)
assert cuda.cuInit(0) == cuda.cuCtxCreate_v4(c.byref(c.c_void_p()), None, 0, 0) == 0
assert cuda.cuMemAlloc_v2(c.byref(device), c.c_size_t(size)) == 0

def upload():
    assert cuda.cuMemcpyHtoDAsync_v2(device, host, c.c_size_t(size), None) == 0
    assert cuda.cuCtxSynchronize() == 0
"""


def record_uploads(size, script):
    variables = {"LD_LIBRARY_PATH": BIN / "stand-ins", "HETRACE_CUPTI": "off"}
    trace = record(sys.executable, "-c", UPLOADS + script, size, env=variables)
    return [event["fields"]["unchanged"] for event in trace.events("compared", options=["--all"])]


def test_a_long_range_is_read_whole_or_not_at_all():
    script = """
c.memset(host, 1, size)
for step in range(5):
    host[(64 << 10) + 1] = step
    upload()
"""
    assert 1 not in record_uploads(80 << 20, script)
    assert "redundant-transfer" not in Advice("--all").rules


def test_pages_that_are_not_on_the_host_are_not_fetched():
    script = """
for step in range(5):
    upload()
resident = c.create_string_buffer(size // mmap.PAGESIZE)
assert c.CDLL(None).mincore(host, c.c_size_t(size), resident) == 0
assert not any(resident.raw)
"""
    assert record_uploads(1 << 20, script) == []


@pytest.mark.parametrize(("sandboxes", "expected"), [(False, [1, 1]), (True, [])])
def test_a_program_that_may_have_a_seccomp_filter_is_left_unread(sandboxes, expected):
    script = f"""
PR_SET_NO_NEW_PRIVS = 38
assert not {sandboxes} or c.CDLL(None).prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0
c.memset(host, 1, size)
for step in range(5):
    upload()
"""
    assert record_uploads(1 << 20, script) == expected


def test_comparing_adds_nothing_to_the_time_of_the_runtimes_call_around_the_drivers():
    script = """
class Arguments(c.Structure):
    _fields_ = [("dst", c.c_uint64), ("src", c.c_void_p), ("count", c.c_size_t), ("kind", c.c_int)]

address = (c.c_void_p * 3).in_dll(cuda, "stand_in_tool")[1]
report = c.CFUNCTYPE(None, c.c_char_p, c.c_void_p, c.c_void_p)(address)
arguments = c.byref(Arguments(device.value, c.addressof(host), size, 1))
c.memset(host, 1, size)
for step in range(4):
    report(b"cudaMemcpy", arguments, None)
    upload()
    report(b"cudaMemcpy", arguments, c.byref(c.c_int(0)))
"""
    cupti = BIN / "stand-ins/libcupti.so.13"
    variables = {"LD_LIBRARY_PATH": BIN / "stand-ins", "HETRACE_CUPTI": cupti}
    trace = record(sys.executable, "-c", UPLOADS + script, 1 << 20, env=variables)
    names = [event["name"] for event in trace.events(options=["--all"])]
    order = [name for name in names if name in ("cudaMemcpy", "compared")]
    assert order == ["cudaMemcpy"] * 6 + ["compared", "cudaMemcpy", "cudaMemcpy", "compared"]
    assert Advice("--all")["redundant-transfer"]["call"] == "cudaMemcpy"
