"""A damaged trace gives what is whole, and says what is not."""

import random
import shutil
import struct

import pytest

from harness import BIN, Trace, hetrace, record

CALLS = 6000


@pytest.fixture
def trace():
    return record(BIN / "lifecycle", "calls", CALLS)


def stream_of(trace):
    (stream,) = trace.host.glob("stream-*")
    return stream


def packet_size(data, offset=0):
    return struct.unpack_from("I", data, offset + 20)[0] // 8


def flip(data):
    at = packet_size(data) + 500
    return data[:at] + bytes([data[at] ^ 1]) + data[at + 1 :]


DAMAGE = {
    "cut inside a packet": lambda data: data[:-1000],
    "cut between packets": lambda data: data[: packet_size(data)],
    "one bit": flip,
    "first header": lambda data: bytes(40) + data[40:],
    "emptied": lambda data: b"",
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_what_is_whole_is_read_and_the_rest_is_counted(trace, damage):
    events, stream = trace.tally()["events"], stream_of(trace)
    stream.write_bytes(DAMAGE[damage](stream.read_bytes()))
    tally = trace.tally()
    assert not tally["complete"] and 0 < tally["lost_events"] == events - tally["events"]
    assert tally["events"] > 0 or damage == "emptied"
    assert stream.name in hetrace("tally", "trace").stderr
    hetrace("repair", "trace")
    assert trace.tally() == tally
    assert hetrace("repair", "trace").stdout == "Nothing needed repair.\n"


def test_a_tail_of_zeros_costs_nothing_and_repair_keeps_the_original(trace):
    stream = stream_of(trace)
    padded = stream.read_bytes() + bytes(5000)
    stream.write_bytes(padded)
    assert trace.calls() == {"clSetKernelArg": CALLS} and not trace.tally()["complete"]
    hetrace("repair", "trace")
    trace.assert_whole()
    assert [file.read_bytes() for file in trace.host.glob(".aside-*")] == [padded]


def test_an_unfinished_block_of_metadata_is_passed_over(trace):
    with open(trace.host / "metadata", "a") as metadata:
        metadata.write('\n/* mpi */\nevent {\n    name = "mpi:MPI_')
    assert "metadata is cut off" in hetrace("tally", "trace").stderr
    assert trace.calls() == {"clSetKernelArg": CALLS}
    hetrace("repair", "trace")
    trace.assert_whole()


def test_events_that_the_metadata_lacks_are_counted_as_lost(trace):
    events, metadata = trace.tally()["events"], trace.host / "metadata"
    metadata.write_text(metadata.read_text().split("\n/* opencl")[0])
    tally = trace.tally()
    assert (tally["rows"], tally["events"] + tally["lost_events"]) == ([], events)


def test_files_that_copying_adds_do_no_harm(trace, tmp_path):
    for folder in (trace.path, trace.host):
        (folder / ".DS_Store").write_bytes(b"\0\0\0\1Bud1")
        (folder / "._metadata").write_bytes(b"\0\5\26\7")
    (trace.host / "notes.txt").write_text("mine")
    (tmp_path / "link").symlink_to("trace")
    for name in ("trace/", "link", "link/", trace.host, f"{trace.host}//"):
        assert Trace(name).assert_whole().calls() == {"clSetKernelArg": CALLS}
    (tmp_path / "link").unlink()
    assert "notes.txt" in hetrace("repair", "trace").stdout


def test_a_copy_without_the_dot_files_reads_whole(trace):
    shutil.copytree("trace", "copy", ignore=shutil.ignore_patterns(".*"))
    assert Trace("copy").assert_whole().calls() == {"clSetKernelArg": CALLS}


@pytest.mark.unreadable
def test_a_newer_format_is_refused_by_name(trace):
    metadata = trace.host / "metadata"
    metadata.write_text(metadata.read_text().replace("hetrace_format = 2", "hetrace_format = 3"))
    for command in ("tally", "print", "repair"):
        assert "trace format 3" in hetrace(command, "trace", status=2).stderr


@pytest.mark.unreadable
def test_random_damage_never_crashes_a_reader():
    trace = record(BIN / "opencl_work", "kernels", 3)
    rng = random.Random(1)
    files = {path: path.read_bytes() for path in trace.host.iterdir()}
    for _ in range(150):
        path = rng.choice(sorted(files))
        data = bytearray(files[path])
        for _ in range(rng.randrange(1, 4)):
            at = rng.randrange(len(data) if rng.random() < 0.5 else min(len(data), 3000))
            data[at : at + rng.randrange(3)] = rng.choice([b"", b"9", b"{", b"\xff", b"0", b"[1]"])
        path.write_bytes(data)
        for command in ("tally", "print"):
            assert hetrace(command, "trace", status=None).returncode in (0, 2)
        path.write_bytes(files[path])
