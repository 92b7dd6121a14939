"""--sample, on programs whose stacks are known. Shares are of CPU time, so load does not matter."""

import os
import shutil
import signal
import tempfile
from pathlib import Path

import pytest

from harness import BIN, BUILD, HETRACE, MPIRUN, ROOT, Trace, hetrace, run, start, wait_until
from sampling import PYTHONS, SAMPLED, SCRIPT, folded, line_of, sample, weight


def py(*names):
    return [f"{name} (sampled.py)" for name in names]


def assert_split(stacks, large, small):
    large, small = weight(stacks, *large), weight(stacks, *small)
    assert large + small > 200
    assert abs(100 * large / (large + small) - 75) < 3


def test_a_known_split_comes_out_with_no_frame_pointers():
    sample(SAMPLED, "split", 1000).assert_whole()
    stacks = folded("--state", "running")
    assert_split(stacks, ["split", "three_quarters", "burn"], ["split", "one_quarter", "burn"])
    assert 470 < stacks.total() < 750
    assert weight(stacks, "[unknown callers]") < 10


def test_the_tally_has_each_functions_own_and_whole_time():
    done = hetrace("-o", "trace", "--sample", 500, "--", SAMPLED, "threads", 200)
    assert done.stderr.startswith("1 host, 1 process, 2 threads, ")
    assert "Sampled while running" in done.stderr and "Sampled while waiting" in done.stderr
    for state in ("running", "waiting"):
        rows, stacks = Trace().rows(state), folded("--state", state)
        assert sum(row["self_ns"] for row in rows.values()) == stacks.total() * 2_000_000
        assert {name: row["calls"] for name, row in rows.items()} == {
            name: weight(stacks, name) for stack in stacks for name in stack.split(";")
        }
    assert rows["doze"]["self_ns"] == rows["doze"]["total_ns"]


def test_running_and_waiting_threads_are_both_seen():
    sample(SAMPLED, "threads", 400)
    running, waiting = folded("--state", "running"), folded("--state", "waiting")
    assert weight(running, "threads", "burn") > 100
    assert 100 < weight(waiting, "start_thread", "sleeper", "doze") < 260
    assert not weight(waiting, "burn")
    assert weight(folded(), "poll", "[waiting]") == weight(waiting, "poll")
    assert len({stack.split(";")[1].split()[1] for stack in folded("--by", "thread")}) == 2


@pytest.mark.parametrize("program", ["sampled", "sampled_unoptimised", "sampled_static"])
def test_deep_realigned_and_signal_frames_unwind_whether_running_or_waiting(program):
    sample(BIN / program, "awkward", 150)
    inner = ["handler", *["recurse"] * 100, "realigned", "with_alloca", "both"]
    stacks = {stack: n for stack, n in folded().items() if stack.startswith("_start;")}
    assert weight(stacks, *inner, "burn") > 20
    assert weight(stacks, *inner, "doze") > 20
    assert weight(stacks, "awkward") >= weight(stacks, "handler")


def test_fortran_is_named_with_its_lines():
    sample(BIN / "sampled_fortran")
    line = line_of(ROOT / "tests/sample/sampled.f90", "call relax")
    assert weight(folded(), "MAIN__", "solve_", "relax_") > 40
    assert weight(folded("--lines"), f"solve_ (sampled.f90:{line})") > 40


def test_a_child_is_followed_across_fork_and_exec():
    sample(SAMPLED, "family", 200, BIN / "sampled_unoptimised")
    stacks = folded("--by", "process")
    assert weight(stacks, "family", "forked", "burn") > 30
    assert weight(stacks, "split", "three_quarters") > 20
    executed = {stack.split(";")[0].split()[-1] for stack in stacks if ";split;" in stack}
    assert executed == {"(sampled_unoptimised)"}


def test_names_outlast_the_program_and_a_move_of_the_trace():
    shutil.copy(SAMPLED, "gone soon")
    sample("./gone soon", "split", 160)
    os.unlink("gone soon")
    os.rename("trace", "moved")
    assert weight(folded("--lines", trace="moved"), "three_quarters", "burn") > 10


