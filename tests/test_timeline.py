"""`hetrace timeline`, in both forms, as Perfetto's own trace processor reads it."""

import json
import os
import shutil
from collections import Counter
from pathlib import Path

import pytest

from harness import BIN, HETRACE, MPIRUN, Trace, hetrace, record, run
from made import make_trace
from viewer import Timeline

both = pytest.mark.parametrize("form", ["pftrace", "json"])


def made(text):
    """Times in the text are then those in the picture."""
    return make_trace("process 7\n0 hetrace:process executable=/bin/app device=1\n" + text)


def kernel(name, begin, end, more="queue=1"):
    return f"opencl:kernel name={name} begin_ns={begin} end_ns={end} {more}\n"


@both
def test_a_real_program_has_the_tallys_counts_and_times(form):
    trace = record(BIN / "saxpy", options=["--telemetry"])
    timeline = Timeline(trace, form)
    timeline.assert_agrees_with_tally(trace)
    assert timeline.stderr == ""

    ((process, row),) = set(timeline.slices("process, row", "name = 'saxpy'"))
    assert process == f"saxpy on {trace.events()[0]['host']}"
    assert row.startswith("opencl device 0 (") and row.endswith("), queue 1")
    assert set(timeline.slices("row", "category = 'opencl'")) == {("main",)}

    arrows = timeline.arrows()
    assert arrows.count(("clEnqueueNDRangeKernel", "saxpy")) == 100 and len(arrows) == 103
    launches, kernels = map(timeline.arguments, ("clEnqueueNDRangeKernel", "saxpy"))
    assert [a["correlation_id"] for a in launches] == [a["correlation_id"] for a in kernels]
    assert launches[0]["global_work_size"] == kernels[0]["global_size"] == "[1048576]"
    assert launches[0]["result"] == "CL_SUCCESS" and "saxpy.c:" in launches[0]["called_from"]

    counters = timeline.counters()
    assert [value >> 20 for _, value in counters["opencl allocated_bytes"]][:2] == [4, 8]
    samples = [f for f in trace.fields("counter", "instant") if f["name"] == "memory_bytes"]
    assert [value for _, value in counters["program memory_bytes"]] == [s["value"] for s in samples]


@both
def test_each_kernel_of_a_graph_has_an_arrow_from_its_launch(form):
    trace = made(
        "100 > cuda:cuGraphLaunch $graph\n200 <\n= cuda:cuGraphLaunch $idle\n"
        + "".join(
            f"900 cuda:kernel name=k{n} begin_ns={n}00 end_ns={n}50 correlation_id=$graph\n"
            for n in (3, 4, 5)
        )
        + "cuda:kernel name=stray begin_ns=600 end_ns=600\n"
        + "cuda:kernel name=early begin_ns=50 end_ns=150 correlation_id=$graph\n"
        + "cuda:kernel name=instant begin_ns=700 end_ns=700 correlation_id=$graph\n"
    )
    heads = ["k3", "k4", "k5", "instant"]
    timeline = Timeline(trace, form)
    assert timeline.arrows("a.ts, b.name") == [(100, name) for name in heads]
    assert "begins before its launch: 1" in timeline.stderr


def ring(mpi, *options):
    return record(*MPIRUN[mpi], "-n", 3, BIN / f"mpi_{mpi}", "ring", options=options)


@pytest.mark.parametrize("mpi", MPIRUN)
def test_messages_to_wildcard_receives_have_arrows(mpi):
    trace = ring(mpi)
    for form in "pftrace", "json":
        timeline = Timeline(trace, form)
        timeline.assert_agrees_with_tally(trace)
        receiver = "(select name from slice where id = b.parent_id)"
        arrows = timeline.arrows(
            f"substr(a.process, 1, 6), a.name, substr(b.process, 1, 6), {receiver}"
        )
        assert Counter(arrows) == {
            (f"rank {r}", "MPI_Isend", f"rank {(r + 1) % 3}", "MPI_Recv"): 10 for r in range(3)
        }
        assert {(m["tag"], m["bytes"]) for m in timeline.arguments("message")} == {("7", "800")}

    middle = sorted(timeline.arrows("a.ts"))[15][0]
    later = Timeline(trace, "pftrace", "--from", f"{middle}ns")
    assert len(later.arrows()) == 15 and later.stderr == ""
    assert set(later.counts("category = 'mpi.event'")) == {"message"}
    shutil.rmtree(trace.path)


