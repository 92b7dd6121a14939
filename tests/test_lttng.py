"""--transport lttng on the real LTTng-UST and its daemon."""

import json
import os
import re
import shutil
import signal
import sys
import tempfile
from pathlib import Path

import pytest

from harness import (
    BIN,
    HETRACE,
    LIBRARY,
    MPIRUN,
    ROOT,
    Trace,
    hetrace,
    record,
    run,
    start,
    wait_until,
)
from lttng_user import AS_USER, HIDDEN_ROOT, lttng, sink, users_session

LIFECYCLE = BIN / "lifecycle"
RECORD = [HETRACE, "record", "-o", "trace", "--transport", "lttng"]
THROUGH = {"LD_PRELOAD": LIBRARY, "HETRACE_TRANSPORT": "lttng", "HETRACE_OUTPUT": "unused"}
PRELOADED = [*AS_USER, "env", *(f"{name}={value}" for name, value in THROUGH.items())]


def helpers():
    """The live daemons and keepers that this test has caused."""
    found = {}
    for folder in Path("/proc").glob("[0-9]*"):
        try:
            name = (folder / "comm").read_text().strip()
            if name.startswith("lttng") and os.fsencode(os.environ["TMPDIR"]) in (
                (folder / "environ").read_bytes()
            ):
                found[name] = int(folder.name)
        except OSError:
            continue
    return found


@pytest.fixture(autouse=True)
def own_home(workplace, monkeypatch):
    monkeypatch.setenv("LTTNG_HOME", tempfile.mkdtemp(dir=os.environ["TMPDIR"]))
    yield
    wait_until(lambda: not helpers())
    # The common check gives babeltrace2 a host's folder alone, where it does not see LTTng's part.
    for link in Path().glob("*/*.lttng"):
        run("babeltrace2", link.parent, "-o", "dummy")
        shutil.rmtree(link.parent)


def through_lttng(*command, options=(), **keywords):
    return Trace("trace", run(*AS_USER, *RECORD, *options, "--", *command, **keywords))


def counts(trace):
    keys = ("section", "api", "name", "calls", "failed", "bytes")
    return sorted([row[key] for key in keys] for row in trace.tally()["rows"])


def calls_as_text(trace):
    """Without what differs from run to run: times, addresses, and when device work is noticed."""
    lines = (line.split(" ", 2)[2] for line in hetrace("print", trace.path).stdout.splitlines())
    return [re.sub(r"0x\w+|\d{9,}|\bvalue=\S+", "", line) for line in lines if "= " not in line]


def findings(trace):
    done = hetrace("validate", trace.path, "--format", "json", status=None)
    keys = ("rule", "call", "file", "line")
    return [[each[key] for key in keys] for each in json.loads(done.stdout)["findings"]]


@pytest.mark.parametrize(
    "command",
    [
        [BIN / "saxpy"],
        [BIN / "arguments", "invalid"],
        [BIN / "arguments", "strings", "a\tb"],
        [BIN / "ze_work", "structs"],
        [BIN / "left", "jumps"],
    ],
    ids=["saxpy", "invalid", "strings", "structs", "unwound"],
)
def test_every_analysis_says_the_same_either_way(command):
    env = {"ZE_ENABLE_ALT_DRIVERS": BIN / "libze_stand_in.so"}
    filed = record(*command, output="filed", env=env)
    trace = through_lttng(*command, env=env).assert_whole()
    assert not list(trace.path.glob("*/stream-*"))
    assert (trace.stdout, trace.stderr) == (filed.stdout, filed.stderr)
    assert counts(trace) == counts(filed)
    assert calls_as_text(trace) == calls_as_text(filed)
    assert findings(trace) == findings(filed)