def test_a_stripped_program_still_unwinds():
    run("strip", "-o", "bare", SAMPLED)
    sample("./bare", "split", 160)
    inside = {s: n for s, n in folded().items() if "__libc_start_call_main;[bare+0x" in s}
    assert sum(inside.values()) > 30


@pytest.mark.parametrize("inside", [True, False])
def test_each_rank_is_sampled_and_mpirun_is_not(inside):
    mpirun, program = [*MPIRUN["mpich"], "-n", 2], [SAMPLED, "split", 240]
    ours = [HETRACE, "record", "-o", "trace", "--sample", 500, "--"]
    run(*(mpirun + ours if inside else ours + mpirun), *program)
    stacks = folded("--by", "rank")
    assert {stack.split(";")[0] for stack in stacks if ";burn" in stack} == {"rank 0", "rank 1"}
    names = {Path(f["executable"]).name for f in Trace().fields("sampled_thread", "instant")}
    assert names - {"env"} == {"sampled"}


def test_no_system_call_is_cut_short():
    assert sample(SAMPLED, "fragile", 150, hz=5000).stdout == "undisturbed\n"
    assert weight(folded(), "fragile", "epoll_wait") and weight(folded(), "fragile", "burn")


def test_the_program_runs_on_when_the_sampler_is_killed():
    job = start(HETRACE, "record", "-o", "trace", "--sample", 200, "--", SAMPLED, "linger")
    assert job.stdout.readline() == "ready\n"
    wait_until(lambda: weight(folded(), "spinner", "burn"))
    (sampler,) = run("pgrep", "-P", job.pid, "-x", "stack-sampler").stdout.split()
    os.kill(int(sampler), signal.SIGKILL)
    out, err = job.communicate("")
    assert (job.returncode, out) == (0, "done\n")
    assert "the stack sampler ended early: Killed" in err
    assert weight(folded(), "spinner", "burn")


def test_nothing_is_sampled_while_tracing_is_off():
    trace = sample(SAMPLED, "split", 80, options=["--no-tracing-from-start"])
    assert not trace.events("sample")


def test_samples_are_on_the_clock_of_the_calls():
    trace = sample(BIN / "two_launchers", "step")
    (begin,), (end,) = (trace.events("clBuildProgram", kind) for kind in ("entry", "exit"))
    inside = folded("--from", begin["time_ns"] - 10**6, "--to", end["time_ns"] + 10**6)
    assert weight(inside, "clBuildProgram") >= weight(folded(), "clBuildProgram") - 10
    assert weight(inside, "launch") <= 10 and weight(folded(), "launch")


def test_without_privilege_time_in_the_kernel_still_counts():
    with tempfile.TemporaryDirectory(dir="/tmp") as home:
        run("cp", "-r", BUILD / "bin", BUILD / "lib", SAMPLED, home)
        os.chmod(home, 0o777)
        nobody = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"]
        script = "./sampled in_kernel 300; ./sampled threads 200"
        command = ["bin/hetrace", "record", "-o", "trace", "--sample", 200, "--", "sh", "-c"]
        done = run(*nobody, *command, script, cwd=home, env={"HETRACE_SPOOL": home})
        stacks = folded(trace=f"{home}/trace")
    paranoid = int(Path("/proc/sys/kernel/perf_event_paranoid").read_text())
    assert weight(stacks, "sleeper", "doze") > 10
    in_kernel = weight(stacks, {2: "[in the kernel]"}.get(paranoid, "[running]"))
    in_kernel += weight(stacks, "in_kernel")
    assert in_kernel and in_kernel + weight(stacks, "[not sampled]") > 40
    if paranoid > 2:
        assert "kernel.perf_event_paranoid" in done.stderr
    else:
        assert done.stderr == "" and weight(stacks, "threads", "burn") > 10


def test_with_perf_forbidden_there_is_one_warning_and_python_is_still_sampled():
    command = [HETRACE, "record", "-o", "trace", "--sample", 500, "--", PYTHONS["3.12"], SCRIPT]
    (warning,) = run(BIN / "forbid", "perf", *command, "mixed", 0.3).stderr.splitlines()
    assert "running threads lack native frames: perf_event_open" in warning
    assert weight(folded(), *py("steps", "burn")) > 50
    assert weight(folded(), *py("nap"), "time_sleep") > 50