def test_a_message_that_cannot_be_paired_for_certain_has_no_arrow():
    timeline = Timeline(ring("mpich", "--skip", "MPI_Wait"), "pftrace")
    shutil.rmtree("trace")
    assert timeline.arrows() == [] and "lacks what would pair them: 30" in timeline.stderr


@both
def test_arrows_point_forwards_even_if_the_receive_came_first_or_times_are_wrong(form):
    start = "process 7{0} {0}\n0 = mpi:MPI_Init\nmpi:world job=1 rank={0} size=2\n"
    data = "count=1 datatype=MPI_INT tag=3 comm=MPI_COMM_WORLD"
    sends = "".join(f"{time} = mpi:MPI_Send dest=1 {data}\n" for time in (500, 9000))
    receives = "".join(
        f"{time} > mpi:MPI_Recv source=0 {data}\n{time + 600} <\n" for time in (100, 1000)
    )
    trace = make_trace(start.format(0) + sends + start.format(1) + receives)
    timeline = Timeline(trace, form)
    assert timeline.arrows("a.name, a.ts, b.name, b.ts") == [("MPI_Send", 500, "message", 699)]
    assert timeline.counts()["message"] == 2 and "before they are sent: 1" in timeline.stderr
    shutil.rmtree(trace.path)


@both
def test_overlapping_kernels_keep_their_times_and_are_not_nested(form):
    work = [("a", 100, 500), ("b", 300, 700), ("c", 350, 400), ("d", 500, 600), ("e", 700, 700)]
    trace = made("1000 " + "".join(kernel(*each) for each in work) + kernel("f", 1, 900, "queue=2"))
    slices = Timeline(trace, form).slices("name, ts, ts + dur, depth, row", "name != 'f'")
    assert [each[:4] for each in slices] == [(*each, 0) for each in work]
    lanes = [row.removeprefix("opencl device 0, queue 1") for *_, row in slices]
    assert lanes == ["", " #2", " #3", "", ""]


@both
def test_kernels_that_are_reported_backwards_share_a_row(form):
    trace = made("90000 " + "".join(kernel("k", n, n + 50) for n in range(50000, 0, -100)))
    assert set(Timeline(trace, form).slices("row, dur")) == {("opencl device 0, queue 1", 50)}


@both
def test_touching_kernels_in_either_order_stay_apart(form):
    trace = made("900 " + kernel("b", 200, 300) + kernel("a", 100, 200) + kernel("c", 300, 400))
    assert Timeline(trace, form).slices("name, ts, dur, depth") == [
        (name, time, 100, 0) for name, time in zip("abc", (100, 200, 300))
    ]


NESTED = """
100 > marker:range name=outer
200 > opencl:clFinish
300 <
400 > opencl:clWaitForEvents
600 < result=CL_SUCCESS
700 = opencl:clFlush
900 <
thread 8
150 > marker:range name=silent
2000 <
"""


@both
def test_the_window_cuts_what_crosses_it(form):
    trace = made(
        NESTED + kernel("before", 1, 200) + kernel("across", 240, 260) + kernel("after", 501, 502)
    )
    timeline = Timeline(trace, form, "--from", "250ns", "--to", "500ns")
    assert sorted(timeline.slices("name, ts, ts + dur, depth")) == [
        ("across", 250, 260, 0),
        ("clFinish", 250, 300, 1),
        ("clWaitForEvents", 400, 500, 1),
        ("outer", 250, 500, 0),
        ("silent", 250, 500, 0),
    ]
    cuts = {
        "outer": ("both", "800"),
        "clFinish": ("begin", "100"),
        "clWaitForEvents": ("end", "200"),
    }
    for name, cut in cuts.items():
        (arguments,) = timeline.arguments(name)
        assert (arguments["cut_by_window"], arguments["whole_duration_ns"]) == cut
    assert timeline.arguments("clWaitForEvents")[0]["result"] == "CL_SUCCESS"


