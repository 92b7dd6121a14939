"""`explain` knows every way that a run can end, and which process failed first."""

import os
import signal
import sys
from pathlib import Path

import pytest

from explaining import HERE, details, explain, explanation, place, stack
from harness import (
    BIN,
    BUILD,
    HETRACE,
    LIMIT,
    MPIRUN,
    ROOT,
    Trace,
    hetrace,
    preloaded,
    record,
    run,
    start,
    wait_until,
)
from made import make_trace

BARRIER = "> mpi:MPI_Barrier comm=MPI_COMM_WORLD"
FAILING = ROOT / "tests/crash/failing.py"
PYTHONS = [sys.executable, *(BUILD / f"deps/python3.{n}/bin/python3" for n in (10, 12, 13, 14))]


def only_crash():
    (finding,) = explain()
    assert finding["rule"] == "crash"
    return finding


def assert_healthy():
    assert hetrace("explain", "trace").stdout.startswith("No hang and no crash")
    assert "unseen" not in explanation(status=0)


@pytest.mark.parametrize(
    ("script", "words"),
    [
        ("exit 3", "(sh) exited with status 3"),
        ("kill -KILL $$", "(sh) was killed by SIGKILL, which it sent itself"),
        ("kill -USR1 $$", "(sh) was killed by SIGUSR1"),
        ("ls /nowhere; exit $?", "(ls) failed first: it exited with status 2"),
        ("ls /nowhere; s=$?; sleep 0; exit $s", "(ls) failed first: it exited with status 2"),
        ("set -e; /bin/false; sleep 0", "(false) failed first: it exited with status 1"),
        ("sh -c 'ls /nowhere; exit $?'; exit $?", "(ls) failed first: it exited with status 2"),
        ("sh -c 'kill -KILL $$'; exit 1", "failed first: it was killed by SIGKILL"),
        ("/bin/false; exit 3", "(sh) exited with status 3"),
        ("/bin/false; sleep 0; exit 1", "(sh) exited with status 1"),
        ("sh -c 'kill -SEGV $$'; sleep 0; exit 1", "(sh) exited with status 1"),
        ("sleep 600 & kill $!; wait; exit 4", "(sh) exited with status 4"),
        ("yes | head -1; exit 4", "(sh) exited with status 4"),
        ("grep -q x /dev/null || exit 1", "(sh) exited with status 1"),
        ("ls /nowhere; sleep 1.1; exit 2", "(sh) exited with status 2"),
        ("sh -c 'kill -SEGV $$'; ls /nowhere; exit $?", "(ls) failed first"),
        ("exec ls /nowhere", "(ls) exited with status 2"),
    ],
)
def test_a_process_that_made_no_traced_call_is_named_if_it_failed_first(script, words):
    record("sh", "-c", script, status=None)
    assert words in only_crash()["message"]


@pytest.mark.parametrize(
    "script",
    [
        "/bin/false; ls /nowhere; true",
        "sh -c 'kill -SEGV $$' || echo handled",
        f"{sys.executable} -c 'import no_such_module' || echo handled",
        "sleep 600 & kill -KILL $!; wait",
        "timeout 0.01 sleep 600; yes | head -1",
        f"{BIN / 'lifecycle'} die 0 3; true",
        f'{sys.executable} -c \'import os; os.system("exit 1"); os.popen("false").read()\'',
        f"echo 1/0 | {sys.executable} -i",
    ],
)
def test_a_failure_that_a_parent_handled_is_no_crash(script):
    record("sh", "-c", script)
    assert_healthy()


@pytest.mark.parametrize("handler", ["signal.SIG_DFL", "outlive_parent"])
def test_a_group_that_the_run_itself_ended_has_not_failed(handler):
    """`timeout` signals its child, and then its whole group."""
    Path("app.py").write_text(f"""
import ctypes, os, signal, sys, time
def outlive_parent(*_):
    while os.path.exists(parent): time.sleep(0.01)
    sys.exit(143)
parent = f"/proc/{{os.getppid()}}"
ctypes.CDLL("libOpenCL.so.1").clRetainEvent(0)
signal.signal(signal.SIGTERM, {handler})
os.kill(os.getpgid(0), signal.SIGALRM)
time.sleep(600)
""")
    record("sh", "-c", f"timeout 600 sh -c '{sys.executable} app.py; true' | cat")
    assert_healthy()


def test_a_crash_that_a_script_hides_is_a_warning_with_its_stack():
    record("sh", "-c", f"{BIN / 'crashes'} segv 1; echo done")
    (finding,) = explain(status=0)
    assert (finding["rule"], place(finding)) == ("child-failed", HERE["poke"])


def test_a_child_that_crashes_after_its_parent_has_gone_is_a_crash():
    os.mkfifo("go")
    record("sh", "-c", f"(cat go; exec {BIN / 'crashes'} segv 1) >/dev/null 2>&1 &")
    Path("go").write_text("")
    wait_until(
        lambda: Trace().events("signal") and not hetrace("repair", "trace", status=None).returncode
    )
    assert place(only_crash()) == HERE["poke"]


