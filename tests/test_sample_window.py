"""Samples and telemetry follow start() and stop() in the program, and `ctl`, as calls do."""

import pytest

from harness import HETRACE, ROOT, Trace, hetrace, record, start
from sampling import PYTHONS, folded, sample, weight

STOPPED = ["--no-tracing-from-start"]
WORK = """if 1:
    import os, time, hetrace
    def work(seconds):
        end = time.thread_time() + seconds
        while time.thread_time() < end: [0] * 999
        time.sleep(seconds)
    def wanted(seconds=0.1): work(seconds)
    def unwanted(seconds=0.1): work(seconds)
    """


@pytest.fixture(autouse=True)
def package(monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(ROOT / "python"))


def script(text):
    return [PYTHONS["3.12"], "-SB", "-c", WORK + text]


def assert_only_wanted():
    for state in ("running", "waiting"):
        stacks = folded("--state", state)
        assert weight(stacks, "wanted (<string>)") > 15
        assert not weight(stacks, "unwanted (<string>)")


@pytest.mark.parametrize("inside", [[], ["unshare", "--pid", "--fork"]], ids=["plain", "namespace"])
def test_only_what_lies_between_start_and_stop_is_sampled(inside):
    text = "unwanted(); hetrace.start(); wanted(); hetrace.stop(); unwanted()"
    sample(*inside, *script(text), options=STOPPED)
    assert_only_wanted()
    assert folded("--state", "running").total() < 75


def test_stop_pauses_a_run_that_began_recording():
    sample(*script("hetrace.stop(); unwanted(); hetrace.start(); wanted()"))
    assert_only_wanted()


def test_windows_shorter_than_a_period_get_their_share():
    text = """for _ in range(200):
        unwanted(0.001)
        with hetrace.tracing(): wanted(0.001)"""
    sample(*script(text), hz=400, options=STOPPED)
    assert_only_wanted()


def test_a_forked_child_keeps_the_state_and_then_has_its_own():
    text = """hetrace.start()
    if os.fork(): hetrace.stop(); unwanted(); os.wait()
    else: wanted()"""
    sample(*script(text), options=STOPPED)
    assert_only_wanted()


def test_ctl_overrides_what_the_program_chose():
    text = "hetrace.stop(); unwanted(); input('ready\\n'); wanted()"
    job = start(HETRACE, "record", "-o", "trace", "--sample", 500, "--", *script(text))
    assert job.stdout.readline() == "ready\n"
    hetrace("ctl", "start", "trace")
    job.communicate("\n")
    assert_only_wanted()


@pytest.mark.parametrize("options", [[], STOPPED])
def test_telemetry_is_kept_between_start_and_stop(options):
    text = """hetrace.start(); hetrace.mark("first"); hetrace.stop(); time.sleep(0.5)
    hetrace.start(); hetrace.mark("start"); time.sleep(0.6); hetrace.mark("stop"); hetrace.stop()
    time.sleep(0.5)"""
    record(*script(text), options=["--telemetry", *options])
    first, begin, end = (event["time_ns"] for event in Trace().events("mark", "entry"))
    times = [event["time_ns"] for event in Trace().events("counter")]
    assert any(begin < time < end for time in times)

    # A sample that was begun just before a stop is still written, however long that takes.
    assert sum(first < time < begin for time in times) <= 3 >= sum(time > end for time in times)