def test_an_empty_window_says_so():
    timeline = Timeline(made(NESTED), "pftrace", "--from", "1s")
    assert timeline.slices() == [] and "the trace lasts 2.00 us" in timeline.stderr


@both
def test_calls_that_were_not_seen_to_return(form):
    trace = made("""
        100 > marker:range name=jumped-over
        200 > opencl:clFlush
        300 marker:range_exit
        900 > opencl:clFinish
        process 9
        5000 hetrace:process_end
    """)
    timeline = Timeline(trace, form)
    assert timeline.slices("name, ts, ts + dur, depth") == [
        ("jumped-over", 100, 300, 0),
        ("clFlush", 200, 300, 1),
        ("clFinish", 900, 5000, 0),
    ]
    assert timeline.arguments("clFinish")[0]["unfinished"] == "it never returned"
    assert timeline.arguments("clFlush")[0]["unfinished"] == "a call around it returned first"
    assert Timeline(trace, form, "--from", "1us").slices() == [("clFinish", 1000, 4000)]


def test_a_call_ends_where_events_were_lost():
    trace = made("100 > opencl:clFinish\n150 = opencl:clFlush\nlose 4\n800 <\n= opencl:clFlush")
    timeline = Timeline(trace, "pftrace")
    assert timeline.slices("name, ts + dur, depth") == [
        ("clFinish", 160, 0),
        ("clFlush", 160, 1),
        ("clFlush", 820, 0),
    ]
    assert timeline.arguments("clFinish")[0]["unfinished"] == "its end is missing from the trace"
    assert "4 events were lost" in timeline.stderr


def test_a_hang_shows_at_its_full_length():
    script = "import ctypes, os, time\nctypes.CDLL(None).hetrace_range_push(b'stuck')\n"
    trace = record(
        "/usr/bin/python3", "-c", script + "time.sleep(.2); os.kill(os.getpid(), 9)", status=-9
    )
    ((duration,),) = Timeline(trace, "pftrace").slices("dur")
    assert duration >= 199 * 10**6


@both
def test_bookkeeping_counts_as_memory_and_is_not_drawn(form):
    trace = made("""
        100 = opencl:clCreateBuffer ! size=64 -> result=0x10 bytes=64
        200 > opencl:clCreateBuffer ! size=8
        210 = opencl:clFinish
        250 < result=0x20 bytes=8
        300 = opencl:clRetainMemObject ! memobj=0x10
        400 = opencl:clReleaseMemObject ! memobj=0x10
        500 = opencl:clReleaseMemObject ! memobj=0x20 -> result=CL_INVALID_MEM_OBJECT
        550 = opencl:clEnqueueWriteBuffer -> event=0x30 bytes=999
        600 = opencl:clReleaseMemObject ! memobj=0x10
    """)
    timeline = Timeline(trace, form)
    assert timeline.slices("name, depth") == [("clFinish", 0), ("clEnqueueWriteBuffer", 0)]
    assert timeline.counters() == {"opencl allocated_bytes": [(110, 64), (250, 72), (610, 8)]}
    for window, values in ("300ns", [(300, 72)]), ("700ns", [(300, 72), (610, 8)]):
        late = Timeline(trace, form, "--from", "300ns", "--to", window)
        assert late.counters() == {"opencl allocated_bytes": values}


@both
def test_ranges_with_a_start_and_an_end_may_cross(form):
    trace = made("""
        100 marker:range_start name=first id=1 domain=io
        200 marker:range_start name=second id=2
        250 marker:range_start name=endless id=3
        thread 8
        300 marker:range_end name=first id=1 duration_ns=200
        400 marker:range_end name=second id=2 duration_ns=200
    """)
    timeline = Timeline(trace, form)
    assert timeline.slices("name, ts, ts + dur, row") == [
        ("first", 100, 300, "ranges"),
        ("second", 200, 400, "ranges #2"),
        ("endless", 250, 400, "ranges #3"),
    ]
    assert timeline.arguments("first")[0]["domain"] == "io"


