"""Forks among threads with no bare clone, which ThreadSanitizer can follow too."""

from harness import BIN, record


def test_children_forked_while_threads_come_and_go_lose_no_call():
    trace = record(BIN / "lifecycle", "forks", "no clones").assert_whole()
    assert trace.calls() == {"clSetKernelArg": int(trace.stdout)}
    assert trace.tally()["processes"] == 31