def test_with_reading_forbidden_there_is_one_warning_and_the_program_runs():
    command = [HETRACE, "record", "-o", "trace", "--sample", 500, "--", SAMPLED, "fragile", 100]
    done = run(BIN / "forbid", "memory", *command)
    (warning,) = done.stderr.splitlines()
    assert "sampled is not sampled, as its memory may not be read" in warning
    assert done.stdout == "undisturbed\n"


@pytest.mark.parametrize("version", PYTHONS)
def test_python_and_native_frames_are_one_stack(version):
    assert sample(PYTHONS[version], SCRIPT, "mixed", 0.3).stderr == ""
    stacks, lines = folded(), folded("--lines")
    owner = "" if version == "3.10" else "Größe."
    assert weight(stacks, *py("<module>", "mixed", f"{owner}__init__")) > 60
    assert weight(stacks, *py(f"{owner}名前", "steps", "burn")) > 60
    assert weight(stacks, *py("burn", "add"))
    if version != "3.11":  # Debian's has no symbols
        assert weight(stacks, *py(f"{owner}__init__"), "builtin_sorted") > 60
    asleep = {s: n for s, n in stacks.items() if "sleep" in s.partition("nap (")[2]}
    assert weight(asleep, "[waiting]") > 60
    assert weight(lines, f"steps (sampled.py:{line_of(SCRIPT, '# runs')})") > 60
    assert weight(lines, f"nap (sampled.py:{line_of(SCRIPT, 'time.sleep(')})") > 60
    assert not any("_PyEval_" in stack for stack in stacks if "sampled.py" in stack)


def test_a_busy_interpreter_gets_its_share_beside_one_at_rest():
    sample(PYTHONS["3.14"], SCRIPT, "split", 1.2)
    stacks = folded("--state", "running")
    assert_split(stacks, py("split", "three_quarters"), py("split", "one_quarter"))
    hashing = {stack: n for stack, n in stacks.items() if "_hashlib" in stack}
    assert weight(hashing, *py("one_quarter")) > 60
    assert not weight(hashing, *py("burn"))


def test_multiprocessing_children_are_sampled():
    sample(PYTHONS["3.12"], SCRIPT, "children", 0.6, hz=200)
    assert weight(folded(), *py("three_quarters", "burn")) > 20
    assert weight(folded(), *py("one_quarter")) > 5


def test_an_old_python_gets_one_warning_and_native_frames():
    trace = sample(BUILD / "deps/python3.9/bin/python", SCRIPT, "split", 0.2, hz=200)
    assert trace.stderr == "hetrace: samples lack Python frames: this Python is older than 3.10\n"
    assert weight(folded(), "_PyEval_EvalFrameDefault") > 10


@pytest.mark.parametrize("rate", ["-5", "fast", "1000000"])
def test_a_bad_rate_is_refused(rate):
    assert "sample" in hetrace("--sample", rate, "--", "true", status=125).stderr.lower()


def test_a_crashed_thread_unwinds_from_its_registers_and_a_copy_of_its_stack():
    frames = run(BIN / "unwind_dead").stdout.split()
    assert (frames[0], frames[-2:]) == ("_start", ["main", "fall"])


@pytest.mark.parametrize("delay", [0, 200])
def test_threads_are_sampled_after_the_main_one_has_ended(delay):
    sample(SAMPLED, "main_ends_first", delay).assert_whole()
    stacks = folded("--state", "running")
    assert weight(stacks, "burn") > stacks.total() / 2 > 20


def test_a_ring_drops_old_samples_and_keeps_the_stacks_of_the_rest():
    trace = sample(SAMPLED, "split", 1000, hz=1000, options=["--ring", "4K"])
    stacks = folded("--state", "running")
    assert trace.tally()["dropped_events"] and 20 < stacks.total() < 400
    assert weight(stacks, "burn") > stacks.total() / 2
