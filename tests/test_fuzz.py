"""Every parser under AddressSanitizer and UBSan, on damage that is the same in each run."""

import random
import shutil
import sqlite3
import struct
import subprocess
from contextlib import closing
from pathlib import Path

import pytest

from harness import BIN, ROOT, hetrace, run
from made import make_trace
from seeds import SESSION, write_seeds

pytestmark = pytest.mark.unreadable

RUNS = {"stories": 300, "logs": 200, "roles": 200, "options": 1500, "suppressions": 200}
READINGS = ["tally", "print", "validate", "explain", "advise", "report -o out.html"]


@pytest.fixture(scope="module")
def seeds(tmp_path_factory):
    return write_seeds(tmp_path_factory.mktemp("seeds"))


def checked(command, *arguments):
    """A loop ends at the limit of processor time, which a busy machine does not bring on."""
    limited = ("prlimit", "--cpu=20", BIN / "hetrace_checked", *command.split(), *arguments)
    done = run(*limited, status=None, env={"ASAN_OPTIONS": "max_allocation_size_mb=100"})
    assert done.returncode in (0, 1, 2) and "Sanitizer" not in done.stderr, done.stderr[-3000:]
    assert "runtime error" not in done.stderr, done.stderr[-3000:]
    return done


def story(name):
    return make_trace((ROOT / f"tests/fuzz/stories/{name}.txt").read_text())


@pytest.mark.parametrize("kind", RUNS)
def test_damaged_input_brings_no_crash_hang_leak_or_undefined_behaviour(seeds, kind):
    command = [BIN / "fuzz_blind", "1", str(RUNS[kind]), *seeds[kind]]
    done = subprocess.run(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, timeout=600)
    said = done.stderr[-5000:].decode(errors="replace")
    assert done.returncode == 0, f"the case is {Path('input').resolve()}\n{said}"
    assert said.endswith(f"ran {RUNS[kind]} cases\n")


def test_the_seeds_read_whole(seeds):
    said = run(BIN / "fuzz_blind", 1, 0, *seeds["stories"], *seeds["logs"], *seeds["roles"]).stderr
    assert "$ hetrace validate" in said and "metadata" not in said and "damaged" not in said


def test_any_value_in_any_column_of_an_rpd_file_is_read_or_refused():
    odd = [
        0,
        1,
        2,
        -1,
        2**31,
        2**32,
        2**63 - 1,
        -(2**63),
        1e300,
        "",
        "a\0b",
        ":",
        b"\xff",
        "9" * 99,
    ]
    rng, statuses = random.Random(1), set()
    hetrace("export", story("opencl").path, "-o", "whole.rpd")
    for _ in range(40):
        shutil.copy("whole.rpd", "odd.rpd")
        with closing(sqlite3.connect("odd.rpd", isolation_level=None)) as database:
            database.execute("PRAGMA synchronous = OFF")
            listed = database.execute("SELECT name FROM sqlite_master WHERE type = 'table'")
            for table in rng.sample(sorted(name for (name,) in listed), 6):
                for _, column, *_ in database.execute(f"PRAGMA table_info({table})").fetchall():
                    change = f'UPDATE OR IGNORE {table} SET "{column}" = ? WHERE rowid % 3 = ?'
                    if column not in ("id", "api_ptr_id"):
                        database.execute(change, (rng.choice(odd), rng.randrange(8)))
        statuses.add(checked(rng.choice(READINGS), "odd.rpd").returncode)
    assert 0 in statuses


def test_runs_with_samples_can_be_compared():
    story("python")
    assert "Sampled while waiting" in checked("diff trace trace").stdout


def test_a_counter_may_have_a_nul_in_its_source():
    make_trace(f"hetrace:counter source=[97{',0' * 40}] name=n value=1")
    assert checked("export trace -o out.rpd").returncode == 0


def test_a_name_that_would_demangle_to_terabytes_is_shown_as_it_is():
    name = "_Z1f1AIS_S_E" + "".join(
        f"S_IS{n}_S{n}_E" for n in "0123456789ABCDEFGHIJKLMNOPQRSTUVWXY"
    )
    make_trace(f"opencl:kernel name={name} end_ns=2\nopencl:kernel name=_Z1fi end_ns=2")
    rows = checked("tally trace --format csv").stdout
    assert name in rows and "f(int)" in rows


def test_calls_that_never_return_cost_advise_no_more_than_others():
    make_trace("> opencl:clFlush\n" * 100_000)
    assert checked("advise trace").returncode == 0


def test_a_communicator_of_an_absurd_size_takes_little_memory():
    make_trace(f"= nccl:ncclCommInitRank nranks={2**31 - 1} -> comm=1\n> nccl:ncclCommInitRank")
    assert "ncclCommInitRank" in checked("explain trace").stdout


def in_a_ring(sequence=0, offset=0, ring_size=0):
    """Moves a stream's one packet to a ring, as session/ring.h lays it out."""
    host = make_trace("= opencl:clFlush").host
    packet = bytearray((host / "stream-1-0").read_bytes())
    (host / "stream-1-0").unlink()
    struct.pack_into("Q", packet, 24, sequence)
    ring, page = bytearray(4096), bytearray(SESSION[".session"])
    struct.pack_into("4sI", ring, 0, b"HTR1", 1)
    struct.pack_into("IIQQQ", ring, 192, len(packet), 2, 1, 0, offset)
    struct.pack_into("Q", page, 88, ring_size)
    (host / ".rings").mkdir()
    (host / ".rings/ring-1").write_bytes(ring + packet)
    (host / ".session").write_bytes(page)


@pytest.mark.parametrize(
    "damage", [{}, {"sequence": 2**64 - 1}, {"offset": 2**42}, {"ring_size": 4096}]
)
def test_a_ring_whose_header_lies_is_passed_over(damage):
    in_a_ring(**damage)
    assert ("clFlush" in checked("tally trace").stdout) == (not damage)
    checked("repair trace")
    assert all(file.stat().st_size < 1000 for file in Path("trace/host").glob("stream-*"))


def test_a_file_of_false_headers_is_given_up():
    stream = make_trace("= opencl:clFlush").host / "stream-1-0"
    packet = stream.read_bytes()
    header = packet[:16] + struct.pack("IIQ", 32 << 20, 32 << 20, 1) + packet[32:96]
    stream.write_bytes(packet + header * 100_000)
    done = checked("tally trace")
    assert "clFlush" in done.stdout and f"damaged at byte {len(packet)}" in done.stderr
