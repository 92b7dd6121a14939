"""The buffered tracing service, <hetrace/buffer.h>."""

import json
import os
import re
import sys
from collections import Counter
from pathlib import Path

import pytest

from harness import BIN, BUILD, LIBRARY, LLVM_OPENMP, MPIRUN, ROOT, hetrace, record, run

TOOL = BIN / "liblisting_tool.so"
EXAMPLE = BIN / "libkernel_times.so"


def records_in(text):
    records = [json.loads(line) for line in re.findall(r'{"kind".*', text)]
    retired = set()
    for item in records:
        assert item["id"] not in retired and item["begin"] <= item["end"]
        if item["operation"] == "retire":
            retired.add(item["id"])
    assert retired == {item["id"] for item in records} - {0}
    return records


def listed(*command, **keywords):
    done = hetrace("record", "--tools", TOOL, "--", *command, **keywords)
    assert not os.listdir()
    return records_in(done.stdout)


def count(records, kind, key="name"):
    return Counter(item[key] for item in records if item["kind"] == kind)


@pytest.mark.parametrize("program", ["producers", "producers_tsan"])
def test_sixteen_threads_lose_nothing_or_an_exact_count(program):
    done = run("setarch", "-R", "env", f"LD_PRELOAD={LIBRARY}", BIN / program, "many", 3000)
    calls, retired, dropped, kept, discarded = map(int, done.stdout.split())
    assert (calls, retired, dropped, kept + discarded) == (48000, 48000, 0, 48000)
    assert discarded and done.stderr == "" and not os.listdir()


def test_a_forked_child_has_its_own_records():
    done = run(BIN / "producers", "forked", env={"LD_PRELOAD": LIBRARY})
    assert done.stdout == "2000 2000 0 0 0\n3 3 0 0 0\n"


@pytest.mark.parametrize(
    ("scenario", "printed"),
    [
        ("signal_in_fork", "1 1 0 0 0\n"),
        ("fork_in_signal", "100001 100001 0 0 0\n"),
        ("main_ends_first", "3000\n"),
    ],
)
def test_the_service_does_not_hang_the_program(scenario, printed):
    command = ("timeout", "-sKILL", 60, "env", f"LD_PRELOAD={LIBRARY}", BIN / "producers")
    assert run(*command, scenario).stdout == printed


def test_no_callback_follows_finalize_though_a_thread_was_waiting_for_room():
    done = run(BIN / "producers", "exit_among_threads", env={"LD_PRELOAD": LIBRARY, "EAGER": 1})
    assert done.stdout.strip().isdigit()


def test_records_agree_with_the_trace_beside_them_and_the_tools_own_calls_are_not_traced():
    trace = record(BIN / "saxpy", options=["--tools", TOOL, "--tools", EXAMPLE]).assert_whole()
    records = records_in(trace.stdout)
    assert count(records, "OPENCL_API") == trace.calls()
    assert "clRetainSampler" not in trace.calls()
    work = count(records, "KERNEL_DISPATCH") + count(records, "MEMORY_COPY")
    assert work == trace.calls("device")
    busy = sum(trace.column("total_ns", "device").values())
    assert trace.stderr.endswith(f"\n103 operations, {busy} ns\n")

    launches = {item["id"] for item in records if item.get("name") == "clEnqueueNDRangeKernel"}
    kernels = [item for item in records if item["kind"] == "KERNEL_DISPATCH"]
    assert {item["id"] for item in kernels} == launches
    assert launches == {event["correlation_id"] for event in trace.events("saxpy")}
    assert {(item["grid"], item["external"]) for item in kernels} == {(1 << 20, 7)}
    assert count(records, "RUNTIME_INITIALIZATION", "operation") == {"opencl": 1}
    assert count(records, "MEMORY_ALLOCATION", "bytes") == {4 << 20: 2}


def test_allocations_are_freed_by_their_last_release():
    records = listed(BIN / "control", "long_run", 30)
    assert count(records, "MEMORY_ALLOCATION", "operation") == {"allocate": 5, "free": 4}


