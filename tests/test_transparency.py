"""The program must not notice."""

import os
import pty
import re
import shutil
import signal
import sys
from pathlib import Path

import pytest

from cluster import children
from harness import (
    BIN,
    BUILD,
    HETRACE,
    MPIRUN,
    ROOT,
    Trace,
    hetrace,
    preloaded,
    record,
    record_unnoticed,
    run,
    start,
    wait_until,
)
from painting import EXTRA_STACK

sys.path.insert(0, str(ROOT / "tools"))
from apigen.model import read_model
from apigen.plan import plan_api

LIFECYCLE = BIN / "lifecycle"
AWKWARD = BIN / "awkward"


def pings(trace):
    return trace.calls().get("clSetKernelArg", 0)


def test_streams_and_exit_status_are_the_programs():
    script = 'read line; echo "out $line"; echo err >&2; exit 42'
    done = hetrace("record", "-o", "trace", "--", "sh", "-c", script, input="hello\n", status=42)
    assert (done.stdout, done.stderr) == ("out hello\n", "err\n")


@pytest.mark.parametrize("number", [signal.SIGSEGV, signal.SIGKILL, signal.SIGABRT, 0])
def test_however_the_program_dies_its_status_and_calls_are_kept(number):
    done = hetrace("-o", "trace", "--", LIFECYCLE, "die", int(number), 3000, status=None)
    assert done.returncode == (-number if number else 7)
    assert "3,000" in done.stderr
    assert pings(Trace().assert_whole()) == 3000


def test_descriptors_signal_masks_and_ignored_signals_are_inherited_as_they_were():
    def prepare():
        signal.signal(signal.SIGCHLD, signal.SIG_IGN)
        signal.signal(signal.SIGHUP, signal.SIG_IGN)
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGUSR1])

    record_unnoticed("grep", "-E", "^Sig(Blk|Ign)", "/proc/self/status", preexec_fn=prepare)
    assert record("ls", "/proc/self/fd", output="other").stdout == run("ls", "/proc/self/fd").stdout


def test_a_pipe_that_the_program_closes_is_seen_to_close():
    reader, writer = os.pipe()
    script = f"exec >&- {writer}>&-; read line"
    process = start(HETRACE, "--", "bash", "-c", script, pass_fds=[writer])
    os.close(writer)
    assert (process.stdout.read(), os.read(reader, 1)) == ("", b"")
    process.communicate("\n")
    assert process.returncode == 0


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT, signal.SIGUSR1])
@pytest.mark.parametrize("send", [os.kill, os.killpg])
def test_a_signal_reaches_the_program_once_and_the_tally_prints(number, send):
    process = start(HETRACE, "--", LIFECYCLE, "signals", int(number), start_new_session=True)
    process.stdout.readline()
    send(process.pid, number)
    stdout, stderr = process.communicate()
    assert (process.returncode, stdout) == (0, "got 1\n")
    assert "clSetKernelArg" in stderr


def test_a_terminal_stays_one_and_ctrl_c_arrives_once():
    pid, terminal = pty.fork()
    if pid == 0:
        os.execv(HETRACE, [HETRACE, "--", LIFECYCLE, "signals", str(int(signal.SIGINT))])
    with open(terminal, "r+b", buffering=0) as screen:
        assert screen.readline() == b"ready 111\r\n"
        screen.write(b"\x03")
        assert screen.readline().endswith(b"got 1\r\n")
        assert screen.readline().startswith(b"1 host, 1 process")
        assert os.waitpid(pid, 0)[1] == 0


def test_null_and_wild_arguments_get_the_runtimes_error_and_errno_is_kept():
    trace = record_unnoticed(BIN / "arguments", "invalid")
    events = trace.events("clSetKernelArg", "entry")
    assert [e["fields"]["arg_value"] for e in events] == ["78" * 8, *[None] * 5, "7878"]
    assert [bool(e.get("unreadable")) for e in events] == [False] * 3 + [True] * 4
    assert {f["event"] for f in trace.fields("clEnqueueNDRangeKernel", "exit")} == {None}


def test_forked_children_have_streams_of_their_own():
    trace = record(LIFECYCLE, "forks").assert_whole()
    assert pings(trace) == int(trace.stdout)
    counts = sorted(row["calls"] for row in trace.tally("--by", "process")["rows"])
    assert counts[:-1] == [10] * 30


def test_children_are_followed_whatever_their_environment():
    trace = record_unnoticed(LIFECYCLE, "children")
    assert (pings(trace), trace.tally()["processes"]) == (41, 5)


