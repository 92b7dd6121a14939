"""librpd_tracer.so and runTracer.sh, as RPD's users run them."""

import os
import shutil
import signal
import sqlite3
import time
from pathlib import Path

import pytest

from harness import BIN, BUILD, MPIRUN, Trace, hetrace, record, run, start, wait_until
from rpd import assert_sound, calls, query

COMPAT = BUILD / "compat"
TRACER = COMPAT / "lib/librpd_tracer.so"
RUN = COMPAT / "bin/runTracer.sh"
USER = BIN / "rpd_user"
PRELOADED = {"LD_PRELOAD": TRACER}
LATE = {"RPD_LIBRARY": TRACER}
STOPPED = {"RPDT_AUTOSTART": 0}
either_way = pytest.mark.parametrize("loaded", [PRELOADED, LATE], ids=["preloaded", "late"])


def pings(file="trace.rpd"):
    return calls(file).get("clSetKernelArg", 0)


def temporary_traces():
    return list(Path(os.environ["TMPDIR"]).glob("hetrace-rpd-*"))


def writer_pid():
    """The process that has this test's file open."""
    for descriptor in Path("/proc").glob("[0-9]*/fd/[0-9]"):
        try:
            if descriptor.readlink() == Path("trace.rpd").resolve():
                return int(descriptor.parts[2])
        except OSError:
            pass
    raise AssertionError("there is no writer")


def start_and_pause(*arguments, env):
    program = start(USER, *arguments, env=env)
    assert program.stdout.readline() == "waiting\n"
    return program


def resume(program):
    stderr = program.communicate("\n")[1]
    assert program.returncode == 0
    return stderr


def test_run_tracer_leaves_the_file_whole_when_the_program_ends():
    done = run(RUN, "-o", "my run.rpd", BIN / "saxpy")
    assert (done.stdout, done.stderr) == ("y[0] = 200\n", "")
    assert query("my run.rpd", "SELECT TotalCalls FROM top WHERE Name = 'saxpy'") == [(100,)]
    assert query("my run.rpd", "SELECT count(*) FROM kernel") == [(100,)]
    assert calls("my run.rpd")["clEnqueueNDRangeKernel"] == 100
    assert_sound("my run.rpd")
    assert os.listdir() == ["my run.rpd"]


def test_runs_append_and_keep_their_status():
    run(RUN, USER, "calls", 3)
    done = run(RUN, "sh", "-c", f"{USER} calls 4; exit 7", status=7)
    assert "trace.rpd holds other runs" in done.stderr
    assert query("trace.rpd", "SELECT id >> 32, count(*) FROM api GROUP BY 1") == [(0, 3), (1, 4)]
    assert "usage" in run(RUN, "-o", status=125).stderr


def test_eight_processes_write_one_new_file_at_once():
    programs = [start(USER, "calls", 3000, env=PRELOADED) for _ in range(8)]
    assert [resume(program) for program in programs] == [""] * 8
    sessions = query(
        "trace.rpd", "SELECT id >> 32, count(*), count(DISTINCT pid) FROM api GROUP BY 1"
    )
    assert sessions == [(n, 3000, 1) for n in range(8)]
    count = query("trace.rpd", "SELECT value FROM rocpd_metadata WHERE tag = 'session_count'")
    assert count == [("8",)]
    assert_sound("trace.rpd")


@pytest.mark.parametrize("outside", [True, False])
def test_an_mpi_job_writes_one_file(outside):
    mpirun = [*MPIRUN["mpich"], "-n", 2]
    run(*([RUN, *mpirun] if outside else [*mpirun, RUN]), USER, "calls", 5)
    assert query("trace.rpd", "SELECT count(*) FROM api GROUP BY pid") == [(5,), (5,)]
    wait_until(lambda: not temporary_traces())


@either_way
@pytest.mark.parametrize("autostart", [{}, STOPPED])
def test_starts_and_stops_nest(loaded, autostart):
    run(USER, "nesting", env={**loaded, **autostart})
    assert pings() == 2 + 4


