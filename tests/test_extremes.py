"""Numbers at the ends of their ranges, and values and names as people really write them."""

import json
import shutil
from pathlib import Path

import pytest

from harness import BIN, Trace, hetrace, preloaded, record, run
from made import make_trace

LIFECYCLE = BIN / "lifecycle"
HOUR = 3600 * 10**9


def test_a_thread_may_be_silent_for_any_time():
    # Either side of each width that an event's time may be cut to.
    silences = [(1 << bits) + step for bits in (15, 16, 31, 32, 47, 48) for step in (-3000, 3000)]
    silences += [3 * HOUR, 0, 1000 * HOUR]
    done = run(BIN / "silent", *silences, env={**preloaded(), "HETRACE_CLOCK": "monotonic"})
    times = [event["time_ns"] for event in Trace().events("clSetKernelArg")]
    assert len(times) == 2 * len(silences)
    for line, entry, exit_ in zip(done.stdout.splitlines(), times[::2], times[1::2]):
        before, after = map(int, line.split())
        assert before - 10**8 < entry <= exit_ < after + 10**8

    # Unlike the wall clock, which may be set meanwhile, these differences cannot be off at all.
    assert all(b - a >= gap for a, b, gap in zip(times[1::2], times[2::2], silences[1:]))


def test_calls_and_device_work_of_no_length_count():
    call = "1000 > opencl:clFinish\n1000 < result=0\n"
    trace = make_trace(call * 3 + '1000 opencl:kernel name="k" begin_ns=900 end_ns=900\n' * 2)
    rows = {row["name"]: row for row in trace.tally()["rows"]}
    assert {name: (r["calls"], r["total_ns"], r["min_ns"]) for name, r in rows.items()} == {
        "clFinish": (3, 0, 0),
        "k": (2, 0, 0),
    }
    table = hetrace("tally", "trace").stdout
    assert "clFinish" in table and "nan" not in table and "inf" not in table


def test_totals_pass_32_bits_exactly_and_never_wrap():
    def trace_of(size, name):
        work = f"""= opencl:clCreateBuffer size={size} -> result=16 errcode_ret=0 bytes={size}
            opencl:kernel name="k" begin_ns=1 end_ns={1 + size}\n"""
        trace = make_trace("".join(f"thread {100 + n}\n{work}" for n in range(5)), name)
        return trace.rows("memory")["clCreateBuffer"]["bytes"], trace.rows("device")["k"][
            "total_ns"
        ]

    assert trace_of(2**40 + 1, "large") == (5 * (2**40 + 1),) * 2
    assert min(trace_of(2**62, "absurd")) >= 2**64 - 1
    shutil.rmtree("absurd")


def test_a_size_may_be_written_in_any_usual_way():
    for spelled in ("4K", "4KiB", "4k", "4 kB", "4096", "0.00390625M"):
        said = record(LIFECYCLE, "calls", 200, options=["--force", "--max-size", spelled]).stderr
        assert "--max-size of 4.00 KiB" in said, spelled
    for spelled in ("1G", "1GiB", "1g"):
        for option in ("--max-size", "--ring"):
            trace = record(LIFECYCLE, "calls", 200, options=["--force", option, spelled])
            assert trace.assert_whole().calls() == {"clSetKernelArg": 200}


@pytest.mark.parametrize("command", ["tally", "print", "validate", "explain", "advise", "timeline"])
def test_every_reader_takes_a_trace_that_was_packed_moved_and_named_in_any_way(command):
    def read(name):
        if command != "timeline":
            done = hetrace(command, name)
            return done.stdout, done.stderr
        said = hetrace(command, name, "-o", "out.json").stderr
        return json.loads(Path("out.json").read_text()), said

    trace = record(LIFECYCLE, "calls", 3)
    expected, host = read("trace"), trace.host.name
    for path in list(trace.path.rglob("*")):
        path.with_name(f"._{path.name}").write_bytes(b"\0\5\26\7" + bytes(200))
        path.with_name(".DS_Store").write_bytes(b"\0\0\0\1Bud1")
    Path("a b:c").mkdir()
    run("sh", "-c", "tar -c trace | tar -x -C 'a b:c'")
    shutil.rmtree("trace")
    Path("link").symlink_to("a b:c/trace")
    for name in ("a b:c/trace/", "link", f"link/{host}/"):
        assert read(name) == expected, name
    shutil.rmtree("a b:c")
