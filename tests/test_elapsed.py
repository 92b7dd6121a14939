"""The run's elapsed time and exit, in the tally and in the gate of `diff`."""

import json
import signal
import time

import pytest

from harness import Trace, hetrace, record
from made import make_trace

MS = 10**6


def gate(*options, status):
    options = ("--fail-above", 50, "--format", "json", *options)
    return json.loads(hetrace("diff", "old", "new", *options, status=status).stdout)


@pytest.mark.parametrize(
    ("script", "ending", "words"),
    [
        ("true", {"status": 0, "signal": None}, "exit status 0"),
        ("exit 3", {"status": 3, "signal": None}, "exit status 3"),
        ("kill -KILL $$", {"status": None, "signal": signal.SIGKILL}, "killed by SIGKILL"),
    ],
)
def test_the_tally_has_the_programs_time_and_end(script, ending, words):
    before = time.monotonic_ns()
    trace = record("sh", "-c", f"sleep 0.1; {script}", status=None)
    whole = time.monotonic_ns() - before
    assert 100 * MS <= trace.tally()["elapsed_ns"] <= whole
    assert trace.tally()["exit"] == ending
    assert hetrace("tally", "trace").stdout.splitlines()[0].endswith(f" elapsed, {words}")


def test_a_trace_with_no_launcher_has_the_span_of_its_longest_host():
    hosts = [("a", 1000, 5), ("b", 90_000, 8)]
    make_trace(
        "\n".join(
            f"host {name}\nprocess {start}\n{start * MS} > opencl:clFinish\n{(start + ms) * MS} <"
            for name, start, ms in hosts
        )
    )
    assert (Trace().tally()["elapsed_ns"], Trace().tally()["exit"]) == (8 * MS, None)


def make_steps(output, work_ms):
    """The program's own work lies between calls that never change."""
    steps = (f"{step * work_ms * MS} = mpi:MPI_Barrier" for step in range(11))
    make_trace("use mpich\n" + "\n".join(steps), output)


def test_the_gate_fails_when_only_the_time_between_calls_has_grown():
    make_steps("old", 20)
    make_steps("new", 200)
    document = gate(status=1)
    assert [document[run]["elapsed_ns"] // MS for run in ("before", "after")] == [200, 2000]
    assert (document["elapsed_over_limit"], document["over_limit"]) == (True, 0)
    done = hetrace("diff", "old", "new", "--fail-above", 50, "--api", "all", status=1)
    assert "elapsed time went from 200.00 ms to 2.00 s" in done.stderr
    assert not gate("--api", "mpi", status=0)["elapsed_over_limit"]
    hetrace("diff", "new", "old", "--fail-above", 50)
    hetrace("diff", "new", "new", "--fail-above", 0)


def make_sampled(output, running, waiting):
    """One second at 100 Hz, with that many samples of a busy function and of an idle thread."""
    make_trace(
        f"""sampler 99
        0 hetrace:function function=1 name=busy file="/app"
        hetrace:function function=2 name=idle file="/app"
        hetrace:stack stack=1 function=1
        hetrace:stack stack=2 function=2
        hetrace:sampled_thread thread=1 pid=100 tid=100 rank=-1 period_ns={10 * MS}
        hetrace:sample thread=1 stack=1 count={running}
        {1000 * MS} hetrace:sample thread=1 stack=2 count={waiting} waiting=1""",
        output,
    )


@pytest.mark.parametrize(
    ("before", "after", "over"),
    [((50, 10), (50, 900), []), ((2, 10), (9, 10), []), ((20, 10), (90, 10), ["busy"])],
)
def test_idle_threads_and_stray_samples_do_not_trip_the_gate(before, after, over):
    make_sampled("old", *before)
    make_sampled("new", *after)
    assert [row["name"] for row in gate(status=len(over))["rows"] if row["over_limit"]] == over


def test_a_run_that_failed_early_passes_no_gate():
    record("sleep", "0.05", output="before")
    record("false", output="after", status=1)
    said = hetrace("diff", "before", "after", "--fail-above", "1000000", status=1).stderr
    assert "the later run failed" in said
    hetrace("diff", "before", "after")
