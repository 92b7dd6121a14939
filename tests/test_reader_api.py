"""<hetrace/reader.h>, and the two examples of an analysis of one's own."""

import json
import re
import sys

from harness import BIN, BUILD, ROOT, record, run
from made import make_trace

WORK = """
process 7 2
100 > marker:range name="outer"
200 = opencl:clCreateImage image_desc={image_width=9} -> errcode_ret=CL_INVALID_VALUE
= opencl:clCreateProgramWithSource count=2 strings=["int a;","b"]
= opencl:clSetKernelArg arg_size=2 arg_value=[1,255]
= mpi:MPI_Waitall count=2 -> array_of_statuses=[{MPI_TAG=3},{MPI_TAG=-4}]
= mpi:MPI_Wtime -> result=1.25
= opencl:clEnqueueReadBuffer size=64 $read -> bytes=64
= opencl:clReleaseMemObject memobj=0x40
900 <
opencl:transfer name="copy" begin_ns=300 end_ns=350 bytes=64 correlation_id=$read
"""


def read_all(*paths):
    *events, end = map(json.loads, run(BIN / "read_all", "trace", *paths).stdout.splitlines())
    return events, end


def test_the_library_gives_the_events_that_print_gives():
    printed = make_trace(WORK).events(options=["--raw"])
    events, end = read_all()
    assert end == {"complete": 1, "lost": 0}
    for ours, theirs in zip(events, printed, strict=True):
        keys = ("kind", "api", "host", "pid", "tid", "rank", "time_ns", "fields")
        assert [ours[key] for key in keys] == [theirs[key] for key in keys]
        assert ours["correlation_id"] == theirs.get("correlation_id", ours["correlation_id"])


def test_exits_and_device_work_have_durations_outcomes_and_roles():
    make_trace(WORK)
    last = {event["name"]: event for event in read_all()[0] if event["kind"] != "entry"}
    assert (last["outer"]["duration_ns"], last["outer"]["depth"]) == (800, 0)
    assert (last["clCreateImage"]["failed"], last["clCreateImage"]["depth"]) == (1, 1)
    assert (last["copy"]["duration_ns"], last["copy"]["bytes"]) == (50, 64)
    assert last["copy"]["correlation_id"] == last["clEnqueueReadBuffer"]["correlation_id"] != 0
    assert [event["releases"] for event in read_all()[0] if event["releases"]] == ["memobj"]


def test_a_path_finds_only_what_is_there_and_a_shorter_struct_is_not_overrun():
    make_trace(WORK)
    good = {"errcode_ret", "strings[1]", "array_of_statuses[1].MPI_TAG", "image_desc.image_width"}
    bad = ["strings[2]", "strings[]", "strings[-1]", "count[0]", "count.x", "_marks", "strings[0"]
    events = read_all(*good, *bad, "array_of_statuses.MPI_TAG", ".")[0]
    assert {path for event in events for path in event["paths"]} == good
    assert events[2]["paths"] == {"errcode_ret": "CL_INVALID_VALUE"}


def test_losses_and_unreadable_traces_are_told():
    assert "No such file" in run(BIN / "read_all", "trace", status=2).stderr
    make_trace("= opencl:clFinish\nlose 3")
    assert read_all()[1] == {"complete": 0, "lost": 3}


def test_the_library_exports_just_what_its_header_declares():
    listed = run("nm", "-D", "--defined-only", BUILD / "lib/libhetrace-reader.so").stdout
    header = (ROOT / "include/hetrace/reader.h").read_text()
    assert set(re.findall(r" [^A] (\w+)", listed)) == set(re.findall(r"(hetrace_\w+)\(", header))


def test_the_examples():
    record(BIN / "saxpy")
    lines = run(BIN / "slow_calls", "trace", 0).stdout.splitlines()
    assert len(lines) == 115
    (read,) = (line for line in lines if "clEnqueueReadBuffer" in line)
    line = re.search(r"of 4194304 bytes at .*saxpy.c:(\d+)", read)[1]
    source = (ROOT / "examples/saxpy.c").read_text().splitlines()
    assert "clEnqueueReadBuffer" in source[int(line) - 1]
    assert run(BIN / "slow_calls", "trace", 10**6).stdout == ""
    waits = run(sys.executable, ROOT / "examples/kernel_waits.py", "trace").stdout
    assert re.fullmatch(r"saxpy: 100 launches, longest wait [\d.]+ us\n", waits)
