"""Setting a trace beside the ledger that tests/reliability/counted.c keeps of its own calls."""

import json
import re
import struct
from collections import namedtuple
from pathlib import Path

from harness import BIN, Trace, run

WORKERS = 8

Made = namedtuple("Made", "begun ended")
Kept = namedtuple("Kept", "first next entries exits")


def counted(workers, stages, life=0, every=0, size=0):
    """The program's command line. Its ledger starts afresh."""
    Path("ledger").write_bytes(bytes(4096))
    return [BIN / "counted", workers, life, every, size, *stages]


def calls_made():
    pairs = struct.iter_unpack("qq", Path("ledger").read_bytes()[: 16 * WORKERS])
    return [Made(*pair) for pair in pairs]


def calls_kept(trace):
    """What each worker has in the trace, and how many exits have no entry."""
    audit = json.loads(run(BIN / "audit", trace).stdout)
    return [Kept(*worker) for worker in audit["workers"]], audit["lone_exits"]


def assert_babeltrace2_counts_the_same(trace):
    """Quicker than comparing each event, and it still decodes them all."""
    done = run("babeltrace2", trace, "-c", "sink.utils.counter", "-p", "step=+0")
    counts = re.findall(r"(\d+) Event message", done.stdout)
    assert (sum(map(int, counts)), done.stderr) == (Trace(trace).tally()["events"], "")
