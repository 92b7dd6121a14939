"""
SIGKILL at seeded random moments: every committed event reads, and `repair` mends the trace.

TEST_KILLS=1000 runs that many.
"""

import os
import random
import re
import shutil
import time
from pathlib import Path

import pytest

from counting import assert_babeltrace2_counts_the_same, calls_kept, calls_made, counted
from harness import BIN, HETRACE, LIBRARY, Trace, hetrace, run

ALONE = ["unshare", "--pid", "--fork", "--kill-child", "--mount-proc"]
ROUNDS = int(os.environ.get("TEST_KILLS", "32"))
KILLED = 137
KIB = 1024


class Round:
    """A program, a way of recording it, and a victim."""

    def __init__(self, seed):
        chance = self.chance = random.Random(seed)
        self.victim = ["program", "launcher", "all", "no launcher"][seed % 4]
        self.launched = self.victim != "no launcher"
        self.ring = chance.choice([0, 0, 0, 16 * KIB, 256 * KIB])
        self.compress = self.launched and chance.random() < 0.35
        self.life = chance.choice([0, 0, 0, 7, 500])

        # Under --ring, the threads that share a stream would drop each other's calls.
        self.workers = 1 if self.ring and self.life else chance.choice([1, 1, 2, 3, 8])
        self.every, self.size = chance.choice([(0, 0), (0, 0), (300, 20 * KIB), (2000, 100 * KIB)])
        self.calls = chance.choice([50, 3000, 60000]) // (20 if self.life == 7 else 1) + 1
        self.calls = -(-self.calls // self.workers)

        # Segments have 64 MiB, and the launcher compresses one when the next but one begins.
        self.segments = seed % 25 == 14
        if self.segments:
            self.workers, self.life, self.every, self.size = 1, 0, 1, 32 * KIB - 200
            self.ring, self.calls = 0, 4200 if self.compress else 2150

    def moment(self):
        """So many calls, and then so many steps or microseconds."""
        chance, total = self.chance, self.workers * (self.calls + 1)
        phase = chance.choice(["start", "middle", "middle", "end"])
        calls = {"start": 0, "middle": chance.randrange(total), "end": total}[phase]
        if self.segments:
            phase, calls = "segment", self.calls // 2048 * 2048 + chance.randrange(-10, 50)
        unit = chance.choice(["steps", "microseconds"])
        most = (40 if unit == "steps" else 6000) // (4 if phase == "middle" else 1)
        return phase, [calls, unit, chance.randrange(most)]

    def command(self):
        program = counted(self.workers, [1, self.calls], self.life, self.every, self.size)
        settings = ["HETRACE_OUTPUT=trace", f"HETRACE_COMPRESS={int(self.compress)}"]
        settings += [f"HETRACE_RING={self.ring}"] * bool(self.ring)
        start = [HETRACE, "record", "--"] if self.launched else [f"LD_PRELOAD={LIBRARY}"]
        return ["env", *settings, *start, *program]

    def kill(self):
        """A run that ends before its moment has come is tried again with another."""
        while True:
            shutil.rmtree("trace", ignore_errors=True)
            phase, moment = self.moment()
            victim = self.victim if self.launched else "all"
            print(phase, moment)
            done = run(*ALONE, BIN / "killer", victim, *moment, *self.command(), status=None)
            assert done.returncode in (0, KILLED), done.stderr
            if done.returncode == KILLED:
                return phase


def check_calls(round_, trace):
    """A call that had returned is there whole; one that had only begun may be there in part."""
    kept, lone_exits = calls_kept(trace)
    for made, has in zip(calls_made(), kept):
        assert made.ended <= has.next <= made.begun
        assert has.entries == has.next - has.first
        assert made.ended <= has.first + has.exits <= has.next
        if not round_.ring:
            assert has.first == 0
        elif not round_.every:
            assert has.entries >= min(made.ended, round_.ring // 200)
    assert lone_exits <= round_.workers * bool(round_.ring)
    assert Trace(trace).tally()["lost_events"] == 0
    return kept


@pytest.fixture(autouse=True)
def no_second_check(workplace):
    """These traces are too big to compare event by event."""
    yield
    for folder in ("trace", "plain.ctf"):
        shutil.rmtree(folder, ignore_errors=True)


@pytest.mark.parametrize("seed", range(ROUNDS))
def test_after_sigkill_every_committed_event_reads(seed, record_property):
    round_ = Round(seed)
    print(vars(round_))
    record_property("phase", round_.kill())
    record_property("calls", sum(made.ended for made in calls_made()))

    if not list(Path().glob("trace/[!.]*")):
        assert not any(made.begun for made in calls_made())
        hetrace("record", "-o", "trace", "--force", "--", "true")
    elif round_.victim == "program":
        # The launcher finishes the trace, but for a block of metadata that was being written.
        said = hetrace("tally", "trace").stderr
        assert Trace().tally()["complete"] or "metadata is cut off" in said
    elif round_.victim == "launcher":
        assert {made.ended for made in calls_made()} <= {0, round_.calls + 1}

    before = check_calls(round_, "trace")
    hetrace("repair", "trace")
    assert check_calls(round_, "trace") == before or round_.ring
    assert Trace().tally()["complete"]
    assert hetrace("repair", "trace").stdout == "Nothing needed repair.\n"

    plain = "plain.ctf" if round_.compress else "trace"
    if round_.compress:
        hetrace("export", "trace", "-o", plain)
    assert_babeltrace2_counts_the_same(plain)
    left = {path.name for path in Trace().host.glob(".*") if ".aside-" not in path.name}
    assert left <= {".session", ".ends", ".processes", ".rings"}

    # A spool that no trace links to is for a later run to remove.
    for spool in Path(os.environ["HETRACE_SPOOL"]).iterdir():
        assert not list(spool.glob("ring-*"))
        os.utime(spool, (time.time() - 100,) * 2)
        hetrace("--", "true")


@pytest.mark.parametrize("seed", range(ROUNDS // 16))
def test_with_no_trace_kept_the_tally_of_a_killed_program_is_exact(seed):
    """By then the launcher has begun to tally segments and delete them."""
    chance = random.Random(seed)
    program = counted(chance.choice([1, 3]), [10**9], every=2, size=32 * KIB)
    moment = [chance.randrange(5000, 9000), chance.choice(["steps", "microseconds"]), seed]
    said = run(*ALONE, BIN / "killer", "program", *moment, HETRACE, "--", *program, status=KILLED)
    counts = re.findall(r"^cl\w+ .*?% +([\d,]+) ", said.stderr, re.MULTILINE)
    begun, ended = map(sum, zip(*calls_made()))
    assert ended <= sum(int(count.replace(",", "")) for count in counts) <= begun
    named = f"hetrace: {program[0]} was killed by SIGKILL: Killed"
    assert [line for line in said.stderr.splitlines() if "hetrace:" in line] == [named]
