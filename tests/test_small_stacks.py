"""A traced call takes under 1 KiB of extra stack, on every path through the tracer."""

import shutil
from collections import defaultdict

import pytest

from harness import BIN, LLVM_OPENMP, hetrace, preloaded, record, run
from painting import EXTRA_STACK

OPENCL, DEVICES = BIN / "stack_opencl", BIN / "stack_devices"
TOOL = BIN / "liblisting_tool.so"

# The loader's lazy binding takes kilobytes of its own, which would hide ours.
ENV = {
    "LD_BIND_NOW": 1,
    "LD_LIBRARY_PATH": LLVM_OPENMP,
    "ZE_ENABLE_ALT_DRIVERS": BIN / "libze_stand_in.so",
    "HETRACE_CUPTI": "off",
    "HETRACE_HSA_TIMING": 1,
    "UCX_TLS": "sm,self",
    "OMPI_MCA_btl": "self",
    "OMPI_MCA_pml": "ob1",
    "OMPI_MCA_ess_singleton_isolated": 1,
}


def depths(done):
    found = defaultdict(int)
    for line in done.stdout.splitlines():
        if not line.startswith("{"):
            name, depth = line.split()
            found[name] = max(found[name], int(depth))
    return found


def assert_little_more(traced, *command):
    alone, traced = depths(run(*command, env=ENV)), depths(traced)
    assert alone and set(traced) == set(alone)
    extra = {name: traced[name] - alone[name] for name in alone}
    assert {name: size for name, size in extra.items() if size >= EXTRA_STACK} == {}


CASES = {
    "streams": (OPENCL, "streams", "clWaitForEvents"),
    "markers": (OPENCL, "markers", "step"),
    "local array": (OPENCL, "on_a_local_array", "clFinish"),
    "opencl": (OPENCL, "device", "k"),
    "mpich": (BIN / "stack_mpich", "calls", "MPI_Testall"),
    "openmpi": (BIN / "stack_openmpi", "calls", "MPI_Testall"),
    "gomp": (BIN / "stack_gomp", "locks", "omp_set_lock"),
    "ompt": (BIN / "stack_ompt", "locks", "lock"),
    "cuda": (DEVICES, "cuda", "scale(float*, int)"),
    "hip": (DEVICES, "hip", "loaded"),
    "rccl and roctx": (DEVICES, "small_libraries", "ncclAllReduce"),
    "nvtx": (DEVICES, "nvtx", "step"),
    "level zero": (DEVICES, "level_zero", "add"),
    "hsa": (DEVICES, "hsa", "copy host to device"),
}


@pytest.mark.parametrize("case", CASES)
def test_in_each_api(case):
    *command, row = CASES[case]
    trace = record(*command, options=["--mode", "full"], env=ENV)
    assert_little_more(trace, *command)
    assert row in {row["name"] for row in trace.tally("--api", "all")["rows"]}


@pytest.mark.parametrize(
    ("case", "options"),
    [
        ("streams", "--ring 64K"),
        ("streams", "--max-size 1M"),
        ("streams", f"--tools {TOOL}"),
        ("opencl", f"--tools {TOOL}"),
        ("opencl", "--dump buffers"),
        ("mpich", "--mode default"),
    ],
)
def test_under_each_option(case, options):
    *command, _ = CASES[case]
    assert_little_more(record(*command, options=options.split(), env=ENV), *command)
    shutil.rmtree("trace")


def test_with_cupti():
    env = {**ENV, "HETRACE_CUPTI": BIN / "stand-ins/libcupti.so.13"}
    assert_little_more(record(DEVICES, "cuda", env=env), DEVICES, "cuda")


def test_with_no_launcher_and_with_no_output_folder():
    command = OPENCL, "streams"
    assert_little_more(run(*command, env={**ENV, **preloaded()}), *command)
    assert_little_more(hetrace("--", *command, env=ENV), *command)


def test_when_the_call_leaves_a_warning():
    env = {**ENV, "STAND_IN_FAIL": "pool_create", "STAND_IN_SPARE": 1}
    trace = record(DEVICES, "level_zero", env=env)
    assert "cannot create an event" in trace.stderr
    assert_little_more(trace, DEVICES, "level_zero")


def test_valgrind_takes_the_spare_stack_for_a_stack():
    trace = record("valgrind", BIN / "lifecycle", "calls", 3)
    assert "switching stacks" not in trace.stderr and "Invalid" not in trace.stderr
    assert trace.calls() == {"clSetKernelArg": 3}
