"""Nothing is lost silently."""

import os
import re
import shutil
import signal
import time
from pathlib import Path

import pytest

from harness import (
    BIN,
    HETRACE,
    Trace,
    hetrace,
    kill_job,
    preloaded,
    record,
    run,
    start,
    wait_until,
)

LIFECYCLE = BIN / "lifecycle"


def made_and_kept(trace, calls):
    """Every entry and exit is in the trace, or is counted as lost."""
    tally = trace.tally()
    kept = len([e for e in trace.events() if e["api"] == "opencl"])
    assert not tally["complete"] and tally["lost_events"] > 0

    # The tracer's own events, a few for each place that calls, may be among the lost.
    assert 0 <= kept + tally["lost_events"] - 2 * calls <= 6


def test_a_live_trace_and_a_killed_one_show_the_open_call():
    process = start(HETRACE, "-o", "trace", "--", BIN / "opencl_work", "blocked")
    program, trace = int(process.stdout.readline()), Trace()
    wait_until(lambda: "clWaitForEvents" in trace.calls())
    assert not trace.tally()["complete"]
    assert "still being recorded" in hetrace("repair", "trace", status=2).stderr
    os.kill(program, signal.SIGKILL)
    assert re.search(r"^clWaitForEvents +1 +1$", process.communicate()[1], re.MULTILINE)
    (user_event,) = trace.fields("clCreateUserEvent", "exit")
    assert trace.events()[-1]["fields"] == {"num_events": 1, "event_list": [user_event["result"]]}


def test_ten_thousand_short_threads_share_one_stream():
    trace = record(LIFECYCLE, "short_threads", 10000).assert_whole()
    assert (trace.calls(), trace.tally()["threads"]) == ({"clSetKernelArg": 20000}, 10000)
    assert len(list(trace.host.glob("stream-*"))) == 1


def test_512_live_threads_are_read_with_few_descriptors():
    trace = record(LIFECYCLE, "live_threads").assert_whole()
    assert [row["calls"] for row in trace.tally("--by", "thread")["rows"]] == [2] * 512
    done = run("sh", "-c", 'ulimit -n 16; "$0" print trace', HETRACE)
    assert (done.stdout.count("\n"), done.stderr) == (2048, "")


@pytest.mark.parametrize("launcher", [True, False])
def test_eight_workers_write_one_trace(launcher):
    script = ["bash", "-c", 'for i in 1 2 3 4 5 6 7 8; do "$0" calls 3000 & done; wait', LIFECYCLE]
    if launcher:
        record(*script)
    else:
        run(*script, env=preloaded())
    rows = Trace().assert_whole().tally("--by", "process")["rows"]
    assert [row["calls"] for row in rows] == [3000] * 8


def test_a_reused_pid_is_another_process():
    script = 'for n in 3 5; do unshare --pid --fork "$0" calls $n; done'
    rows = record("sh", "-c", script, LIFECYCLE).tally("--by", "process")["rows"]
    assert [(row["process"], row["calls"]) for row in rows] == [(1, 3), (1, 5)]


def test_long_values_are_kept_or_marked_as_cut():
    trace = record(BIN / "arguments", "huge").assert_whole()
    (marker,) = trace.fields("clEnqueueMarkerWithWaitList")
    assert marker["event_wait_list"] == [hex(i + 1) for i in range(10000)]
    names = [
        (len(e["fields"]["kernel_name"]), e.get("cut"))
        for e in trace.events("clCreateKernel", "entry")
    ]
    assert names == [(1000000, None), (4 << 20, ["kernel_name"])]
    assert trace.calls()["clSetKernelArg"] == 6


@pytest.mark.parametrize(
    ("kind", "limit", "before", "cause"),
    [
        ("size", 300000, 1, "File too large"),
        ("size", 0, 0, "File too large"),
        ("files", 0, 1, "Too many open files"),
        ("files", 0, 0, "Too many open files"),
    ],
)
@pytest.mark.parametrize("launcher", [True, False])
def test_under_a_limit_the_program_finishes_and_loss_is_counted(
    kind, limit, before, cause, launcher
):
    command = [LIFECYCLE, "limit", kind, limit, before, 40000]
    if launcher and before:
        # With its help, a ring that exists would be written out for the program.
        command = ["sh", "-c", 'kill -STOP $PPID; "$0" "$@"; kill -CONT $PPID', *command]
    done = record(*command) if launcher else run(*command, env=preloaded())
    assert re.search(f"cannot write .*: {cause}; [0-9,]+ events lost", done.stderr)
    made_and_kept(Trace(), before + 40000)


@pytest.mark.parametrize("spool", ["spool", "disk"])
def test_on_a_full_disk_the_program_finishes_and_loss_is_counted(spool):
    script = """mkdir disk; mount -t tmpfs -o size=700k none disk
        [ "$2" = disk ] && export HETRACE_SPOOL="$PWD/disk"
        "$0" record -o disk/trace -- "$1" calls 50000 && cp -a disk/trace ."""
    done = run("unshare", "--mount", "sh", "-c", script, HETRACE, LIFECYCLE, spool)
    assert re.search("No space left on device; [0-9,]+ events lost", done.stderr)
    made_and_kept(Trace(), 50000)


