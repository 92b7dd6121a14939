"""OpenMP through OMPT, and through GCC's own calls."""

import shutil
from collections import Counter
from pathlib import Path

import pytest

from harness import BIN, LLVM_OPENMP, record, record_unnoticed, run

LLVM_19 = {"LD_LIBRARY_PATH": LLVM_OPENMP}

# Five regions of three threads. fibonacci(6) makes 24 tasks, and waits 12 times.
REPORTED = {
    "parallel": 5,
    "implicit_task": 15,
    "loop": 15,
    "critical": 200,
    "lock": 15,
    "release": 215,
    "single": 15,
    "task_create": 120,
    "task": 120,
    "taskwait": 60,
}


def test_a_gcc_program_shows_its_calls_to_libgomp():
    calls = record_unnoticed(BIN / "openmp_gcc").calls()
    assert calls == {
        "GOMP_parallel": 5,
        "GOMP_loop_nonmonotonic_dynamic_start": 15,
        "GOMP_loop_nonmonotonic_dynamic_next": 20,
        "GOMP_loop_end": 15,
        "GOMP_critical_start": 200,
        "GOMP_critical_end": 200,
        "omp_set_lock": 15,
        "omp_unset_lock": 15,
        "GOMP_barrier": 30,
        "GOMP_single_start": 15,
        "GOMP_task": 120,
        "GOMP_taskwait": 60,
        "GOMP_sections_start": 15,
        "GOMP_sections_next": 10,
        "GOMP_sections_end": 15,
    }


@pytest.mark.parametrize(
    ("program", "options", "env"),
    [
        ("openmp_clang", [], LLVM_19),
        ("openmp_gcc", ["--use-libomp"], LLVM_19),
        ("openmp_gcc", ["--use-libomp"], {}),
    ],
)
def test_libomp_reports_regions_work_tasks_and_waits(program, options, env):
    trace = record_unnoticed(BIN / program, options=options, env=env)
    calls = trace.calls()
    assert calls["loop"] + calls.get("sections", 0) in (15, 30)
    assert {name: calls[name] for name in REPORTED} == {**REPORTED, "loop": calls["loop"]}
    assert not any(name.startswith(("GOMP_", "omp_")) for name in calls)
    assert trace.tally()["threads"] == 3
    assert {fields["requested_parallelism"] for fields in trace.fields("parallel")} == {3}
    made, ran = (sorted(f["task_id"] for f in trace.fields(n)) for n in ("task_create", "task"))
    assert made == ran


def test_target_regions_copies_and_kernels():
    trace = record_unnoticed(BIN / "openmp_target", env=LLVM_19)
    calls = trace.calls()
    assert (calls["target"], calls["target_submit"], calls["target_data"]) == (3, 3, 2)
    assert trace.column("bytes", "memory") == {
        "target_alloc": 4000,
        "target_copy_to_device": 4000,
        "target_copy_from_device": 4000,
    }
    device = Counter(e["name"].split("+")[0] for e in trace.events(kind="device"))
    assert device == {
        "target at openmp_target": 3,
        "copy host to device": 1,
        "copy device to host": 1,
    }
    submitted = [e["correlation_id"] for e in trace.events("target_submit", "entry")]
    assert submitted == [
        e["correlation_id"] for e in trace.events(kind="device") if e["event"] == "kernel"
    ]


def test_the_programs_own_tool_wins_and_we_say_so():
    tool = {**LLVM_19, "OMP_TOOL_LIBRARIES": f"{LLVM_OPENMP}/libarcher.so"}
    trace = record(BIN / "openmp_clang", env=tool)
    assert "OpenMP tool of its own" in trace.stderr
    assert trace.calls() == {}


@pytest.mark.parametrize("first_is_global", [False, True])
def test_each_plugin_keeps_its_own_copy_of_libgomp(first_is_global):
    """Python wheels ship libgomp under names of their own. Mixing two gives every thread id 0."""
    libgomp = Path(run("gcc", "-print-file-name=libgomp.so.1").stdout.strip())
    shutil.copy(BIN / "libopenmp_plugin.so", "first.so")
    for source, copy in ((libgomp, "libgomq.so.1"), (Path("first.so"), "second.so")):
        Path(copy).write_bytes(source.read_bytes().replace(b"libgomp.so.1\0", b"libgomq.so.1\0"))
    command = [BIN / "loader", "two_plugins", "./first.so", "./second.so", 0x100 * first_is_global]
    trace = record_unnoticed(*command, env={"LD_LIBRARY_PATH": "."})
    assert trace.stdout == "7\n7\n"
    assert (trace.calls()["GOMP_parallel"], trace.calls()["GOMP_barrier"]) == (4, 12)
