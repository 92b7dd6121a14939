"""Real programs that hang, under --hang-timeout and `explain`."""

import json

import pytest

from harness import (
    BIN,
    HETRACE,
    LIMIT,
    LLVM_OPENMP,
    MPIRUN,
    ROOT,
    Trace,
    hetrace,
    kill_job,
    record,
    run,
    start,
    wait_until,
)

TIMEOUT = ("--hang-timeout", "0.5")
RECORD = (HETRACE, "record", "-o", "trace")
LLVM_19 = {"LD_LIBRARY_PATH": LLVM_OPENMP}


def job(mpi, ranks, scenario, *recorder):
    return [*MPIRUN[mpi], "-n", ranks, *recorder, BIN / f"hangs_{mpi}", scenario]


def line(source, comment):
    lines = (ROOT / "tests/hangs" / source).read_text().splitlines()
    (number,) = (n for n, text in enumerate(lines, 1) if text.endswith(f"/* {comment} */"))
    return number


def explain(status=None):
    return json.loads(hetrace("explain", "trace", "--format", "json", status=status).stdout)


def hang(*command, status=1, saying="", **options):
    """Runs to the timeout. Returns the one finding, which the run and the trace both give."""
    said = run(*command, status=124, **options).stderr
    explanation = explain(status)
    (finding,) = (each for each in explanation["findings"] if each["rule"] != "killed")
    assert explanation["timed_out"]
    assert said.count("--hang-timeout ends the job") == said.count(finding["message"]) == 1
    assert saying in said
    assert Trace().tally()["lost_events"] == 0
    return finding


def lines_of(finding):
    return {detail["line"] for detail in finding["details"]}


@pytest.mark.parametrize("mpi", MPIRUN)
def test_a_cycle_ends_a_job_that_hetrace_started(mpi):
    finding = hang(*RECORD, *TIMEOUT, "--", *job(mpi, 3, "cycle"))
    assert (finding["rule"], finding["ranks"]) == ("deadlock", [0, 1, 2])
    assert (finding["call"], finding["line"]) == ("MPI_Recv", line("mpi.c", "cycle"))
    assert "rank 0 -> rank 1 -> rank 0" in finding["message"]
    assert Trace().tally()["complete"]


@pytest.mark.parametrize("mpi", MPIRUN)
def test_an_absent_rank_ends_a_job_that_mpirun_started(mpi):
    now = f"busy.h:{line('busy.h', 'asleep')} (sleep_for_ever)"
    finding = hang(*LIMIT, *job(mpi, 3, "absent", *RECORD, *TIMEOUT, "--"), saying=now)
    assert (finding["rule"], finding["rank"]) == ("missing-participant", 1)
    assert lines_of(finding) == {line("mpi.c", "last seen"), line("mpi.c", "absent")}
    wait_until(lambda: Trace().tally()["complete"])


def test_loops_that_poll_are_waiting():
    finding = hang(*RECORD, *TIMEOUT, "--", *job("mpich", 2, "polls"))
    assert (finding["rule"], finding["call"]) == ("deadlock", "MPI_Test")
    assert lines_of(finding) >= {line("mpi.c", "spins"), line("mpi.c", "naps")}
    run("rm", "-r", "trace")


def test_a_hang_is_explained_after_the_ring_has_wrapped():
    finding = hang(*RECORD, *TIMEOUT, "--ring", "64K", "--", *job("openmpi", 2, "long_run"))
    assert (finding["rule"], finding["ranks"]) == ("deadlock", [0, 1])
    assert line("mpi.c", "old request") in lines_of(finding)
    assert "a communicator from MPI_Comm_split" in finding["details"][0]["text"]
    assert Trace().calls()["MPI_Send"] < 6000
    assert len(Trace().events("communicator")) < 120


def test_a_job_that_gets_on_is_left_alone():
    done = run(*RECORD, "--hang-timeout", "0.7", "--", *job("openmpi", 2, "slow"))
    assert (done.stdout, done.stderr) == ("." * 10, "")
    assert explain(0)["findings"] == []


def test_a_rank_that_cannot_be_seen_is_not_taken_for_hung():
    traced = job("mpich", 1, "absent", *RECORD, *TIMEOUT, "--")
    with start(*LIMIT, *traced, ":", "-n", 1, BIN / "hangs_mpich", "absent") as mpirun:
        assert "is left running: --hang-timeout cannot see rank 1" in mpirun.stderr.readline()
        assert mpirun.poll() is None
        mpirun.terminate()
    wait_until(lambda: Trace().tally()["complete"])


def test_a_live_job_is_explained_and_so_is_its_trace_once_it_is_killed():
    command = (*RECORD, "--", BIN / "hangs_gomp", "crossed")
    with start(*command, start_new_session=True) as launcher:
        try:
            wait_until(lambda: "[deadlock]" in hetrace("explain", "trace", status=None).stdout)
            assert explain(1)["live"]
        finally:
            kill_job(launcher)
    assert not explain(1)["live"]
    assert [finding["rule"] for finding in explain(1)["findings"]] == ["deadlock"]

    # Beside a host that did finish, this one stands out.
    killed = Trace().host.name
    record("true", output="other").host.rename("trace/alder")
    assert f"host {killed} neither finished nor answered" in explain(1)["findings"][-1]["message"]
    run("rm", "-r", "trace/alder")
    hetrace("repair", "trace")


@pytest.mark.parametrize(
    ("scenario", "call", "places", "words"),
    [
        ("endless", "clFinish", ["endless", "launch"], "not seen to finish: kernel spin"),
        ("polled", "clGetEventInfo", ["polled", "launch"], "not seen to finish: kernel spin"),
        ("never_set", "clWaitForEvents", ["gate", "launch"], "an event that was never set"),
    ],
)
def test_what_holds_up_a_queue_is_named(scenario, call, places, words):
    finding = hang(*RECORD, *TIMEOUT, "--", BIN / "hangs_opencl", scenario, status=0)
    assert (finding["rule"], finding["call"]) == ("unfinished-call", call)
    assert lines_of(finding) >= {line("opencl.c", place) for place in places}
    assert any(words in detail["text"] for detail in finding["details"])


@pytest.mark.parametrize("runtime", ["gomp", "ompt"])
class TestOpenMP:
    def command(self, runtime, scenario):
        return (*RECORD, *TIMEOUT, "--", BIN / f"hangs_{runtime}", scenario)

    def test_crossed_locks_show_where_each_was_taken(self, runtime):
        finding = hang(*self.command(runtime, "crossed"), env=LLVM_19)
        assert finding["rule"] == "deadlock"
        assert lines_of(finding) == {line("openmp.c", f"{n} lock") for n in ("first", "second")}

    def test_a_barrier_in_a_critical_section_is_a_deadlock(self, runtime):
        finding = hang(*self.command(runtime, "barrier_in_critical"), env=LLVM_19)
        assert finding["rule"] == "deadlock"

    def test_the_thread_that_misses_a_barrier_is_named(self, runtime):
        finding = hang(*self.command(runtime, "straggler"), env=LLVM_19)
        assert finding["rule"] == "missing-participant"
        assert f"thread {finding['details'][0]['tid']} never arrived" in finding["message"]

    def test_a_working_thread_and_resting_ones_are_no_hang(self, runtime):
        assert run(*self.command(runtime, "slow"), env=LLVM_19).stderr == ""
        assert explain(0)["findings"] == []