def test_with_little_shared_memory_nothing_is_lost():
    programs = f"'{LIFECYCLE}' live_threads; '{LIFECYCLE}' calls 30000"
    script = """mkdir small; mount -t tmpfs -o size=200k none small
        HETRACE_SPOOL="$PWD/small" "$0" record -o trace -- sh -c "$1"
    """
    run("unshare", "--mount", "sh", "-c", script, HETRACE, programs)
    assert Trace().assert_whole().calls() == {"clSetKernelArg": 31024}


def test_an_output_that_is_deleted_is_reported_with_the_loss():
    process = start(HETRACE, "-o", "trace", "--", LIFECYCLE, "wait_for_input", 50000)
    process.stdout.readline()
    # All at once, since the launcher could add a file to a folder that is being emptied.
    shutil.rmtree(Path("trace").rename("deleted"))
    stdout, stderr = process.communicate("\n")
    assert (process.returncode, stdout) == (0, "done\n")
    assert "100,00" in stderr and "No such file or directory" in stderr


def test_the_temporary_trace_of_a_killed_launcher_is_removed_by_a_later_one():
    process = start(HETRACE, "--", LIFECYCLE, "wait_for_input", 1, start_new_session=True)
    process.stdout.readline()
    kill_job(process)
    (spool,) = Path(os.environ["HETRACE_SPOOL"]).iterdir()
    os.utime(spool, (time.time() - 3600,) * 2)
    hetrace("--", "true")
    assert not spool.exists()


def test_rings_that_are_gone_leave_the_trace_marked_even_after_repair():
    process = start(
        HETRACE,
        "record",
        "-o",
        "trace",
        "--",
        LIFECYCLE,
        "wait_for_input",
        1,
        start_new_session=True,
    )
    process.stdout.readline()
    kill_job(process)
    shutil.rmtree(os.readlink(Trace().host / ".spool"))
    assert "leads nowhere" in hetrace("tally", "trace").stderr
    hetrace("repair", "trace")
    assert not Trace().tally()["complete"]


def test_at_a_schedulers_time_limit_the_open_call_shows():
    program = [BIN / "opencl_work", "blocked"]
    job = start(HETRACE, "-o", "trace", "--", *program, start_new_session=True)
    job.stdout.readline()
    wait_until(lambda: "clWaitForEvents" in Trace().calls())
    os.killpg(job.pid, signal.SIGTERM)
    assert re.search(r"^clWaitForEvents +1 +1$", job.communicate()[1], re.MULTILINE)
    assert job.returncode == -signal.SIGTERM and Trace().tally()["complete"]


def test_over_quota_the_program_finishes_and_loss_is_counted():
    done = run(BIN / "awkward", "over_quota", 3000, env=preloaded())
    assert re.search("cannot write .*: Disk quota exceeded; [0-9,]+ events lost", done.stderr)
    made_and_kept(Trace(), 3001)


@pytest.mark.parametrize("options", [[], ["--compress"], ["--ring", "1M"]])
def test_a_file_size_limit_that_binds_the_launcher_too_ends_nothing(options):
    command = [HETRACE, "-o", "trace", *options, "--", LIFECYCLE, "calls", 40000]
    said = run("prlimit", "--fsize=250000", *command).stderr
    assert re.search("cannot write .*: File too large; [0-9,]+ events lost", said)
    made_and_kept(Trace(), 40000)
    shutil.rmtree("trace")


def test_with_no_launcher_a_deleted_output_is_reported_too():
    job = start(LIFECYCLE, "wait_for_input", 50000, env=preloaded())
    job.stdout.readline()
    shutil.rmtree(Path("trace").rename("deleted"))
    stdout, stderr = job.communicate("\n")
    assert (job.returncode, stdout) == (0, "done\n")
    assert re.search("No such file or directory; [0-9,]+ events lost", stderr)


def test_a_second_job_is_kept_out_of_a_trace_that_is_being_recorded():
    first = start(HETRACE, "record", "-o", "trace", "--", LIFECYCLE, "wait_for_input", 2)
    first.stdout.readline()
    assert "another run's trace" in record(LIFECYCLE, "calls", 50, status=125).stderr
    assert "another run's trace" in run(LIFECYCLE, "calls", 50, env=preloaded()).stderr
    first.communicate("\n")
    assert Trace().assert_whole().calls() == {"clSetKernelArg": 3}


def test_opencl_device_times_are_drained_while_a_program_that_never_waits_runs():
    job = start(HETRACE, "record", "-o", "trace", "--", BIN / "awkward", "launches_with_no_wait")
    job.stdout.readline()
    wait_until(lambda: Trace().calls("device").get("early", 0) > 500)
    job.communicate("\n")
    assert Trace().calls("device")["early"] == Trace().calls()["clEnqueueNDRangeKernel"]
    shutil.rmtree("trace")
