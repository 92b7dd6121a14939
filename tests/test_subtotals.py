"""With no -o, a long run is tallied as it goes, and its trace does not grow."""

import os
import re
import signal
import sys
from collections import namedtuple
from pathlib import Path

import pytest

from harness import HETRACE, MPIRUN, run, start, wait_until

MIB = 1 << 20
NAME_SIZE = 16000

# Each line of input is how many MiB to write, from three threads at once, inside one long range.
WRITER = f"""
import ctypes, os, sys, threading
own = ctypes.CDLL(None)
def write(count, name):
    for _ in range(count):
        own.hetrace_range_push(name)
        own.hetrace_mark(b"x" * {NAME_SIZE})
        own.hetrace_range_pop()
own.hetrace_range_push(b"outer")
for line in sys.argv[1:] or sys.stdin:
    count = int(line) * {MIB // NAME_SIZE} // 3
    threads = [threading.Thread(target=write, args=(count, b"beside")) for _ in range(2)]
    [thread.start() for thread in threads]
    write(count, b"inner")
    [thread.join() for thread in threads]
    print("written", flush=True)
own.hetrace_range_pop()
"""


def ranges_in(*amounts):
    return sum(amount * (MIB // NAME_SIZE) // 3 for amount in amounts)


def row(stderr, name):
    scales = {"ns": 1, "us": 1e3, "ms": 1e6, "s": 1e9}
    words = re.search(rf"(?m)^{name} +(.*)", stderr)[1].replace(",", "").split()
    time, self = (float(words[at]) * scales[words[at + 1]] for at in (0, 2))
    return namedtuple("Row", "time self calls")(time, self, int(words[5]))


def check_counts(stderr, processes, ranges):
    counts = [row(stderr, name).calls for name in ("outer", "inner", "beside")]
    assert counts == [processes, ranges, 2 * ranges]


def segments():
    return len(list(Path().glob("hetrace-*/*/stream-*")))


@pytest.fixture
def job():
    with start(HETRACE, "--", sys.executable, "-c", WRITER, env={"TMPDIR": Path.cwd()}) as launcher:
        yield launcher
        launcher.kill()


def write(job, amount):
    print(amount, file=job.stdin, flush=True)
    assert job.stdout.readline() == "written\n"


def finish(job, *amounts):
    stderr = job.communicate(timeout=300)[1]
    assert job.returncode == 0
    check_counts(stderr, 1, ranges_in(*amounts))
    assert not list(Path().glob("hetrace-*"))
    return stderr


def helper_of(job):
    def find():
        return run("pgrep", "-P", job.pid, "subtotaller", status=None).stdout

    wait_until(find)
    return int(find())


def test_segments_go_while_the_program_runs_and_a_call_may_span_them(job):
    for _ in range(3):
        write(job, 100)
        wait_until(lambda: segments() < 80)
    stderr = finish(job, 100, 100, 100)
    outer, inner = row(stderr, "outer"), row(stderr, "inner")
    assert outer.time == pytest.approx(outer.self + inner.time, rel=0.03)
    assert "unfinished" not in stderr.lower()
    assert not re.search("hetrace: (?!the program was held back)", stderr)


@pytest.mark.parametrize("fate", [signal.SIGSTOP, signal.SIGKILL])
def test_the_program_finishes_whatever_becomes_of_the_helper(job, fate):
    write(job, 100)
    wait_until(lambda: list(Path().glob("hetrace-*/*/.subtotal-*")))
    os.kill(helper_of(job), fate)
    write(job, 300)
    warnings = re.findall("hetrace: .*", finish(job, 100, 300))
    assert [line.split(",")[0] for line in warnings] == ["hetrace: the program was held back"]


def test_ranks_share_one_helper_which_any_of_them_may_take_away():
    amount = "$((60 + 120 * OMPI_COMM_WORLD_RANK))"
    rank = ["sh", "-c", f'exec "$0" -c "$1" {amount}', sys.executable, WRITER]
    stderr = run(*MPIRUN["openmpi"], "-n", 2, HETRACE, "--", *rank).stderr
    check_counts(stderr, 2, ranges_in(60, 180))
    assert "lacks" not in stderr