@both
@pytest.mark.parametrize("source", ["cupti", "pairs"])
def test_cuda_on_its_stand_in(form, source):
    cupti = BIN / "stand-ins/libcupti.so.13" if source == "cupti" else "off"
    trace = record(BIN / "cuda_program", "work", env={"HETRACE_CUPTI": cupti})
    timeline = Timeline(trace, form)
    timeline.assert_agrees_with_tally(trace)
    assert len(timeline.arrows()) == sum(trace.calls("device").values())
    assert max(value for _, value in timeline.counters()["cuda allocated_bytes"]) > 0
    shutil.rmtree(trace.path)


@both
def test_another_tools_trace(form):
    trace = record(BIN / "saxpy")
    hetrace("export", trace.path, "-o", "run.rpd")
    timeline = Timeline(Trace("run.rpd"), form)
    timeline.assert_agrees_with_tally(Trace("run.rpd"))
    assert timeline.arrows().count(("clEnqueueNDRangeKernel", "saxpy")) == 100


@both
def test_real_markers(form):
    trace = record(BIN / "markers", "nvtx")
    Timeline(trace, form).assert_agrees_with_tally(trace)


PYTHON = """
import ctypes
c, cl = ctypes.CDLL(None), ctypes.CDLL("libOpenCL.so.1")
def push(): c.hetrace_range_push(b"phase")
def pop(): c.hetrace_range_pop()
def work(): cl.clFinish(None)
push(); work(); pop()
"""


@both
def test_api_calls_nest_in_python_calls_and_ranges_stand_apart(form):
    Path("script.py").write_text(PYTHON)
    trace = record("/usr/bin/python3", "-S", "script.py", options=["--python", "calls"])
    timeline = Timeline(trace, form)
    timeline.assert_agrees_with_tally(trace)
    assert timeline.counts("category glob '*.event'") == {}
    parent = "slice a join slice b on b.id = a.parent_id where a.name = 'clFinish'"
    assert "work" in timeline.rows("b.name", parent)[0][0]
    assert "script.py:6" in timeline.arguments("clFinish")[0]["called_from"]
    ((row, depth),) = timeline.slices("row, depth", "name = 'phase'")
    assert row.endswith(" ranges") and depth == 0


@both
def test_names_that_come_late_reach_their_rows(form):
    trace = made(
        "= opencl:clFinish\n"
        + kernel("k", 1, 2, "queue=5 device=1")
        + "marker:name kind=thread id=7 name=solver\nmarker:name kind=stream id=5 name=halo\n"
        + "opencl:device_name device=1 name=Big"
    )
    assert Timeline(trace, form).slices("row") == [
        ('opencl device 1 (Big), queue 1 "halo"',),
        ("solver",),
    ]


@both
def test_hosts_may_use_the_same_ids(form):
    rank = "host n{0}\nprocess 7 {0}\n{0} = opencl:clFinish\nthread 8\n5{0} = opencl:clFlush\n"
    trace = make_trace(rank.format(0) + rank.format(1))
    assert Timeline(trace, form).slices("process, row, depth") == [
        ("rank 0: process on n0", "main", 0),
        ("rank 1: process on n1 (pid 7)", "main (tid 7)", 0),
        ("rank 0: process on n0", "thread", 0),
        ("rank 1: process on n1 (pid 7)", "thread (tid 8)", 0),
    ]


@both
def test_names_stay_text(form):
    names = [
        b'"},{"\\',
        b"a\nb\t\x1b[31m",
        b"</script>",
        b"\xff\xc3",
        "核🙂".encode(),
        b"x" * 70000,
    ]
    script = "import ctypes, os, sys\nc = ctypes.CDLL(None)\nfor name in sys.argv[1:]:\n"
    script += "    c.hetrace_range_push(os.fsencode(name)); c.hetrace_range_pop()"
    trace = record("/usr/bin/python3", "-c", script, *names)
    timeline = Timeline(trace, form)
    shown = [name for (name,) in timeline.slices("name")]
    assert len(shown) == len(names)
    if form == "json":  # Perfetto 52 shows most of JSON's escapes as they are written.
        events = json.loads(timeline.path.read_text())["traceEvents"]
        shown = [event["name"] for event in events if event["ph"] == "B"]
    assert set(shown) == set(trace.calls())
    assert shown[:5] == [name.decode(errors="replace") for name in names[:5]]


