"""Crashes: the program notices nothing, and `explain` says what happened, where, and to whom."""

import resource
import shutil
import signal
import sys
from pathlib import Path

import pytest

from explaining import HERE, details, explain, place, stack
from harness import (
    BIN,
    HETRACE,
    Trace,
    hetrace,
    preloaded,
    record,
    run,
    start,
)
from made import make_trace

CRASHES = BIN / "crashes"


def crash_of(*command, number=signal.SIGSEGV, **keywords):
    record(*command, **{"status": -number, **keywords})
    (finding,) = explain()
    assert (finding["rule"], finding["severity"]) == ("crash", "error")
    return finding


ACTIONS = """queries setters flags many other_signal_on_stack own_stack chains behind_our_back
    vforks executes aborts_past_handler suspended freed_again:2 freed_again:100"""


@pytest.mark.parametrize("scenario", ACTIONS.split())
def test_a_program_sees_and_gets_the_actions_that_it_would_untraced(scenario):
    command = (BIN / "handlers", *scenario.split(":"))
    alone = run(*command, status=None)
    assert alone.returncode not in (98, 99)
    traced = run(*command, env=preloaded(), status=alone.returncode)
    assert (traced.stdout, traced.stderr) == (alone.stdout, alone.stderr)
    hetrace("repair", "trace")


def test_ignored_and_blocked_signals_are_inherited():
    def prepare():
        signal.signal(signal.SIGBUS, signal.SIG_IGN)
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGSEGV])

    alone = run(BIN / "handlers", "queries", preexec_fn=prepare).stdout
    assert "7: ignore" in alone
    assert record(BIN / "handlers", "queries", preexec_fn=prepare).stdout == alone


def test_no_signal_is_caught_but_those_of_a_crash():
    command = ("grep", "^SigCgt", "/proc/self/status")
    alone, traced = (int(done.stdout.split()[1], 16) for done in (run(*command), record(*command)))
    names = {number.name for number in signal.Signals if (alone ^ traced) >> number - 1 & 1}
    assert names <= {"SIGSEGV", "SIGBUS", "SIGILL", "SIGFPE", "SIGABRT", "SIGTRAP", "SIGSYS"}
    unwatched = record(*command, output="off", env={"HETRACE_CRASHES": "off"})
    assert unwatched.stdout == run(*command).stdout


@pytest.mark.parametrize("program", ["crashes", "crashes_optimised"])
def test_a_fault_has_its_address_its_stack_and_the_last_calls(program):
    finding = crash_of(BIN / program, "segv", 3)
    assert "crashed with SIGSEGV at address 0x10 (null pointer)" in finding["message"]
    assert place(finding) == HERE["poke"]
    assert [place(frame) for frame in details(finding, "  #")][:2] == [HERE["poke"], HERE["segv"]]
    assert stack(finding)[-1] == "main"
    assert details(finding, "3 failed calls of")[0]["call"] == "clSetKernelArg"


@pytest.mark.parametrize(
    ("scenario", "number", "words", "where"),
    [
        ("aborts", signal.SIGABRT, "aborted with SIGABRT", "aborts"),
        ("truncated", signal.SIGBUS, "past the end of a mapped file", "poke"),
        ("read_only", signal.SIGSEGV, "read-only", "poke"),
        ("null_call", signal.SIGSEGV, "call through a null pointer", "null_call"),
        ("threads", signal.SIGSEGV, "null pointer", "poke"),
        ("no_descriptors", signal.SIGSEGV, "null pointer", "poke"),
    ],
)
def test_each_kind_of_crash_is_named_and_placed(scenario, number, words, where):
    finding = crash_of(CRASHES, scenario, number=number)
    assert words in finding["message"]
    assert place(finding) == HERE[where]


def test_a_trap_ends_the_program_as_it_would_untraced():
    number = -run(CRASHES, "traps", status=None).returncode
    assert place(crash_of(CRASHES, "traps", number=number)) == HERE["traps"]


def test_a_stack_overflow_is_caught_and_its_recursion_folded():
    finding = crash_of(CRASHES, "overflow")
    assert "stack overflow" in finding["message"]
    assert place(details(finding, " to #")[0]) == HERE["descend"]
    assert len(details(finding, "  #")) < 4


