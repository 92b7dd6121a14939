"""The process log and the switch log are read rightly, whatever they hold."""

import random
import signal

import pytest

from explaining import explain, explanation
from harness import BIN, HETRACE, hetrace, record, run
from logs import EXECUTED, LAUNCHED, REAPED, add_logs
from made import make_trace


@pytest.mark.parametrize("seed", range(8))
def test_the_switch_that_was_set_last_counts(seed):
    """One range in each of three processes, against a model that goes through every tick."""
    rng = random.Random(seed)
    times = sorted(rng.sample(range(1, 300), 40))
    switches = [(ticks, rng.randrange(3), rng.random() < 0.5) for ticks in times]
    spans = {number: (rng.randrange(100), rng.randrange(200, 300)) for number in (1, 2, 3)}
    text = "\n".join(
        f"process {100 + number}\n{start} > marker:range name=in{number}\n{end} <"
        for number, (start, end) in spans.items()
    )
    trace = add_logs(make_trace(text), switches=rng.sample(switches, len(switches)))

    def traced_time(number, start, end):
        settings = {ticks: on for ticks, process, on in switches if process in (0, number)}
        on = True
        return sum(on := settings.get(ticks, on) for ticks in range(start, end))

    assert trace.column("self_ns") == {f"in{n}": traced_time(n, *spans[n]) for n in spans}


def test_the_jobs_switches_are_not_kept_again_for_each_process():
    switches = [(n, n % 2 * n, False) for n in range(1, 40_000)]
    add_logs(make_trace("= opencl:clFlush"), switches=switches)
    limit = {"ASAN_OPTIONS": "hard_rss_limit_mb=500"}
    assert "clFlush" in run(BIN / "hetrace_checked", "tally", "trace", env=limit).stdout


@pytest.mark.unreadable
@pytest.mark.parametrize("command", ["tally", "explain", "export -o copy.ctf"])
def test_a_log_with_no_end_counts_as_missing(command):
    log = record("true").host / ".processes"
    log.unlink()
    log.symlink_to("/dev/zero")
    run("prlimit", "--cpu=20", "--fsize=1000000", HETRACE, *command.split(), "trace")


def test_a_pid_is_told_from_an_earlier_holder_whose_end_was_not_logged():
    processes = [
        (1, LAUNCHED, 10, 9, -1, "make"),
        (2, EXECUTED, 11, 10, -1, "unseen"),
        (3, EXECUTED, 12, 10, -1, "sh"),
        (4, EXECUTED, 11, 12, -1, "probe"),
        (5, REAPED, 11, 12, 2 << 8),
        (6, REAPED, 12, 10, 0),
        (7, REAPED, 10, 9, 2 << 8),
    ]
    add_logs(make_trace("process 10\n2 = opencl:clFlush"), processes)
    assert [finding["message"] for finding in explain()] == [
        "process 10 (make) exited with status 2"
    ]


def test_a_copy_still_says_that_the_timeout_ended_the_job():
    processes = [(1, LAUNCHED, 10, 9, -1, "app"), (9, REAPED, 10, 9, signal.SIGKILL)]
    trace = add_logs(make_trace("process 10\n2 > opencl:clFinish"), processes)
    (trace.host / ".timed-out").write_text("8")
    hetrace("export", "trace", "-o", "copy.ctf")
    copy = explanation("copy.ctf", status=None)
    assert copy == explanation(status=None) and copy["timed_out"]