def test_a_child_sees_only_the_environment_that_it_was_given():
    assert record("env", "-i", "A=1", "/usr/bin/env", "B=2", "/usr/bin/env").stdout == "A=1\nB=2\n"
    trace = record("env", "-i", "/usr/bin/env", LIFECYCLE, "calls", 4, output="other")
    assert pings(trace) == 4


def test_an_empty_session_variable_starts_a_child_untraced():
    assert pings(record("env", "HETRACE_SESSION=", LIFECYCLE, "calls", 4)) == 0


@pytest.mark.parametrize("calls_at_once", [0, 1])
def test_a_daemon_does_not_hold_us_up_and_is_still_traced(calls_at_once):
    trace = record(LIFECYCLE, "daemonise", calls_at_once)
    Path("go").touch()
    wait_until(lambda: pings(trace) == 8 + calls_at_once and trace.tally()["complete"])
    wait_until(lambda: not os.listdir(os.environ["HETRACE_SPOOL"]))


@pytest.mark.parametrize("launcher", [True, False])
@pytest.mark.parametrize(
    ("scenario", "calls"),
    [
        ("upheaval", 40003),
        ("first_and_last", 3),
        ("cancellation", 40000),
        ("exit_with_thread_alive", 7),
    ],
)
def test_nothing_that_the_program_does_to_itself_loses_a_call(scenario, calls, launcher):
    if launcher:
        record(LIFECYCLE, scenario)
    else:
        assert run(LIFECYCLE, scenario, env=preloaded()).stderr == ""
    assert pings(Trace().assert_whole()) == calls


def test_with_no_launcher_a_parent_finishes_what_its_children_left():
    done = run(LIFECYCLE, "forks", env=preloaded())
    assert pings(Trace().assert_whole()) == int(done.stdout)


def test_calls_from_a_fast_timers_handler_are_all_kept():
    trace = record(LIFECYCLE, "timer", 100000).assert_whole()
    assert trace.calls() == {"clSetKernelArg": 100000, "clFlush": int(trace.stdout)}
    assert trace.tally()["threads"] == 1


def test_the_program_finishes_when_the_launcher_is_killed():
    process = start(HETRACE, "record", "-o", "trace", "--", LIFECYCLE, "wait_for_input", 50000)
    process.stdout.readline()
    process.kill()
    assert process.communicate("\n")[0] == "done\n"
    assert pings(Trace()) == 50001


def test_the_program_finishes_while_the_launcher_and_its_helpers_are_stopped():
    process = start(HETRACE, "record", "-o", "trace", "--", LIFECYCLE, "wait_for_input", 50000)
    program = int(process.stdout.readline())
    wait_until(lambda: len(children(process)) == 3)
    for pid in {process.pid, *children(process)} - {program}:
        os.kill(pid, signal.SIGSTOP)
    process.stdin.write("\n")
    process.stdin.flush()
    assert process.stdout.readline() == "done\n"
    process.send_signal(signal.SIGCONT)
    process.communicate()
    assert pings(Trace().assert_whole()) == 50001


def test_hetrace_inside_hetrace_traces_each_call_once():
    outer = record(HETRACE, "record", "-o", "inner", "--api", "opencl", "--", LIFECYCLE, "calls", 5)
    assert (pings(outer), pings(Trace("inner"))) == (0, 5)


def state_of(pid):
    return Path(f"/proc/{pid}/stat").read_text().rsplit(")", 1)[1].split()[0]


@pytest.mark.parametrize("options", ["", "--sample 500 --telemetry --hang-timeout 600 --ring 1M"])
def test_children_and_stops_are_the_programs_own(options):
    job = start(HETRACE, "record", "-o", "trace", *options.split(), "--", AWKWARD, "late_wait")
    program = int(job.stdout.readline())
    wait_until(lambda: state_of(program) == "T")
    hetrace("stacks", "trace")
    assert state_of(program) == "T"
    os.kill(program, signal.SIGCONT)
    assert (job.communicate()[1], job.returncode, pings(Trace())) == ("", 0, 2)


def test_a_forked_child_inherits_no_held_lock():
    calls = record(AWKWARD, "forks_at_bad_moments").calls()
    assert (calls["clSetKernelArg"], calls["clFinish"]) == (75, 51)
    shutil.rmtree("trace")


@pytest.mark.parametrize("launcher", [True, False])
def test_an_exec_that_fails_or_ends_other_threads_loses_no_call(launcher):
    command = [AWKWARD, "execs", LIFECYCLE, "calls", 100]
    done = record(*command) if launcher else run(*command, env=preloaded())
    assert (done.stderr, pings(Trace().assert_whole())) == ("", 113)


