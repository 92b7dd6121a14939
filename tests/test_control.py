"""Starting and stopping, late loading, --ring and --max-size."""

import json
import sys

import pytest

from harness import (
    BIN,
    HETRACE,
    LIBRARY,
    Trace,
    hetrace,
    preloaded,
    record,
    record_unnoticed,
    run,
    start,
    wait_until,
)

CONTROL = BIN / "control"
STOPPED = "--no-tracing-from-start"
ELSEWHERE = ("unshare", "--uts", "sh", "-c", 'hostname elsewhere && exec "$@"', "sh")


def tell(program, *lines):
    for line in lines:
        print(line, file=program.stdin, flush=True)
        assert program.stdout.readline() == "done\n"


def stored(trace):
    return sum(path.stat().st_size for path in trace.host.glob("stream-*"))


@pytest.mark.parametrize(
    ("options", "calls", "kernels"),
    [
        ([STOPPED], {"clEnqueueNDRangeKernel": 3, "clFinish": 1, "clSetKernelArg": 20}, 3),
        ([STOPPED, "--mode", "minimal"], {"clEnqueueNDRangeKernel": 3, "clFinish": 1}, 3),
        ([STOPPED, "--no-device", "--only", "clEnq*"], {"clEnqueueNDRangeKernel": 3}, 0),
        ([STOPPED, "--mode", "minimal", "--skip", "clEnq*"], {"clFinish": 1}, 0),
        (["--only", "clEnq*,clSet*"], {"clEnqueueNDRangeKernel": 5, "clSetKernelArg": 30}, 5),
    ],
)
def test_a_kernel_made_before_the_start_is_traced_after_it(options, calls, kernels):
    trace = record_unnoticed(CONTROL, "region", options=options)
    assert trace.calls() == calls
    assert [event["fields"]["device"] for event in trace.events("early")] == [0] * kernels


def test_a_forked_child_starts_as_its_parent_was_and_then_goes_its_own_way():
    assert record(CONTROL, "forked").calls() == {"clSetKernelArg": 2}


@pytest.mark.parametrize("where", [(), ELSEWHERE], ids=["here", "on another host"])
def test_the_latest_start_or_stop_counts_from_inside_or_outside(where):
    program = start(*where, HETRACE, "record", "-o", "trace", STOPPED, "--", CONTROL, "obey")
    hetrace("ctl", "init", "trace")
    tell(program, 1)
    assert ": stopped; " in hetrace("ctl", "status", "trace").stdout
    for action, *lines in [("start", 2, "stop", 4), ("start", 8), ("stop", 16, "start", 32)]:
        hetrace("ctl", action, "trace")
        tell(program, *lines)
    hetrace("ctl", "stop", "trace")
    tell(program, 64)
    (host,) = json.loads(hetrace("ctl", "status", "trace", "--format", "json").stdout)["hosts"]
    assert (host["state"], host["processes"], host["lost_events"]) == ("stopped", 1, 0)
    assert program.communicate() == ("", "")
    assert Trace().assert_whole().calls() == {"clSetKernelArg": 2 + 8 + 32}
    assert hetrace("ctl", "status", "trace").stdout.endswith(": finished\n")
    assert "is over" in hetrace("ctl", "start", "trace", status=2).stderr


def test_ctl_works_with_no_launcher():
    program = start(CONTROL, "obey", env=preloaded())
    tell(program, 1)
    hetrace("ctl", "stop", "trace")
    tell(program, 2)
    program.communicate()
    assert Trace().calls() == {"clSetKernelArg": 1}


def test_a_job_script_controls_its_own_job():
    script = f"echo 1 | {CONTROL} obey; {HETRACE} ctl start; echo 2 | {CONTROL} obey"
    assert record("sh", "-c", script, options=[STOPPED]).calls() == {"clSetKernelArg": 2}
    assert "not part of a traced job" in hetrace("ctl", "start", status=2).stderr
    assert "use init, start, stop or status" in hetrace("ctl", "go", "trace", status=2).stderr


