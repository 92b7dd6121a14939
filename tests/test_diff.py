"""`hetrace diff`, as a comparison and as a gate."""

import json
from pathlib import Path

import pytest

from harness import BIN, hetrace, record
from made import make_trace

MS = 10**6


def make_run(name, more="", **milliseconds):
    """A range for each keyword, one after another."""
    lines, now = [], 0
    for label, length in milliseconds.items():
        lines += [f"{now} > marker:range name={label}", f"{(now := now + int(length * MS))} <"]
    make_trace("\n".join(lines) + "\n" + more, name)


def diff(*options, status=0):
    done = hetrace("diff", "old", "new", "--format", "json", *options, status=status)
    return json.loads(done.stdout)


def test_rows_are_sorted_by_the_size_of_their_change():
    make_run("old", same=500, faster=100, slower=10, gone=7)
    make_run("new", same=500, faster=40, slower=30, fresh=9)
    document = diff()
    assert [(r["name"], r["change_ns"], r["change_percent"]) for r in document["rows"]] == [
        ("faster", -60 * MS, -60),
        ("slower", 20 * MS, 200),
        ("fresh", 9 * MS, None),
        ("gone", -7 * MS, -100),
        ("same", 0, 0),
    ]
    assert (document["schema"], document["fail_above"], document["over_limit"]) == (1, None, 0)
    assert [line.split() for line in hetrace("diff", "old", "new").stdout.splitlines()[3:]] == [
        line.split()
        for line in """Host calls (marker) Before After Change Percent Calls
            faster 100.00 ms 40.00 ms -60.00 ms -60.0% 1
            slower 10.00 ms 30.00 ms +20.00 ms +200.0% 1
            fresh - 9.00 ms +9.00 ms new 0 -> 1
            gone 7.00 ms - -7.00 ms gone 1 -> 0
            same 500.00 ms 500.00 ms 0 1
            Total 617.00 ms 579.00 ms -38.00 ms -6.2% 4""".splitlines()
    ]


@pytest.mark.parametrize(
    ("before", "after", "limit", "status"),
    [
        (100, 121, "20", 1),
        (100, 120, "20", 0),
        (1000, 1026, "2.5%", 1),
        (1000, 1026, "2.7 %", 0),
        (1, 10.999, "20", 0),
        (1, 11, "20", 1),
        (100, 110, "0", 1),
        (200, 100, "0", 0),
        (None, 10, "1000", 1),
        (None, 9, "0", 0),
    ],
)
def test_the_gate_wants_growth_past_both_the_limit_and_the_noise(before, after, limit, status):
    make_run("old", other=900, **({"work": before} if before else {}))
    make_run("new", other=100, work=after)
    done = hetrace("diff", "old", "new", "--fail-above", limit, "--top", 1, status=status)
    assert ("work (marker, host) went from" in done.stderr) == bool(status)
    assert (" over\n" in done.stdout) == bool(status) == bool(done.stderr)


def test_a_name_is_a_different_row_in_each_section_and_api():
    work = "opencl:kernel name=a begin_ns=1 end_ns={0}\n= cuda:cuMemcpyHtoD_v2 -> bytes={0}\n"
    work += "cuda:kernel name=a begin_ns=1 end_ns=2"
    make_run("old", work.format(1), a=5)
    make_run("new", work.format(1 + 50 * MS), a=5)
    rows = diff("--fail-above", 5, status=1)["rows"]
    assert [(r["section"], r["api"]) for r in rows if r["over_limit"]] == [("device", "opencl")]
    assert [r["name"] for r in rows].count("a") == 3
    assert (rows[-1]["section"], rows[-1]["change_bytes"]) == ("memory", 50 * MS)
    assert {r["api"] for r in diff("--fail-above", 5, "--api", "Marker,cuda")["rows"]} == {
        "marker",
        "cuda",
    }


def test_real_runs_have_their_tallies_numbers():
    traces = {
        side: record(BIN / "lifecycle", "calls", calls, output=name)
        for side, name, calls in [("before", "old", 10), ("after", "new", 300)]
    }
    (row,) = diff()["rows"]
    for side, trace in traces.items():
        assert row[side].items() <= trace.rows()[row["name"]].items()
    assert "10 -> 300" in hetrace("diff", "old", "new").stdout
    hetrace("diff", "new", "new", "--fail-above", 0)


def test_a_python_function_may_move_but_is_not_its_namesake():
    for name, padding, calls in ("old", "", 1), ("new", "\n\n", 3):
        folder = Path(f"checkout-{name}")
        folder.mkdir()
        (folder / "other.py").write_text("def work(): pass\nwork()")
        (folder / "app.py").write_text(
            f"{padding}import other\ndef work(): pass\n" + "work()\n" * calls
        )
        record(
            "/usr/bin/python3", "-S", folder / "app.py", options=["--python", "calls"], output=name
        )
    rows = {row["file"]: row for row in diff()["rows"] if row["name"] == "work"}
    calls = {file: (row["before"]["calls"], row["after"]["calls"]) for file, row in rows.items()}
    assert calls == {"app.py": (1, 3), "other.py": (1, 1)}
    assert "work (app.py)" in hetrace("diff", "old", "new").stdout


def test_losses_and_open_calls_show():
    make_run("old", "= opencl:clFinish", a=1)
    make_run("new", "lose 2\n> opencl:clFinish", a=1)
    document, done = diff(), hetrace("diff", "old", "new")
    assert (document["complete"], document["after"]["lost_events"]) == (False, 2)
    assert document["rows"][0]["after"]["unfinished"] == 1
    assert "(incomplete)" in done.stdout and "Open" in done.stdout and "new/" in done.stderr


def test_names_stay_text_and_runs_may_be_empty():
    make_run("new", **{'"a\x1b[31m\\"b"': 20})
    record("true", output="old")
    done = hetrace("diff", "old", "new", "--fail-above", 1, status=1)
    assert "\x1b" not in done.stdout + done.stderr and 'a\\x1b[31m"b' in done.stdout
    assert diff()["rows"][0]["name"] == 'a\x1b[31m"b'
    assert "No calls to show" in hetrace("diff", "old", "old").stdout


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        (["old"], "usage: hetrace diff"),
        (["old", "missing"], "missing"),
        (["old", "old", "old"], "unexpected argument"),
        (["old", "old", "--api", "opencll"], "neither run has calls of 'opencll'"),
        (["old", "old", "--top", "0"], "--top cannot be"),
        *(
            (["old", "old", "--fail-above", bad], "--fail-above cannot be")
            for bad in ("-1", "nan", "inf", "%", "5ms", "1,5")
        ),
    ],
)
def test_bad_usage_is_not_mistaken_for_a_verdict(arguments, complaint):
    make_run("old", a=1)
    done = hetrace("diff", *arguments, status=2)
    assert complaint in done.stderr and not done.stdout
