"""--compress, and export to plain CTF."""

import random
import shutil
from pathlib import Path

import pytest

from harness import BIN, HETRACE, Trace, hetrace, record, run, start, wait_until

PLAIN = bytes.fromhex("c11ffcc1")


def stored(path):
    return sum(file.stat().st_size for file in Path(path).glob("*/stream-*"))


def is_plain(file):
    with file.open("rb") as opened:
        return opened.read(4) == PLAIN


@pytest.mark.parametrize("options", [[], ["--ring", "16K"]])
def test_a_compressed_trace_reads_as_its_plain_copy_does(options):
    trace = record(BIN / "control", "long_run", 3000, options=["--compress", *options])
    assert hetrace("repair", "trace").stdout == "Nothing needed repair.\n"
    hetrace("export", "trace", "-o", "plain.ctf")
    assert trace.events() == Trace("plain.ctf").events() and trace.calls("device") == {"early": 3}
    assert trace.tally() == Trace("plain.ctf").tally() and trace.tally()["complete"]
    assert stored("trace") < stored("plain.ctf") / 2
    assert "File exists" in hetrace("export", "trace", "-o", "plain.ctf", status=2).stderr
    run("babeltrace2", "trace", status=1)
    shutil.rmtree("trace")


def test_damage_costs_only_its_own_packet():
    trace = record(BIN / "control", "obey", input="20000\n", options=["--compress"])
    (file,) = trace.host.glob("stream-*")
    whole, chance = file.read_bytes(), random.Random(1)
    for _ in range(40):
        at = chance.randrange(len(whole))
        file.write_bytes(whole[:at] + bytes([whole[at] ^ 0x55]) + whole[at + 1 :])
        tally = trace.tally()
        assert 16000 < tally["rows"][0]["calls"] <= 20000
        assert tally["complete"] == (tally["lost_events"] == 0)
    hetrace("export", "trace", "-o", "plain.ctf")
    shutil.rmtree("trace")


def test_old_segments_are_compressed_while_the_program_runs():
    program = start(HETRACE, "record", "-o", "trace", "--compress", "--", BIN / "control", "obey")
    print(3200000, file=program.stdin, flush=True)
    assert program.stdout.readline() == "done\n"

    # At its own priority it might not run at all beside other tests.
    drainer = ("pgrep", "-P", program.pid, "-x", "ring-drainer")
    wait_until(lambda: run(*drainer, status=None).stdout)
    run("chrt", "--other", "--pid", 0, run(*drainer).stdout.strip())
    wait_until(lambda: not is_plain(Trace().host / "stream-1-0"))
    program.communicate()
    assert Trace().assert_whole().calls() == {"clSetKernelArg": 3200000}
    shutil.rmtree("trace")


def test_a_copy_of_a_live_trace_says_that_it_is_incomplete():
    program = start(HETRACE, "record", "-o", "trace", "--", BIN / "control", "obey")
    print(5, file=program.stdin, flush=True)
    assert program.stdout.readline() == "done\n"
    hetrace("export", "trace", "-o", "plain.ctf")
    program.communicate("7\n")
    copy = Trace("plain.ctf")
    assert copy.calls() == {"clSetKernelArg": 5} and not copy.tally()["complete"]
    assert "copy of a trace that was unfinished" in hetrace("tally", "plain.ctf").stderr
