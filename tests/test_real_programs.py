"""Programs that others wrote: the same output, and the counts that ltrace and uftrace find."""

import re
import sys
from pathlib import Path

import pytest

from harness import MPIRUN, count_with_ltrace, count_with_uftrace, record, run

FULL = ["--mode", "full"]

PYOPENCL = """
import numpy, pyopencl as cl, pyopencl.array as array
queue = cl.CommandQueue(cl.create_some_context(interactive=False))
a = array.to_device(queue, numpy.arange(1000, dtype=numpy.float32))
for _ in range(20):
    a = 2 * a - a
print(a.get().sum())
"""


def check_against_ltrace(*command, env=None):
    alone = run(*command, env=env)
    trace = record(*command, options=FULL, env=env).assert_whole()
    assert trace.stdout == alone.stdout
    assert trace.calls() == count_with_ltrace("cl*@libOpenCL.so*", command, env)
    return trace


def test_clblast():
    trace = check_against_ltrace("clblast_test_xaxpy", "-q")
    kernels = sum(n for name, n in trace.calls("device").items() if name.startswith("Xaxpy"))
    assert kernels == trace.calls()["clEnqueueNDRangeKernel"] > 100


def test_pyopencl():
    Path("script.py").write_text(PYOPENCL)
    env = {"PYOPENCL_NO_CACHE": "1", "XDG_CACHE_HOME": Path.cwd() / "cache"}
    trace = check_against_ltrace(sys.executable, "script.py", env=env)
    assert trace.stdout == "499500.0\n"
    assert sum(trace.calls("device").values()) == 42


def test_clpeak():
    trace = record("clpeak", "--kernel-latency").assert_whole()
    assert sum(trace.calls("device").values()) == trace.calls()["clEnqueueNDRangeKernel"] == 20002


@pytest.mark.parametrize(("mpi", "program"), [("openmpi", "NPopenmpi"), ("mpich", "NPmpich2")])
def test_netpipe(mpi, program):
    launcher, command = [*MPIRUN[mpi], "-n", 2], [program, "-u", 64, "-n", 20, "-p", 0]
    trace = record(*launcher, *command, options=FULL).assert_whole()
    assert trace.calls(api="mpi") == count_with_uftrace("^MPI_", command, launcher)
    moved = trace.column("bytes")
    assert moved["MPI_Send"] == moved["MPI_Recv"] > 1000


def test_mpi4py():
    command = [sys.executable, "-m", "mpi4py.bench", "ringtest", "-l", 50, "-n", 100]
    trace = record(*MPIRUN["openmpi"], "-n", 2, *command).assert_whole()
    assert "time for 50 loops" in trace.stdout
    assert (trace.calls()["MPI_Send"], trace.column("bytes")["MPI_Send"]) == (100, 10000)


def test_clinfo():
    def steady(text):
        return re.sub(r"(?m)^.*(memory|allocation|size|clock).*$", "", text)

    trace = record("clinfo").assert_whole()
    assert steady(trace.stdout) == steady(run("clinfo").stdout)
    assert trace.calls()["clGetDeviceInfo"] > 50