def test_loaded_late_it_traces_what_was_already_bound():
    done = run(BIN / "late", LIBRARY, env={"HETRACE_OUTPUT": "trace"})
    assert done.stderr.count("made before hetrace was loaded") == 1
    calls = Trace().assert_whole().calls()
    assert calls == {
        "clSetKernelArg": 2,
        "clCreateCommandQueue": 1,
        "clEnqueueNDRangeKernel": 2,
        "clFinish": 2,
    }
    assert Trace().calls("device") == {"early": 1}


@pytest.mark.parametrize("order", [1, -1])
def test_python_may_load_it_before_or_after_the_runtime(order):
    steps = ["import pyopencl", f"import ctypes; ctypes.CDLL({str(LIBRARY)!r})"][::order]
    script = "\n".join([*steps, "pyopencl.CommandQueue(pyopencl.create_some_context()).finish()"])
    run(sys.executable, "-c", script, env={"HETRACE_OUTPUT": "trace"})
    assert Trace().calls()["clFinish"] == 1


@pytest.mark.parametrize("size", ["64K", "0.0625 MiB", "65536"])
def test_max_size_stores_a_beginning_and_counts_the_rest(size):
    trace = record(CONTROL, "threads", 5000, options=["--max-size", size])
    tally = trace.tally()
    assert 16 << 10 < stored(trace) <= 64 << 10
    assert "reached its --max-size of 64.00 KiB" in trace.stderr and not tally["complete"]
    made = 2 * 4 * 5000
    kept = len(trace.events("clSetKernelArg"))
    assert made <= kept + tally["lost_events"] <= made + 20


@pytest.mark.parametrize("size", ["", "big", "1X", "-1M", "12", "1,5M"])
def test_a_size_that_is_none_is_refused(size):
    assert "--ring" in hetrace("--ring", size, "--", "true", status=125).stderr


@pytest.mark.parametrize("killed", [False, True])
def test_a_ring_keeps_the_newest_events_and_what_gives_them_meaning(killed):
    command = (CONTROL, "long_run", 100000, *["kill"] * killed)
    trace = record(*command, options=["--ring", "32K"], status=-9 if killed else 0)
    assert stored(trace) < 2 * (32 << 10) + 8192
    indices = [fields["arg_index"] for fields in trace.fields("clSetKernelArg")]
    assert indices[-500:] == list(range(99500, 100000))
    assert [fields["size"] for fields in trace.fields("clCreateBuffer")] == [1111]
    assert len(trace.events("clCreateKernel", "exit")) == 1 and trace.events("site")

    rows = trace.rows()
    assert "clCreateBuffer" not in rows and rows["whole run"]["unfinished"] == killed
    assert trace.tally()["complete"] and trace.tally()["lost_events"] == 0
    assert "--ring has dropped" in hetrace("tally", "trace").stderr
    launches = {event["correlation_id"] for event in trace.events("clEnqueueNDRangeKernel")}
    assert {event["correlation_id"] for event in trace.events("early")} == launches


def test_a_ring_is_trimmed_while_the_program_runs():
    program = start(HETRACE, "record", "-o", "trace", "--ring", "64K", "--", CONTROL, "obey")
    tell(program, 300000)
    wait_until(lambda: len(list(Trace().host.glob("stream-*"))) <= 6)
    assert Trace().fields("clSetKernelArg")[-1]["arg_index"] == 299999
    program.communicate()


def test_a_ring_is_bounded_with_no_launcher_too():
    done = run(CONTROL, "obey", input="100000\n", env={**preloaded(), "HETRACE_RING": "64k"})
    assert "also drops old bookkeeping" in done.stderr and stored(Trace()) <= 64 << 10
    assert Trace().fields("clSetKernelArg")[-1]["arg_index"] == 99999


def test_small_processes_do_not_use_up_max_size():
    trace = record(BIN / "control", "children", options=["--max-size", "512K"])
    assert trace.assert_whole().calls() == {"clSetKernelArg": 200}


def test_calls_have_their_source_lines_after_the_main_thread_has_ended():
    (row,) = record(CONTROL, "main_ends_first").assert_whole().tally("--by", "line")["rows"]
    assert row["calls"] == 3 and row["file"].endswith("opencl.h")
