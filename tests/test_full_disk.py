"""The disk fills up in mid-run: the program finishes, and kept plus lost equals made."""

import re
import shutil
from contextlib import suppress
from pathlib import Path

import pytest

from counting import assert_babeltrace2_counts_the_same, calls_kept, calls_made, counted
from harness import HETRACE, LIBRARY, Trace, hetrace, run, start, wait_until

# More than a ring holds.
MANY = 40000


class Disks:
    """Two small file systems, `out` and `spool`, that only the commands started here see."""

    def __init__(self):
        script = """mkdir out spool; mount -t tmpfs -o size=48m none out
            mount -t tmpfs -o size=16m none spool; echo up; exec cat"""
        self.holder = start("unshare", "--mount", "sh", "-ec", script)
        assert self.holder.stdout.readline() == "up\n"
        self.root = Path(f"/proc/{self.holder.pid}/root{Path.cwd()}")
        self.inside = ["nsenter", "--mount", "--target", self.holder.pid, "env", "-C", Path.cwd()]

    def record(self, how, program):
        settings = ["HETRACE_OUTPUT=out/trace", f"HETRACE_SPOOL={Path.cwd()}/spool"]
        way = [f"LD_PRELOAD={LIBRARY}"] if how is None else [HETRACE, "record", *how, "--"]
        return start(*self.inside, *settings, *way, *program)

    def fill(self, disk):
        with open(self.root / disk / "filler", "wb", buffering=0) as filler, suppress(OSError):
            while filler.write(bytes(1 << 20)):
                pass

    def free(self, disk):
        (self.root / disk / "filler").unlink()

    def fetch(self):
        shutil.copytree(self.root / "out/trace", "trace", symlinks=True)
        return Trace()


@pytest.fixture
def disks(workplace):
    made = Disks()
    yield made
    made.holder.communicate("")
    for folder in ("trace", "roomy", "plain.ctf"):
        shutil.rmtree(folder, ignore_errors=True)


def go_on(job, last=False):
    print(file=job.stdin, flush=True)
    assert job.stdout.readline() == ("done\n" if last else "paused\n")


def finish(job):
    """Returns what hetrace said."""
    go_on(job, last=True)
    messages = job.communicate()[1]
    assert job.returncode == 0
    return messages


def account(trace, messages, cause="No space left on device"):
    """Returns how many events were lost, and by how many kept and lost pass the program's own."""
    tally, (kept, lone_exits) = trace.tally(), calls_kept(trace.path)
    lost = tally["lost_events"]
    assert tally["complete"] == (lost == 0)
    said = re.findall(f"cannot write .*: {cause}; ([0-9,]+) events lost", messages)
    assert [int(count.replace(",", "")) for count in said] == [lost] * bool(lost), messages
    calls = sum(made.ended for made in calls_made())
    return lost, sum(has.entries + has.exits for has in kept) + lone_exits + lost - 2 * calls


def assert_any_reader_takes_it(trace):
    before = trace.tally()
    hetrace("repair", trace.path)
    assert [trace.tally()[key] for key in ("events", "lost_events")] == [
        before[key] for key in ("events", "lost_events")
    ]
    hetrace("export", trace.path, "-o", "plain.ctf")
    assert_babeltrace2_counts_the_same("plain.ctf")


HOW = {"launcher": [], "compress": ["--compress"], "no launcher": None}


@pytest.mark.parametrize(
    ("how", "full", "workers", "every", "comes_back"),
    [
        ("launcher", "out", 1, 0, False),
        ("launcher", "out", 3, 5000, True),
        ("launcher", "spool", 3, 5000, False),
        ("launcher", "out spool", 3, 0, False),
        ("launcher", "out spool", 2, 5000, True),
        ("compress", "out", 2, 5000, False),
        ("compress", "out spool", 2, 0, True),
        ("no launcher", "out", 3, 5000, False),
        ("no launcher", "out", 2, 0, True),
    ],
)
def test_kept_plus_lost_is_what_a_roomy_disk_keeps(disks, how, full, workers, every, comes_back):
    def program():
        return counted(workers, [2, MANY, 1000], every=every, size=100000)

    hetrace("record", "-o", "roomy", "--", *program())
    job = disks.record(HOW[how], program())
    assert job.stdout.readline() == "paused\n"
    for disk in full.split():
        disks.fill(disk)
    go_on(job)
    for disk in full.split() * comes_back:
        disks.free(disk)

    # A writer that has been refused waits 20 ms before it asks again.
    run("sleep", 0.05)
    messages, trace = finish(job), disks.fetch()
    lost, _ = account(trace, messages)
    assert trace.tally()["events"] + lost == Trace("roomy").tally()["events"]
    assert (lost > 0) == ("out" in full) and not list(disks.root.glob("spool/hetrace-*"))
    if comes_back:
        assert [has.next for has in calls_kept("trace")[0][:workers]] == [MANY + 1002] * workers
    assert_any_reader_takes_it(trace)


@pytest.mark.parametrize("how", ["launcher", "no launcher"])
@pytest.mark.parametrize("calls_before", [0, 2])
def test_threads_that_start_on_a_full_disk_have_their_calls_counted(disks, how, calls_before):
    job = disks.record(HOW[how], counted(4, [calls_before, 3000], life=100))
    assert job.stdout.readline() == "paused\n"
    disks.fill("out")
    disks.fill("spool")
    messages, trace = finish(job), disks.fetch()
    lost, own = account(trace, messages)

    # hetrace's own events, a few a stream, may be among the lost.
    assert lost > 0 and 0 <= own <= 4 * 5
    assert_any_reader_takes_it(trace)


def test_an_output_that_turns_read_only_has_its_loss_counted(disks):
    job = disks.record([], counted(2, [2, MANY]))
    assert job.stdout.readline() == "paused\n"
    remount = [*disks.inside, "mount", "-o"]
    wait_until(lambda: run(*remount, "remount,ro", "out", status=None).returncode == 0)
    messages = finish(job)
    run(*remount, "remount,rw", "out")
    run(*disks.inside, HETRACE, "repair", "out/trace")
    lost, own = account(disks.fetch(), messages, "Read-only file system")
    assert lost > 0 and 0 <= own <= 2 * 5 and not list(disks.root.glob("spool/*"))


def test_an_output_that_is_read_only_from_the_start_is_named(disks):
    run(*disks.inside, "mount", "-o", "remount,ro", "out")
    for how, status, printed in [([], 125, ""), (None, 0, "done\n")]:
        job = disks.record(how, counted(1, [5]))
        stdout, stderr = job.communicate()
        assert (job.returncode, stdout) == (status, printed) and "Read-only file system" in stderr


def test_with_no_trace_kept_the_tally_counts_what_a_full_disk_lost(disks):
    hetrace("record", "-o", "roomy", "--", *counted(2, [2, MANY]))
    job = start(*disks.inside, "TMPDIR=out", HETRACE, "--", *counted(2, [2, MANY]))
    assert job.stdout.readline() == "paused\n"
    disks.fill("out")
    said = finish(job).replace(",", "")
    (kept,), (lost,) = (
        re.findall(r"threads? (\d+) events", said),
        re.findall(r"; (\d+) events", said),
    )
    assert int(kept) + int(lost) == Trace("roomy").tally()["events"] and int(lost) > 0
    assert [path.name for path in disks.root.glob("out/*")] == ["filler"]