def test_a_forked_child_crashes_on_its_own():
    trace = record(CRASHES, "child")
    (fault,) = trace.events("signal")
    assert fault["pid"] != trace.events("clSetKernelArg")[0]["pid"]
    assert f"process {fault['pid']} (crashes) crashed with" in hetrace("explain", "trace").stdout
    assert len(list(Trace().host.glob("stream*"))) == 2, "the child that only exits has no stream"


def test_the_core_shows_the_original_fault():
    def allow():
        resource.setrlimit(resource.RLIMIT_CORE, (resource.getrlimit(resource.RLIMIT_CORE)[1],) * 2)

    # Where cores go elsewhere, a debugger stops at each of the two deliveries.
    show = ("-ex", "bt 1", "-ex", "p $_siginfo.si_code", "-ex", "p $_siginfo._sifields._sigfault")
    gdb = ("gdb", "-nx", "-batch", "-iex", "set debuginfod enabled off")
    record(CRASHES, "segv", 1, status=-11, preexec_fn=allow)
    if cores := list(Path().glob("core*")):
        text = run(*gdb, *show, CRASHES, cores[0]).stdout
        cores[0].unlink()
    else:
        preload = [f"-ex=set env {key} {value}" for key, value in preloaded("again").items()]
        go = ("-ex", "set startup-with-shell off", "-ex", "run segv 1", "-ex", "continue")
        text = run(*gdb, *preload, *go, *show, CRASHES).stdout
        hetrace("repair", "again")
    assert "in poke (address=0x10)" in text.split("#0")[-1]
    assert "$1 = 1" in text and "si_addr = 0x10," in text


def test_no_data_of_the_program_is_kept():
    crash_of(CRASHES, "secret", "hunter22")
    assert not any(b"hunter22" in f.read_bytes() for f in Path("trace").rglob("*") if f.is_file())


def test_a_copied_trace_gives_the_stack_and_a_rebuilt_program_gives_no_false_one():
    shutil.copy(CRASHES, "app")
    crash_of("./app", "segv", 1)
    shutil.move("trace", "copy")
    assert stack(explain("copy")[0]) == ["poke", "segv", "main"]
    shutil.copy(BIN / "crashes_optimised", "app")
    done = hetrace("explain", "copy", status=1)
    assert "has changed since the run" in done.stderr
    assert "#0 at app+0x" in done.stdout and "(poke)" not in done.stdout


def test_an_address_in_freed_memory_names_who_allocated_and_freed_it():
    finding = crash_of(CRASHES, "freed", 1)
    assert details(finding, "400 bytes into shared memory")[0]["text"].endswith("had been freed")
    assert place(details(finding, "allocated by")[0]) == HERE["allocated"]
    assert place(details(finding, "freed by")[0]) == HERE["freed"]


def test_with_a_ring_an_old_allocation_and_the_stack_are_still_there():
    finding = crash_of(CRASHES, "overrun", 300000, options=["--ring", "256K"])
    assert details(finding, "8 bytes past the end of")[0]["text"].endswith("is live")
    assert stack(finding) == ["poke", "overrun", "main"]
    assert Trace().calls()["clSetKernelArg"] < 100000
    shutil.rmtree("trace")


def test_a_fault_in_a_kernel_names_the_work_in_flight():
    finding = crash_of(CRASHES, "kernel")
    assert "wild" in stack(finding)[0]
    (work,) = details(finding, " from")
    assert ("kernel wild" in work["text"], place(work)) == (True, HERE["launch"])


def test_a_fault_inside_a_call_names_that_call():
    finding = crash_of(CRASHES, "callback")
    assert (finding["call"], place(finding)) == ("clSetUserEventStatus", HERE["poke"])
    assert place(details(finding, "inside")[0]) == HERE["callback"]


@pytest.mark.parametrize("status", [0, 1])
def test_a_fault_that_is_recovered_from_is_not_the_crash(status):
    record(CRASHES, "recovers", 1, status, status=status)
    said = [finding["message"].split(") ")[1] for finding in explain(status=status)]
    assert said == ["exited with status 1"] * status


def test_recovered_faults_do_not_fill_the_trace_or_explain_a_later_death():
    trace = record(CRASHES, "recovers", 20000, "kill", status=-9)
    assert sum(file.stat().st_size for file in trace.host.glob("stream*")) < 16384
    (finding,) = explain()
    assert "was killed by SIGKILL" in finding["message"]


def test_an_abort_after_a_recovery_is_the_crash():
    finding = crash_of(CRASHES, "recovers", 1, "abort", number=signal.SIGABRT)
    assert ("SIGABRT" in finding["message"], place(finding)) == (True, HERE["recovers"])