def test_stock_babeltrace2_shows_arguments_and_work_keeps_its_cause():
    trace = through_lttng(BIN / "saxpy")
    shown = run("babeltrace2", "trace").stdout
    assert shown.count("global_work_size = [ [0] = 1048576 ]") == 100
    assert re.search(r'clCreateKernel_entry: .* kernel_name = "saxpy"', shown)
    assert re.search(r'clBuildProgram_exit: .* result = \( "CL_SUCCESS"', shown)
    events = trace.events()
    launches = {
        e["correlation_id"]: e for e in events if e["kind"] == "entry" and "Ra" in e["name"]
    }
    for kernel in (e for e in events if e["name"] == "saxpy"):
        began = launches.pop(kernel["correlation_id"])["time_ns"]
        assert began <= kernel["fields"]["begin_ns"] <= kernel["time_ns"]
    assert not launches
    assert hetrace("timeline", "trace", "-o", "trace.json").stderr == ""
    assert json.loads(sink("trace", "tally", "format=json").stdout) == trace.tally()
    assert trace.tally()["exit"] == {"status": 0, "signal": None}
    example = run(sys.executable, ROOT / "examples/kernel_waits.py", "trace")
    assert example.stdout.startswith("saxpy: 100 launches")


@pytest.mark.parametrize(
    ("scenario", "calls"), [("first_and_last", 3), ("cancellation", 40000), ("forks", None)]
)
def test_exit_handlers_cancellation_and_forks_lose_nothing(scenario, calls):
    trace = through_lttng(LIFECYCLE, scenario)
    tally = trace.tally()
    assert tally["complete"], hetrace("tally", "trace").stderr
    assert tally["rows"][0]["calls"] == (calls or int(trace.stdout))
    assert tally["processes"] == (1 if calls else 31)
    assert len(trace.events("process_end")) == 1


def test_a_program_that_closes_every_descriptor_keeps_its_own_files_clean():
    # It ends by checking that descriptor 3 is free, and complains into its file, as LTTng has it.
    trace = through_lttng(LIFECYCLE, "upheaval", status=99).assert_whole()
    assert trace.calls() == {"clSetKernelArg": 40003}
    assert re.fullmatch(r"\S*lifecycle.c:\d+: [ -~]+\n", Path("mine").read_text())


def test_children_are_followed_and_one_that_cannot_reach_the_session_is_kept_in_files():
    script = '"$0" children; LTTNG_HOME=/nowhere "$0" calls 100'
    trace = through_lttng("sh", "-c", script, LIFECYCLE).assert_whole()
    assert "did not reach the LTTng session" in trace.stderr
    assert (trace.calls(), trace.tally()["processes"]) == ({"clSetKernelArg": 141}, 6)


def test_an_event_too_big_for_a_buffer_is_counted_as_lost():
    trace = through_lttng(BIN / "arguments", "huge")
    assert "events lost" in trace.stderr
    assert not trace.tally()["complete"]
    filed = record(BIN / "arguments", "huge", output="filed").tally()
    assert trace.tally()["lost_events"] == filed["events"] - trace.tally()["events"] > 0
    shutil.rmtree("filed")


@pytest.mark.parametrize(("mpi", "inside"), [("openmpi", True), ("mpich", False)])
def test_a_job_has_one_session_and_one_trace(mpi, inside):
    job, ring = [*MPIRUN[mpi], "-n", 3], [BIN / f"mpi_{mpi}", "ring"]
    recorder = [*RECORD, "--api", "mpi", "--"]
    run(*AS_USER, *(job + recorder if inside else recorder + job), *ring)
    trace = Trace().assert_whole()
    filed = record(*job, *ring, options=["--api", "mpi"], output="filed")
    assert len(list(trace.path.glob("*/.lttng/*"))) == 1
    assert counts(trace) == counts(filed)
    assert findings(trace) == findings(filed)
    assert {event["rank"] for event in trace.events("MPI_Isend")} == {0, 1, 2}
    assert trace.fields("MPI_Allreduce")[0]["comm"] == "MPI_COMM_WORLD"
    statuses = [sorted(map(str, each.fields("MPI_Recv", "exit"))) for each in (trace, filed)]
    assert statuses[0] == statuses[1]


def test_runs_that_share_a_daemon_keep_apart_and_leave_nothing(tmp_path):
    """Run by root, they do share one."""
    with start(*HIDDEN_ROOT, "sh", "-c", "echo; cat") as machine:
        assert machine.stdout.readline() == "\n"
        inside = ["nsenter", "--mount", "--target", machine.pid, "env", "-C", tmp_path]
        launcher = [*inside, HETRACE, "--transport", "lttng", "--"]
        first = start(*launcher, LIFECYCLE, "wait_for_input", 4)
        first.stdout.readline()
        second = run(*launcher, LIFECYCLE, "calls", 9)
        assert re.search(r"^clSetKernelArg .* 9 ", second.stderr, re.MULTILINE)
        assert re.search(r"^clSetKernelArg .* 5 ", first.communicate("\n")[1], re.MULTILINE)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("victim", ["job", "lttng-sessiond"])
