"""An OpenMP worker's idle time is in no row, and no construct is given the code that follows it."""

import pytest

from harness import BIN, LLVM_OPENMP, record

MS = 10**6
LLVM_19 = {"LD_LIBRARY_PATH": LLVM_OPENMP}
BUILDS = [("idle_clang", LLVM_19), ("idle_gcc", LLVM_19), ("idle_gcc", {})]


def record_case(case, program, env):
    trace = record(BIN / program, case, options=["--use-libomp"], env=env)
    return trace.assert_whole(), [int(line) for line in trace.stdout.split()]


@pytest.mark.parametrize(("program", "env"), BUILDS)
@pytest.mark.parametrize("case", ["regions", "nested", "league"])
def test_no_span_of_a_worker_outlasts_its_region(case, program, env):
    trace, inside = record_case(case, program, env)
    rows = trace.rows()

    # By the program's own clock, which may differ a little from the trace's.
    assert all(row["max_ns"] <= 1.01 * max(inside) for row in rows.values())
    if case == "regions":
        assert rows["implicit_task"]["calls"] == 7
        ends = trace.events("implicit_barrier", "exit")
        last_worker = trace.events("implicit_task", "entry")
        (tid,) = (entry["tid"] for entry in last_worker if entry["fields"]["index"] == 2)
        left = max(end["time_ns"] for end in ends if end["tid"] == tid)
        first_region = trace.events("parallel")[:2]
        assert first_region[0]["time_ns"] + 30 * MS <= left <= first_region[1]["time_ns"]


@pytest.mark.parametrize(("program", "env"), BUILDS)
def test_code_after_a_construct_with_no_barrier_is_the_tasks_own(program, env):
    trace, (after,) = record_case("nowait", program, env)
    rows = trace.rows()
    assert rows["single"]["calls"] == 1
    assert rows["implicit_task"]["self_ns"] >= 0.99 * after


def test_the_runtimes_helper_threads_show_only_the_tasks_that_they_run():
    trace, _ = record_case("offload", "idle_clang", LLVM_19)
    calls = trace.calls()
    assert (trace.stdout, calls["task"], calls["target"]) == ("1\n", 1, 1)
    assert not calls.keys() & {"parallel", "implicit_task", "implicit_barrier", "masked"}