def test_a_program_that_executes_another_has_not_died():
    script = (
        "import ctypes, os; ctypes.CDLL('libOpenCL.so.1').clRetainEvent(0); os.execlp('true', 'x')"
    )
    assert record(sys.executable, "-c", script).calls() == {"clRetainEvent": 1}
    assert_healthy()


def test_the_sender_of_a_signal_is_named():
    with start(HETRACE, "record", "-o", "trace", "--", "sh", "-c", "echo; exec sleep 600") as job:
        job.stdout.readline()
        job.terminate()
        assert job.wait() == -signal.SIGTERM
    assert f"was killed by SIGTERM from process {os.getpid()}" in only_crash()["message"]


def test_a_static_program_has_its_end():
    record(BIN / "static")
    assert_healthy()


def test_an_exit_with_no_traced_call_has_its_stack():
    record(BIN / "crashes", "exits", status=3)
    assert place(only_crash()) == HERE["exits"]


def test_a_program_that_forbids_itself_system_calls_is_left_alone():
    record(BIN / "sandboxed", status=signal.SIGTERM)
    assert "exited with status 15" in only_crash()["message"]


def test_where_the_end_was_not_seen_no_health_is_claimed():
    run("sh", "-c", "exit 3", env=preloaded(), status=3)
    said = hetrace("explain", "trace").stdout
    assert "No hang and no crash" not in said and "(sh) ended, as no launcher saw that" in said


def test_a_log_that_is_cut_short_is_said():
    log = record("sh", "-c", "sleep 0; sleep 0").host / ".processes"
    os.truncate(log, log.stat().st_size - 70)
    assert "lacks 2 entries" in explanation(status=0)["unseen"][-1]


@pytest.mark.parametrize("python", PYTHONS, ids=lambda path: Path(path).parts[-3])
@pytest.mark.parametrize(
    ("how", "words"), [("raise", "raised ValueError: no such batch: π"), ("segv", "with SIGSEGV")]
)
def test_python_has_its_stack_with_no_option(python, how, words):
    alone = run(python, FAILING, "alone", how, status=None)
    traced = record(python, FAILING, "alone", how, status=alone.returncode)
    finding = only_crash()
    assert traced.stderr.startswith(alone.stderr) and words in finding["message"]
    assert (finding["function"], place(finding)) == ("fail", HERE[f"py_{how}"])
    assert "<module>" in stack(finding) and "<shim>" not in str(finding)


def test_noting_an_exception_runs_none_of_its_code():
    script = (
        "class Odd(Exception):\n def __str__(self): print('str'); return 'x'\nraise Odd(1, 'two')"
    )
    assert record(sys.executable, "-c", script, status=1).stdout == "str\n"
    assert only_crash()["message"].endswith("raised Odd: two")


def test_an_exception_after_a_handled_child_is_the_crash():
    script = "import subprocess; subprocess.run(['sh', '-c', 'kill -SEGV $$']); [][0]"
    record(sys.executable, "-c", script, status=1)
    assert ") raised IndexError" in only_crash()["message"]


@pytest.mark.parametrize(
    ("check", "words"), [(False, ") raised ValueError"), (True, "(false) failed first")]
)
def test_a_tool_that_failed_is_blamed_only_for_an_exception_about_it(check, words):
    script = f"import subprocess; subprocess.run('false', check={check})\n"
    record(sys.executable, "-c", script + "raise ValueError('preprocessing failed')", status=1)
    assert words in only_crash()["message"]


@pytest.mark.parametrize(
    ("python", "method", "how", "words"),
    [
        (PYTHONS[0], "fork", "raise", "raised ValueError"),
        (PYTHONS[1], "spawn", "raise", "raised ValueError"),
        (PYTHONS[-1], "forkserver", "raise", "raised ValueError"),
        (PYTHONS[0], "spawn", "kill", "was killed by SIGKILL"),
        (PYTHONS[0], "fork", "exit", "exited with status 3"),
    ],
)
def test_a_worker_fails_before_the_parent_that_reports_it(python, method, how, words):
    record(python, FAILING, "worker", how, method, status=1)
    finding = only_crash()
    assert f"failed first: it {words}" in finding["message"]
    assert details(finding, "raised RuntimeError")[0]["pid"] != finding["pid"]


def test_a_dead_worker_is_the_cause_though_its_pool_runs_tools_to_clean_up():
    script = """if True:
        from subprocess import run
        run(["sh", "-c", "kill -SEGV $$"]), run(["grep", "x", "/dev/null"])
        raise RuntimeError("a worker was terminated")"""
    record(sys.executable, "-c", script, status=1)
    assert "(sh) failed first: it crashed with SIGSEGV" in only_crash()["message"]


def test_a_crash_that_seems_handled_is_still_listed_under_the_failure():
    record("sh", "-c", f"{sys.executable} {FAILING} alone segv || {{ sleep 0; exit 1; }}", status=1)
    (earlier,) = details(only_crash(), "a parent went on after")
    assert "SIGSEGV" in earlier["text"] and place(earlier) == HERE["py_segv"]


