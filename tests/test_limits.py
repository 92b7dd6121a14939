"""Input is taken up to each limit of docs/testing.md, and past it is refused by name."""

import os
from pathlib import Path

import pytest

from harness import hetrace
from made import make_trace

pytestmark = pytest.mark.unreadable

TYPES = {
    "8 deep": (8, lambda n: "struct { " * n + "u8 a; " + "} a; " * (n - 1) + "}"),
    "1,024 fields": (1024, lambda n: "struct { " + "".join(f"u8 a{i}; " for i in range(n)) + "}"),
    "1 MiB": (1 << 20, lambda n: f"struct {{ u8 a[{n}]; }}"),
    "4,096 bytes": (4096, lambda n: f"struct {{ u8 {'a' * n}; }}"),
}


@pytest.fixture
def trace():
    return make_trace("= opencl:clFlush")


def complaint(trace, declarations):
    """What came before the declarations is read, whatever they are."""
    metadata = trace.host / "metadata"
    whole = metadata.read_text()
    metadata.write_text(whole + declarations)
    done = hetrace("tally", "trace")
    metadata.write_text(whole)
    assert "clFlush" in done.stdout
    return done.stderr


@pytest.mark.parametrize("limit", TYPES)
def test_a_type_past_a_limit(trace, limit):
    most, declare = TYPES[limit]
    assert complaint(trace, f"typealias {declare(most)} := a;") == ""
    for size in (most + 1, most * 100):
        assert f"over the limit of {limit}" in complaint(trace, f"typealias {declare(size)} := a;")


def test_nesting_through_aliases_counts_too(trace):
    chain = [f"typealias struct {{ t{n} a; }} := t{n + 1};" for n in range(9)]
    assert complaint(trace, "typealias u8 := t0;" + "".join(chain[:8])) == ""
    assert "limit of 8 deep" in complaint(trace, "typealias u8 := t0;" + "".join(chain))


def test_metadata_past_its_limit_is_not_read(trace):
    os.truncate(trace.host / "metadata", (256 << 20) + 1)
    assert "over the limit of 256 MiB" in hetrace("tally", "trace", status=2).stderr


def test_a_packet_past_its_limit_is_damage(trace):
    stream = trace.host / "stream-1-0"
    packet = stream.read_bytes()
    stream.write_bytes(
        packet[:16] + ((64 << 23) + 8).to_bytes(4, "little") * 2 + packet[24:] + packet
    )
    done = hetrace("tally", "trace")
    assert "damaged at byte 0" in done.stderr and "clFlush" in done.stdout


def test_suppressions_past_their_limit(trace):
    Path("known").write_text("#" * (4 << 20))
    hetrace("validate", "trace", "--suppressions", "known")
    Path("known").write_text("#" * (4 << 20) + "\n")
    done = hetrace("validate", "trace", "--suppressions", "known", status=2)
    assert "known is over the limit of 4 MiB" in done.stderr


def test_a_list_past_its_limit():
    hetrace("--only", "a" * 4095, "--", "true")
    done = hetrace("--only", "a" * 4096, "--", "true", status=125)
    assert "HETRACE_ONLY is longer than 4095 bytes" in done.stderr