@either_way
def test_the_older_names_start_and_stop(loaded):
    run(USER, "older_names", env={**loaded, **STOPPED, "RPDT_FILENAME": "stopped.rpd"})
    run(USER, "older_names", env={**loaded, "RPDT_FILENAME": "started.rpd"})
    assert (pings("stopped.rpd"), pings("started.rpd")) == (2, 1 + 2)


def test_load_tracer_starts_stopped():
    run(COMPAT / "bin/loadTracer.sh", USER, "older_names")
    assert pings() == 2


@either_way
def test_kernels_made_before_the_start_have_their_names_at_a_flush(loaded):
    program = start_and_pause("kernels", env={**loaded, **STOPPED})
    assert calls("trace.rpd") == {"clEnqueueNDRangeKernel": 3, "clFinish": 1}
    assert query("trace.rpd", "SELECT kernelName, gridX FROM kernel") == [("nothing", 8)] * 3
    assert resume(program) == ""
    assert pings() == 1, "the call from an exit handler"
    assert_sound("trace.rpd")


@either_way
def test_a_flush_writes_what_has_ended_and_ranges_span_it(loaded):
    program = start_and_pause("flushes", env=loaded)
    assert calls("trace.rpd") == {"clSetKernelArg": 3}
    assert resume(program) == ""
    assert calls("trace.rpd") == {"clSetKernelArg": 5, "outer": 1, "inner": 1, "done": 1}
    inside = """SELECT r.domain, r.apiName, r.args, r.category, count(*) FROM api r, api c
        WHERE c.domain = 'opencl' AND r.domain != 'opencl' AND r.start < c.start AND c.end < r.end
        GROUP BY r.id"""
    assert query("trace.rpd", inside) == [
        ("", "inner", "", "", 2),
        ("app", "outer", 'it\'s "x"', "", 5),
    ]


def test_threads_that_flush_lose_and_repeat_nothing():
    run(USER, "threads", 2500, env=PRELOADED)
    counts = query("trace.rpd", "SELECT count(*), count(DISTINCT args) FROM api GROUP BY tid")
    assert counts == [(25000, 2500)] * 4
    assert Trace("trace.rpd").tally()["lost_events"] == 0


def test_children_follow_through_fork_exec_and_chdir():
    run(USER, "forks", env=PRELOADED)
    assert sorted(query("trace.rpd", "SELECT count(*) FROM api GROUP BY id >> 32")) == [
        (1,),
        (2,),
        (4,),
    ]


def test_a_child_may_name_another_file():
    script = f"{USER} calls 1; RPDT_FILENAME=b.rpd {USER} calls 2; env -i {USER} calls 4"
    run(RUN, "-o", "a.rpd", "sh", "-c", script)
    assert (pings("a.rpd"), pings("b.rpd")) == (1 + 4, 2)


@pytest.mark.parametrize("subreaper", [0, 1])
def test_the_program_has_no_child_descriptor_or_sqlite(subreaper):
    program = start(USER, "alone", subreaper, env=LATE)
    assert program.stdout.read() == "", "the pipe ends when the program closes it"
    assert resume(program) == ""
    assert pings() == 1


def test_a_killed_program_keeps_its_events_and_its_open_range():
    run(USER, "killed", env=PRELOADED, status=-signal.SIGKILL)
    wait_until(lambda: not temporary_traces())
    assert pings() == 5
    assert query("trace.rpd", "SELECT category FROM api WHERE apiName = 'doomed'") == [
        ("unfinished",)
    ]


def test_a_writer_killed_midway_leaves_the_file_sound_and_the_events_at_hand():
    program = start_and_pause("in_two_parts", 200_000, env=PRELOADED)
    writer, size = writer_pid(), os.path.getsize("trace.rpd")
    os.kill(writer, signal.SIGSTOP)
    print(file=program.stdin, flush=True)
    program.stdout.readline()

    # It runs in short turns, until part of its transaction is in the file.
    while os.path.getsize("trace.rpd") == size:
        os.kill(writer, signal.SIGCONT)
        time.sleep(0.001)
        os.kill(writer, signal.SIGSTOP)
    os.kill(writer, signal.SIGKILL)
    assert "the events are kept in" in resume(program)
    assert pings() == 3 and os.path.getsize("trace.rpd") == size
    assert_sound("trace.rpd")

    (kept,) = temporary_traces()
    hetrace("repair", kept)
    hetrace("export", kept, "-o", "again.rpd")
    assert pings("again.rpd") == 200_003
    shutil.rmtree(kept)
    run(RUN, USER, "calls", 1)
    assert pings() == 4