@pytest.mark.parametrize("cupti", ["off", BIN / "stand-ins/libcupti.so.13"])
def test_cuda_gives_the_tool_the_device_work_that_the_trace_has(cupti):
    trace = record(
        BIN / "cuda_program", "work", options=["--tools", TOOL], env={"HETRACE_CUPTI": cupti}
    )
    records = records_in(trace.stdout)
    kinds = ("KERNEL_DISPATCH", "MEMORY_COPY", "PAGE_MIGRATION")
    assert sum(item["kind"] in kinds for item in records) == sum(trace.calls("device").values()) > 0
    assert count(records, "CUDA_DRIVER_API") == trace.calls(api="cuda")


def test_a_tool_sees_what_the_trace_leaves_out_and_adds_nothing_to_it():
    options = ["--tools", TOOL, "--no-tracing-from-start"]
    trace = record(BIN / "control", "region", options=options).assert_whole()
    records = records_in(trace.stdout)
    assert count(records, "KERNEL_DISPATCH") == {"early": 10}
    assert count(records, "OPENCL_API")["clSetKernelArg"] == 70
    assert trace.calls("device") == {"early": 3}
    assert trace.calls() == {"clEnqueueNDRangeKernel": 3, "clFinish": 1, "clSetKernelArg": 20}


def test_a_tool_goes_on_when_the_trace_is_full():
    trace = record(BIN / "saxpy", options=["--tools", TOOL, "--max-size", "4K"])
    assert count(records_in(trace.stdout), "KERNEL_DISPATCH") == {"saxpy": 100}
    assert trace.tally()["lost_events"]


def test_markers_with_no_trace():
    names = count(listed(BIN / "markers", "roctx"), "MARKER_API")
    assert {"outer", "apart", "mark"} <= set(names)


def test_ompt_with_its_targets_and_data_operations():
    records = listed(BIN / "openmp_target", env={"LD_LIBRARY_PATH": LLVM_OPENMP})
    assert {"target", "target_submit", "target_copy_to_device"} <= set(count(records, "OMPT"))
    assert count(records, "KERNEL_DISPATCH", "operation")["openmp"]
    memory = count(records, "MEMORY_ALLOCATION", "operation")
    assert memory["allocate"] == memory["free"] > 0


def test_hsa_scratch_memory_and_page_migration():
    env = {"HETRACE_HSA_TIMING": 1}
    scratch = listed(BIN / "hsa_work_6", "scratch", env=env)
    assert count(scratch, "SCRATCH_MEMORY", "operation")["allocate"] == 1
    assert count(scratch, "SCRATCH_MEMORY", "bytes")[6400] == 1
    assert count(scratch, "KERNEL_DISPATCH") and count(scratch, "HSA_CORE_API")["hsa_init"] == 1
    moves = count(listed(BIN / "hsa_work_6", "migration", 2, env=env), "PAGE_MIGRATION")
    assert moves["migrate host to device"] == 2


def test_mpi_ranks_each_run_the_tool():
    command = ("sh", "-c", 'exec "$0" "$@" >out.$OMPI_COMM_WORLD_RANK', sys.executable, "-c")
    hetrace(
        "record",
        "--tools",
        TOOL,
        "--",
        *MPIRUN["openmpi"],
        "-n",
        2,
        *command,
        "from mpi4py import MPI; MPI.COMM_WORLD.Barrier()",
    )
    for rank in (0, 1):
        assert count(records_in(Path(f"out.{rank}").read_text()), "MPI_API")["MPI_Barrier"] == 1


def test_a_tool_that_is_missing_or_is_none_is_named():
    done = hetrace("--tools", "./nothing.so", "--", "true", status=125)
    assert "./nothing.so: No such file" in done.stderr
    assert "libm.so.6 is no tool" in hetrace("--tools", "libm.so.6", "--", "true").stderr
    assert "lost" not in hetrace("--tools", "libm.so.6", "--", BIN / "saxpy").stderr


def test_a_tool_finds_its_library_with_no_run_path():
    flags = ["-I", ROOT / "include", "-L", BUILD / "lib", "-lhetrace-buffer"]
    run("cc", "-shared", "-fPIC", "-o", "tool.so", ROOT / "examples/kernel_times.c", *flags)
    done = hetrace("--tools", "./tool.so", "--", BIN / "saxpy")
    assert "left out" not in done.stderr and "saxpy" in done.stdout + done.stderr
