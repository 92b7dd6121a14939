"""Self time leaves out what the trace does not show: dropped and lost events, and stops."""

import pstats
import sys

import pytest

from harness import HETRACE, Trace, hetrace, record
from made import make_trace

MS = 10**6

# `outer` does nothing itself, and the script prints how long its children took while unseen.
STOPPING = """
import ctypes, subprocess, sys, threading, time
own = ctypes.CDLL(None)
def switch(action):
    if sys.argv[1] == "ctl":
        subprocess.run([sys.argv[2], "ctl", action], check=True)
    elif sys.argv[1] == "thread":
        other = threading.Thread(target=getattr(own, f"hetrace_{action}"))
        other.start(), other.join()
    else:
        getattr(own, f"hetrace_{action}")()
def child():
    own.hetrace_range_push(b"child")
    time.sleep(0.05)
    own.hetrace_range_pop()
def outer():
    own.hetrace_range_push(b"range")
    child()
    switch("stop")
    began = time.monotonic_ns()
    child(), child()
    print(time.monotonic_ns() - began)
    switch("start")
    time.sleep(0.02)
    own.hetrace_range_pop()
outer()
"""


def self_times_in_pstats(trace):
    hetrace("export", trace.path, "-o", "out.pstats")
    return {name: row[2] * 1e9 for (_, _, name), row in pstats.Stats("out.pstats").stats.items()}


@pytest.mark.parametrize("who", ["itself", "thread", "ctl"])
def test_a_stop_is_in_the_time_of_an_open_range_but_not_in_its_self_time(who):
    trace = record(sys.executable, "-c", STOPPING, who, HETRACE)
    rows, unseen = trace.rows(), int(trace.stdout)
    assert rows["child"]["calls"] == 1
    assert rows["child"]["self_ns"] == rows["child"]["total_ns"]
    others = rows["range"]["total_ns"] - rows["child"]["total_ns"]
    assert 20 * MS <= rows["range"]["self_ns"] <= others - unseen
    hetrace("export", "trace", "-o", "copy.ctf")
    assert Trace("copy.ctf").tally() == trace.tally()


def test_a_stop_is_no_python_functions_self_time():
    trace = record(sys.executable, "-c", STOPPING, "itself", options=["--python", "calls"])
    rows, unseen = trace.rows(), int(trace.stdout)
    for times in (trace.column("self_ns"), self_times_in_pstats(trace)):
        assert times["outer"] + times["switch"] <= rows["outer"]["total_ns"] - unseen - 70 * MS


def test_calls_that_the_ring_dropped_are_not_their_callers_self_time():
    script = "def f(): sum(range(100))\nfor i in range(100000): f()"
    trace = record(sys.executable, "-c", script, options=["--python", "calls", "--ring", "64K"])
    assert trace.tally()["dropped_events"] > 300_000

    # No self time can lie outside the stretch whose calls were kept, or the first few survivors'.
    events = trace.events()
    kept = [event["time_ns"] for event in events if event["name"] == "f"]
    window = events[-1]["time_ns"] - kept[2]
    for times in (trace.column("self_ns"), self_times_in_pstats(trace)):
        assert 0 < times["<module>"] < window


def test_a_call_that_ended_among_lost_events_gains_no_time_from_them():
    describe = 'python:function site=0 name=f file="a.py" line=1 profile_name=f'
    lines = [f"0 {describe}", "0 > python:call", f"{MS} = opencl:clFinish", "lose 5"]
    trace = make_trace("\n".join([*lines, f"{900 * MS} = opencl:clFinish"]))
    assert self_times_in_pstats(trace)["f"] == pytest.approx(MS, abs=100)