@both
def test_arguments_are_named_and_long_ones_are_cut(form):
    events = ",".join(["1"] * 1000)
    trace = made(f"""
        = opencl:clWaitForEvents num_events=1000 event_list=[{events}] -> result=CL_INVALID_EVENT
        = opencl:clBuildProgram options="{"é" * 300}x"
        = opencl:clCreateBuffer flags=CL_MEM_READ_ONLY|CL_MEM_USE_HOST_PTR size=9007199254740993
        = cuda:cuMemAlloc_v2 dptr=0x10 -> dptr=0x20
    """)
    timeline = Timeline(trace, form)
    (wait,), (build,), (buffer,), (allocation,) = map(
        timeline.arguments, ["clWaitForEvents", "clBuildProgram", "clCreateBuffer", "cuMemAlloc_v2"]
    )
    assert wait["event_list"] == "[" + "0x1, " * 32 + "...]"
    assert wait["result"] == "CL_INVALID_EVENT"
    assert build["options"] == "é" * 256 + "..."
    assert buffer["flags"] == "CL_MEM_READ_ONLY|CL_MEM_USE_HOST_PTR"
    assert buffer["size"] == "9007199254740993"
    assert (int(allocation["dptr"], 0), int(allocation["dptr_out"], 0)) == (0x10, 0x20)


@both
def test_calls_nested_deeper_than_perfetto_allows(form):
    trace = made("> marker:range name=r\n" * 1200 + "<\n" * 1200)
    timeline = Timeline(trace, form)
    timeline.assert_agrees_with_tally(trace)
    assert timeline.slices("row", "depth = 0")[2] == ("thread 7 from depth 1000",)


def test_ten_thousand_threads():
    trace = record(BIN / "lifecycle", "short_threads", 10000)
    for form in "pftrace", "json":
        timeline = Timeline(trace, form)
        timeline.assert_agrees_with_tally(trace)
        assert timeline.rows("count(distinct track_id)", "slice")[0][0] >= 10000
    shutil.rmtree(trace.path)


def test_a_big_trace_gets_a_warning_and_needs_no_more_memory():
    os.symlink("/dev/null", "big.pftrace")
    peaks = []
    for calls in 100000, 3100000:
        trace = record(BIN / "lifecycle", "calls", calls)
        done = run("time", "-f", "%M", HETRACE, "timeline", trace.path, "-o", "big.pftrace")
        *warnings, peak = done.stderr.splitlines()
        peaks.append(int(peak))
        shutil.rmtree(trace.path)
    assert "3,100,000 slices" in warnings[0] and "--from and --to" in warnings[0]
    assert peaks[1] < peaks[0] + 2048


@both
def test_a_trace_with_no_events(form):
    timeline = Timeline(record("true"), form)
    assert (timeline.slices(), timeline.stderr) == ([], "")


def test_chromes_times_are_microseconds_from_the_start():
    trace = make_trace("5000000 > opencl:clFinish\n5001234 <")
    hetrace("timeline", trace.path, "-o", "OUT.JSON")
    document = json.loads(Path("OUT.JSON").read_text())
    times = [event["ts"] for event in document["traceEvents"] if event["ph"] in "BE"]
    assert (document["start_ns"], times) == (5000000, [0, 1.234])


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        (["trace"], "needs a file to write"),
        (["trace", "-o", "x.txt"], "end it in .pftrace or .json"),
        (["trace", "-o", "no/x.json"], "cannot write no/x.json: No such file"),
        (["trace", "-o", "full.json"], "cannot write full.json: No space left"),
        (["trace", "-o", "old.json", "--from", "soon"], "--from cannot be 'soon'"),
        (["missing", "-o", "old.json"], "missing"),
    ],
)
def test_bad_requests_are_refused_and_harm_nothing(arguments, complaint):
    made("= opencl:clFinish")
    Path("old.json").write_text("old")
    os.symlink("/dev/full", "full.json")
    assert complaint in hetrace("timeline", *arguments, status=2).stderr
    assert Path("old.json").read_text() == "old" and Path("full.json").is_symlink()