def test_a_file_that_fills_up_is_reported_and_the_events_are_kept():
    program = start_and_pause("in_two_parts", 1000, env=PRELOADED)
    run("prlimit", "--pid", writer_pid(), f"--fsize={os.path.getsize('trace.rpd')}")
    stderr = resume(program)
    assert "cannot use trace.rpd" in stderr and "the events are kept in" in stderr
    assert pings() == 3
    (kept,) = temporary_traces()
    wait_until(lambda: not os.listdir(os.environ["HETRACE_SPOOL"]))
    assert Trace(kept).calls() == {"clSetKernelArg": 1003}
    shutil.rmtree(kept)


def test_a_locked_file_delays_the_rows_and_not_the_program():
    run(RUN, "true")
    holder = sqlite3.connect("trace.rpd", isolation_level=None)
    holder.execute("BEGIN EXCLUSIVE")
    program = start(USER, "calls", 2, env=PRELOADED)
    wait_until(temporary_traces)
    holder.close()
    assert (resume(program), pings()) == ("", 2)


def test_rows_come_without_a_flush_while_the_program_runs():
    program = start(RUN, "sh", "-c", f"{USER} killed; echo; read line", env={"RPDT_AUTOFLUSH": 20})
    program.stdout.readline()
    wait_until(lambda: pings() == 5)
    resume(program)


def test_a_file_that_is_no_rpd_database_is_left_untouched():
    Path("notes.txt").write_text("x")
    done = run(USER, "nesting", env={**PRELOADED, "RPDT_FILENAME": "notes.txt"})
    assert "notes.txt is not an RPD database" in done.stderr and "not traced" in done.stderr
    assert "not an RPD database" in run(RUN, "-o", "notes.txt", "touch", "ran", status=125).stderr
    assert "No such file" in run(RUN, "-o", "no/where.rpd", "touch", "ran", status=125).stderr
    assert os.listdir() == ["notes.txt"] and Path("notes.txt").read_text() == "x"


@pytest.mark.parametrize("way", ["late", "preloaded"])
def test_under_hetrace_it_steers_that_trace(way):
    trace = record(
        *[RUN] * (way == "preloaded"), USER, "nesting", env=LATE if way == "late" else {}
    )
    assert "writes no file under hetrace" in trace.stderr
    assert trace.calls() == {"clSetKernelArg": 2 + 4}


def test_the_drop_ins_are_installed_only_on_request_and_may_move():
    names = {"iprof", "thapi-ctl", "runTracer.sh", "loadTracer.sh", "librpd_tracer.so"}
    names |= {"libthapi-ctl.so", "libThapi.so", "thapi.h", "thapi-ctl.h"}
    run("cmake", "--install", BUILD, "--prefix", "first")
    assert not names & {file.name for file in Path("first").rglob("*")}
    assert not names & {*os.listdir(BUILD / "bin"), *os.listdir(BUILD / "lib")}
    run("cmake", "--install", BUILD, "--prefix", "first", "--component", "compat")
    moved = Path("first").rename("other place")
    assert names <= {file.name for file in moved.rglob("*")}
    run(moved / "bin/runTracer.sh", USER, "calls", 2)
    assert pings() == 2
    assert (
        "clSetKernelArg"
        in run(moved / "bin/iprof", USER, "calls", 2, env={"THAPI_HOME": "."}).stdout
    )
    shutil.rmtree(moved)


def test_the_last_thread_waits_for_the_writer_after_the_main_thread_has_ended():
    assert run(RUN, BIN / "control", "main_ends_first").stderr == "" and pings() == 3


def test_the_lttng_transport_is_refused_since_it_would_leave_the_file_empty():
    done = run(BIN / "control", "threads", 1, env={**PRELOADED, "HETRACE_TRANSPORT": "lttng"})
    assert "unset HETRACE_TRANSPORT" in done.stderr and not os.listdir()