def test_the_program_finishes_and_loses_nothing_when_every_helper_is_killed():
    options = ["--telemetry", "--hang-timeout", 600, "--ring", "1G"]
    job = start(HETRACE, "-o", "trace", *options, "--", LIFECYCLE, "wait_for_input", 50000)
    program = int(job.stdout.readline())

    def helpers():
        names = {pid: Path(f"/proc/{pid}/comm").read_text().strip() for pid in children(job)}
        return {name: pid for pid, name in names.items() if pid != program}

    wait_until(lambda: {"ring-drainer", "ring-trimmer", "signal-witness"} < set(helpers()))
    for pid in helpers().values():
        os.kill(pid, signal.SIGKILL)
    assert (job.communicate("\n")[0], job.returncode, pings(Trace())) == ("done\n", 0, 50001)
    shutil.rmtree("trace")


def test_a_runtime_that_fails_to_start_is_the_programs_business():
    trace = record_unnoticed(BIN / "saxpy", env={"OCL_ICD_VENDORS": Path.cwd()}, status=1)
    assert trace.column("failed")["clGetPlatformIDs"] == 1


# A real library of each model that is here. MPI's refuse most calls before MPI_Init, by exiting.
LIBRARIES = {
    "opencl/opencl": "libOpenCL.so.1",
    "mpi/mpich": "libmpich.so.12",
    "mpi/openmpi": "libmpi.so.40",
    "mpi/standard": BUILD / "deps/mpich-5/lib/libmpi_abi.so.1",
    "cudart/cudart": BUILD / "deps/cuda/nvidia/cu13/lib/libcudart.so.13",
    "hsa/hsa": "libhsa-runtime64.so.1",
    "ze/ze": "libze_loader.so.1",
    "hip/hip": "libamdhip64.so.5",
    "nccl/nccl": BUILD / "deps/nccl-2.32/nvidia/nccl/lib/libnccl.so.2",
    "openmp/gomp": "libgomp.so.1",
    "cuda/cuda": BUILD / "deps/cuda-driver/cuda-compat/libcuda.so.1",
}


@pytest.mark.parametrize("mpi", ["mpich", "openmpi"])
def test_mpi_refuses_a_wild_count_of_requests_as_it_would_untraced(mpi):
    record_unnoticed(*MPIRUN[mpi], "-n", 1, BIN / f"wild_{mpi}", "polls")


def hooked_before(model):
    """The functions whose arguments a back end looks at before the runtime has."""
    api, name = model.split("/")
    (unit,) = (unit for unit in plan_api(ROOT / "api" / api) if unit.name == name)
    return {call.function.name for call in unit.calls if {"before", "call"} & set(call.notes)}


@pytest.mark.parametrize("value", [0, -8])
@pytest.mark.parametrize("model", LIBRARIES)
def test_any_function_may_come_first_with_null_or_wild_arguments(model, value):
    def outcomes(done):
        lines = (line.split() for line in done.stdout.splitlines())
        return {
            name: (how, number if how != "returned" or name in statuses else None)
            for name, how, number, _ in lines
        }

    def depths(done):
        return {line.split()[0]: int(line.split()[3]) for line in done.stdout.splitlines()}

    # One function in eight or more, and those with hooks; TEST_EVERY=1 takes all.
    functions = read_model(ROOT / f"api/{model}.model").functions
    names = sorted(functions)[:: int(os.environ.get("TEST_EVERY", min(len(functions) // 16, 8)))]

    names += sorted(hooked_before(model) - set(names))
    names = [name for name in names if name not in ("MPI_Init", "MPI_Init_thread")]  # start jobs
    statuses = {n for n in names if re.search("int$|_t$", str(functions[n].result))}
    command = [BIN / "every_function", LIBRARIES[model], value, *names]

    # A worker would call the null body of its region, or not, before the process ends.
    env = {"OCL_ICD_VENDORS": Path.cwd(), "OMP_NUM_THREADS": 1}
    untraced = run(*command, env=env)
    alone, room = outcomes(untraced), depths(untraced)
    trace = record(*command, options=["--mode", "full"], env=env)
    assert sorted(outcomes(trace).items() ^ alone.items()) == []
    extra = {name: depth - room[name] for name, depth in depths(trace).items()}
    assert {name: size for name, size in extra.items() if size >= EXTRA_STACK} == {}
    present = {name for name, (how, _) in alone.items() if how != "missing"}
    shown = set(run("c++filt", *present).stdout.splitlines())
    assert len(present) > 10 and shown - set(trace.calls()) == set()
    shutil.rmtree("trace")