def test_sys_exit_is_not_placed_in_the_interpreter():
    record(PYTHONS[-1], FAILING, "alone", "exit", status=3)
    assert (only_crash()["file"], only_crash()["details"]) == (None, [])


def test_a_killed_rank_comes_before_the_peer_whose_failure_was_seen_first():
    record(sys.executable, ROOT / "tests/crash/peers.py", status=1)
    finding = only_crash()
    assert finding["message"].startswith(
        "rank 1 failed first: it was killed by SIGKILL from outside"
    )
    assert details(finding, "then rank 0 raised ConnectionError")


def run_job(mpi, placement, ranks, *command, options=(), status=None):
    recorder = (HETRACE, "record", "-o", "trace", *options, "--")
    mpirun = (*LIMIT, *MPIRUN[mpi], "-n", ranks)
    words = (*recorder, *mpirun) if placement == "outside" else (*mpirun, *recorder)
    done = run(*words, *command, status=status)
    wait_until(lambda: Path("trace/.finished").exists() and Trace().tally()["complete"])
    return done


@pytest.mark.parametrize("placement", ["outside", "inside"])
@pytest.mark.parametrize("mpi", MPIRUN)
@pytest.mark.parametrize(
    ("how", "words", "where"),
    [
        ("segv", "crashed with SIGSEGV at address 0x10", "poke"),
        ("abort", "aborted with SIGABRT", "abort"),
        ("MPI_Abort", "called MPI_Abort with code 7", "MPI_Abort"),
        ("error", "met a fatal MPI error", "error"),
        ("exit", "exited with status 3", "exit"),
        ("kill", "was killed by SIGKILL from outside", None),
    ],
)
def test_the_rank_that_failed_first_is_told_from_those_then_killed(
    mpi, placement, how, words, where
):
    run_job(mpi, placement, 3, BIN / f"failing_{mpi}", how)
    finding = only_crash()
    assert f"rank 1 failed first: it {words}" in finding["message"]
    assert (finding["rank"], finding["ranks"], place(finding)) == (1, [0, 1, 2], HERE.get(where))
    assert place(details(finding, "ranks 0,2 were killed in")[0]) == HERE["waiting"]
    assert how == "kill" or stack(finding)[-2:] == ["fail", "main"]


def test_a_healthy_job_that_is_interrupted_has_no_hang():
    story = "use openmpi"
    for rank, ending in enumerate(["hetrace:signal number=6 code=0 sender_pid=7", BARRIER]):
        story += (
            f"\nprocess {100 + rank} {rank}\n10 = mpi:MPI_Init\nmpi:world job=1 rank={rank} size=2"
        )
        story += f"\n{10**8} {ending}"
    make_trace(story)
    assert "was sent SIGABRT" in only_crash()["message"]


def test_a_fault_inside_mpi_is_placed_at_the_programs_call():
    run_job("openmpi", "outside", 3, BIN / "failing_openmpi", "buffer")
    assert (only_crash()["rank"], place(only_crash())) == (1, HERE["buffer"])


def test_a_rank_that_fails_counts_though_the_job_script_ends_well():
    record(
        "sh",
        "-c",
        '"$@"; echo done',
        "sh",
        *LIMIT,
        *MPIRUN["mpich"],
        "-n",
        3,
        BIN / "failing_mpich",
        "exit",
    )
    assert "rank 1 failed first: it exited with status 3" in only_crash()["message"]


def test_an_exception_in_a_rank_is_the_cause_of_the_hang_that_follows():
    options = ("--hang-timeout", "2")
    run_job(
        "openmpi",
        "outside",
        2,
        sys.executable,
        FAILING,
        "ranks",
        "raise",
        options=options,
        status=124,
    )
    finding = explain()[0]
    assert (finding["rule"], finding["rank"], place(finding)) == ("crash", 1, HERE["py_raise"])


@pytest.mark.parametrize("placement", ["outside", "inside"])
def test_a_stopped_rank_is_said_to_be_stopped(placement):
    options = ("--hang-timeout", "1")
    done = run_job("mpich", placement, 2, BIN / "stops", options=options, status=124)
    (finding,) = explain()
    assert "rank 1 is stopped" in done.stderr and "never arrived" not in done.stderr
    assert (finding["rule"], finding["rank"], place(finding)) == ("stopped", 1, HERE["stops"])
    assert place(details(finding, "rank 0 waited")[0]) == HERE["awaits_stopped"]


def test_a_live_program_is_stopped_only_while_it_is():
    script = "kill -STOP $$; echo; read line"
    with start(HETRACE, "record", "-o", "trace", "--", "sh", "-c", script) as job:
        os.waitpid(job.pid, os.WUNTRACED)
        assert [finding["rule"] for finding in explain()] == ["stopped"]
        job.send_signal(signal.SIGCONT)
        job.stdout.readline()
        assert explanation(status=0)["unseen"] == ["a hang outside any traced call"]
        job.communicate("\n")
    assert_healthy()