def test_a_kill_leaves_no_daemon_and_no_false_claim(victim):
    command = [*AS_USER, *RECORD, "--", LIFECYCLE, "wait_for_input", 4]
    process = start(*command, start_new_session=True)
    process.stdout.readline()
    if victim == "job":
        os.killpg(process.pid, signal.SIGKILL)
    else:
        os.kill(helpers()[victim], signal.SIGKILL)
    output = process.communicate("\n")
    wait_until(lambda: not helpers())
    if victim == "job":
        hetrace("repair", "trace")
        assert Trace().calls() == {"clSetKernelArg": 1}
    else:
        assert (process.returncode, output[0]) == (0, "done\n")
        assert "the LTTng session may lack events" in output[1]
        assert not Trace().tally()["complete"]
        shutil.rmtree("trace")


def test_the_users_session_sees_the_run_too_and_stays_current():
    with users_session([["hetrace:*,opencl:*"]]):
        trace = through_lttng(LIFECYCLE, "calls", 5)
        assert re.findall(r"^ +\d+\) (\S+)", lttng("list").stdout, re.MULTILINE) == ["mine"]
        assert run(*PRELOADED, LIFECYCLE, "calls", 2).stderr == ""
    assert trace.calls() == {"clSetKernelArg": 5}
    mine = Trace("mine").assert_whole()
    assert (mine.calls(), mine.tally()["processes"]) == ({"clSetKernelArg": 7}, 2)


def test_the_users_filters_work_on_arguments_and_the_gaps_are_told():
    rules = [
        ["opencl:clCreateKernel_entry", "--filter", 'kernel_name == "sax*"'],
        ["opencl:clSetKernelArg_entry", "--filter", "arg_index == 2"],
        ["opencl:clEnqueueNDRangeKernel_*,opencl:kernel"],
    ]
    with users_session(rules):
        through_lttng(BIN / "saxpy")
    mine = Trace("mine")
    assert mine.calls() == {"clCreateKernel": 1, "clSetKernelArg": 1, "clEnqueueNDRangeKernel": 100}
    assert "lacks some of the run's events" in hetrace("tally", "mine").stderr
    assert not mine.tally()["complete"]
    causes = [e["correlation_id"] for e in mine.events("clEnqueueNDRangeKernel", "entry")]
    assert [e["correlation_id"] for e in mine.events("saxpy")] == causes


def test_what_the_users_session_discards_is_counted():
    small = ["--subbuf-size=4096", "--num-subbuf=2", "--read-timer=500000"]
    with users_session([["opencl:*"]], small):
        run(*PRELOADED, LIFECYCLE, "calls", 2000)
    tally = Trace("mine").tally()
    assert tally["lost_events"] > 0 and tally["events"] + tally["lost_events"] == 4000


def test_a_preloaded_run_that_no_session_hears_says_so():
    with users_session([["other:*"]]):
        assert "no LTTng session took any event" in run(*PRELOADED, LIFECYCLE, "calls", 2).stderr


def test_without_lttngs_tools_the_program_is_not_run():
    done = run(*RECORD, "--", LIFECYCLE, "wait_for_input", 1, env={"PATH": "/nowhere"}, status=125)
    assert "comes with lttng-tools" in done.stderr
    assert (done.stdout, list(Path().iterdir())) == ("", [])


def test_neither_the_launcher_nor_the_tracer_links_lttng_or_babeltrace():
    assert not re.search("lttng|babeltrace", run("ldd", HETRACE, LIBRARY).stdout)


def test_a_process_whose_main_calls_pthread_exit_ends_with_its_own_last_thread():
    trace = through_lttng("timeout", "-sKILL", 60, BIN / "control", "main_ends_first")
    assert (trace.stdout, trace.assert_whole().calls()) == ("last\n", {"clSetKernelArg": 3})
