"""NVTX, ROCTx, ITT and our own markers."""

import csv
import io
import sys

import pytest

from harness import BIN, BUILD, hetrace, record, record_unnoticed, run

MARKERS = BIN / "markers"


@pytest.mark.parametrize("options", [[], ["--api", "marker"]])
def test_nvtx_ranges_marks_and_names(options):
    trace = record_unnoticed(MARKERS, "nvtx", options=options)
    assert trace.calls() == {"outer": 1, "registered": 3, "wide é核🙂": 3, "across threads": 1}
    rows = trace.rows()
    assert rows["outer"]["total_ns"] >= rows["registered"]["total_ns"] >= 3 * 10**6
    assert rows["across threads"]["total_ns"] >= 20 * 10**6
    assert [fields["domain"] for fields in trace.fields("range")] == [None, *["solver"] * 3]
    assert trace.fields("name", "instant") == [{"kind": "thread", "id": 7, "name": "main"}]


def test_the_users_own_nvtx_tool_is_kept():
    assert record(MARKERS, "nvtx", env={"NVTX_INJECTION64_PATH": "/their/tool.so"}).calls() == {}


def test_roctx_ranges_and_pauses():
    assert record_unnoticed(MARKERS, "roctx").calls() == {"outer": 1, "apart": 1, "mark": 1}


def test_itt_tasks_through_intels_own_library():
    script = """
import ittapi
for _ in range(3):
    with ittapi.task("step", domain="solver"):
        pass
ittapi.pause()
with ittapi.task("while paused"):
    pass
"""
    trace = record_unnoticed(sys.executable, "-c", script, env={"PYTHONPATH": BUILD / "deps/itt"})
    assert trace.calls() == {"step": 3}
    assert trace.fields("range")[0]["domain"] == "solver"


def test_itt_events_may_overlap_and_recur():
    script = """
import ittapi, time
first, second = ittapi.event("first"), ittapi.event("second")
first.begin(); second.begin(); first.begin()
first.end(); first.end(); first.end()
time.sleep(0.05)
second.end()
"""
    trace = record_unnoticed(sys.executable, "-c", script, env={"PYTHONPATH": BUILD / "deps/itt"})
    assert trace.calls() == {"first": 2, "second": 1}
    assert trace.rows()["second"]["total_ns"] >= 50_000_000


def test_a_start_or_stop_inside_a_range_pairs_rightly_and_names_stay_text():
    name = '=a,"b";\n\x1b[2J'
    assert record_unnoticed(MARKERS, "own", name).calls() == {name: 1, "mark": 1}
    assert "\x1b" not in hetrace("tally", "trace").stdout
    rows = csv.DictReader(io.StringIO(hetrace("tally", "trace", "--format", "csv").stdout))
    assert {row["name"] for row in rows} == {'\'=a,"b";\n\\x1b[2J', "mark"}


def test_our_markers_are_found_with_nothing_linked_and_only_when_traced():
    script = "import ctypes; ctypes.CDLL(None).hetrace_mark(b'from Python')"
    assert record(sys.executable, "-c", script).calls() == {"from Python": 1}
    assert "undefined symbol" in run(sys.executable, "-c", script, status=1).stderr