def test_a_handler_that_exits_hides_no_crash():
    assert place(crash_of(CRASHES, "handler_exits", status=11)) == HERE["poke"]


def test_address_sanitizer_still_reports():
    trace = record(BIN / "crashes_asan", "segv", 1, status=1)
    assert "AddressSanitizer: SEGV on unknown address 0x000000000010" in trace.stderr
    assert "libhetrace" not in trace.stderr
    assert place(explain()[0]) == HERE["poke"]


def test_gfortran_prints_the_same_backtrace():
    alone = run(BIN / "crash_fortran", status=-11).stderr
    trace = record(BIN / "crash_fortran", status=-11)
    assert trace.stderr.count("\n#") == alone.count("\n#") > 0
    (finding,) = explain()
    assert ("null pointer" in finding["message"], place(finding)) == (True, HERE["fortran"])


def test_pythons_faulthandler_prints_the_same():
    command = (sys.executable, "-X", "faulthandler", "-c", "import ctypes; ctypes.string_at(16)")
    alone = run(*command, status=-11).stderr
    trace = record(*command, status=-11)
    named = f"hetrace: {sys.executable} was killed by SIGSEGV: Segmentation fault\n"
    assert trace.stderr.split("(most recent")[1] == alone.split("(most recent")[1] + named
    assert "at address 0x10" in explain()[0]["message"]


def test_a_signal_from_outside_names_its_sender():
    script = "echo $$; read line"
    with start(HETRACE, "record", "-o", "trace", "--", "sh", "-c", script) as job:
        killer = start("sh", "-c", f"kill -ABRT {int(job.stdout.readline())}")
        killer.communicate()
        assert job.wait() == -6
    assert f"was sent SIGABRT by process {killer.pid}" in explain()[0]["message"]


def test_a_killed_process_has_its_open_call():
    record(CRASHES, "killed", status=-9)
    finding = explain()[0]
    assert (finding["rule"], finding["call"]) == ("crash", "clSetUserEventStatus")
    assert place(finding) == HERE["killed"]


def test_a_process_whose_death_no_one_saw_is_said_to_be_killed():
    run(CRASHES, "killed", env=preloaded(), status=-9)
    hetrace("repair", "trace")
    (finding,) = (finding for finding in explain(status=0) if finding["rule"] == "killed")
    assert (finding["call"], place(finding)) == ("clSetUserEventStatus", HERE["killed"])


def rank_that(rank, ending):
    return f"""process {100 + rank} {rank}
    10 hetrace:process executable="/app" mode=1
    {ending}
    """


def test_later_failures_are_grouped_behind_the_first():
    fault = "hetrace:signal number=11 code=1 address=8"
    endings = {
        0: "9000 hetrace:exit status=1",
        1: "5000 hetrace:signal number=6 code=-6 sender_pid=101",
        2: f"3000 {fault}",
        3: f"2000 {fault}",
        4: "6000 hetrace:signal number=6 code=-6 sender_pid=104",
        5: "7000 hetrace:signal number=8 code=1",
    }
    make_trace("".join(rank_that(rank, ending) for rank, ending in endings.items()))
    first, second = explain()
    assert first["message"].startswith("rank 3 failed first: it crashed with SIGSEGV")
    assert [detail["text"].split(" later, ")[1] for detail in first["details"]] == [
        "rank 2 crashed with SIGSEGV",
        "ranks 1,4 aborted with SIGABRT",
        "rank 0 exited with status 1",
    ]
    assert second["message"] == "rank 5 then crashed with SIGFPE (integer division by zero)"


def test_a_status_is_a_crash_even_if_it_cut_no_rank_short():
    make_trace(rank_that(0, "20 hetrace:exit status=1") + rank_that(1, "20 hetrace:process_end"))
    assert [finding["message"] for finding in explain()] == ["rank 0 exited with status 1"]


@pytest.mark.parametrize("offsets", ["[]", "[4294967295]", "[4000,8]", "[3]"])
def test_a_context_that_makes_no_sense_does_no_harm(offsets):
    registers = ",".join(["4096"] * 17)
    context = f"20 hetrace:context registers=[{registers}] offsets={offsets} words=[4096,4096]"
    make_trace(rank_that(0, f"{context}\n hetrace:signal number=200 code=99 page=99"))
    assert explain()[0]["message"] == "rank 0 crashed with signal 200"
