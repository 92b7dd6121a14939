"""A task is not a thread: coroutines, generators and greenlets, against their own timers."""

import json
import pstats
from pathlib import Path

import pytest

from harness import BUILD, ROOT, hetrace, record, run
from sampling import PYTHONS, folded, weight

SCRIPTS = ROOT / "tests/python"
OURS = ["--python", "calls", "--only", "light,heavy,turns,work"]


def packages(version):
    return {
        "PYTHONPATH": f"{ROOT / 'python'}:{BUILD / f'deps/gevent{version}'}",
        "PYTHONPYCACHEPREFIX": BUILD / "tests/pycache",
    }


def assert_between(least, measured, most):
    """Our clock's rate is itself measured, so it may be off by a little."""
    assert least * 0.99 < measured < most * 1.01


@pytest.mark.parametrize("version", ["3.10", "3.14"])
@pytest.mark.parametrize("kind", ["coroutines", "generators", "async_generators", "greenlets"])
def test_each_range_of_a_task_has_its_own_length(kind, version):
    trace = record(PYTHONS[version], SCRIPTS / "tasks.py", kind, env=packages(version))
    (lengths, around), rows = json.loads(trace.stdout), trace.assert_whole().rows()
    hetrace("timeline", "trace", "-o", "timeline.json")
    drawn, begun = {}, {}
    for event in json.loads(Path("timeline.json").read_text())["traceEvents"]:
        if event["ph"] == "B":
            begun.setdefault(event["tid"], []).append(event)
        elif event["ph"] == "E":
            begin = begun[event["tid"]].pop()
            drawn.setdefault(begin["name"], []).append(1000 * (event["ts"] - begin["ts"]))
    assert trace.stderr == "" and set(rows) == set(lengths) == set(drawn)
    for name, timed in lengths.items():
        assert rows[name]["calls"] == len(timed)
        most = around.get(name, around["everything"])
        assert_between(min(timed), rows[name]["min_ns"], min(most))
        assert_between(max(timed), rows[name]["max_ns"], max(most))
        assert sum(drawn[name]) == pytest.approx(rows[name]["total_ns"], rel=0.001)


@pytest.mark.parametrize("kind", ["coroutines", "generators", "async_generators"])
def test_the_oldest_python_runs_them_untraced(kind):
    done = run(BUILD / "deps/python3.9/bin/python", SCRIPTS / "tasks.py", kind, env=packages("3.9"))
    assert done.stderr == ""


def test_device_work_goes_to_the_range_of_the_task_that_launched_it():
    script = [SCRIPTS / "tasks.py", "launches", "--kernels"]
    trace = record(PYTHONS["3.11"], *script, env=packages("3.11"))
    rows = [row for row in trace.tally("--by", "range")["rows"] if row["section"] == "device"]
    expected = {"one": 6, "two": 7, "plain": 2, "outer": 6}
    assert {(row["range"], row["name"]): row["calls"] for row in rows} == {
        (name, f"in_{name}"): calls for name, calls in expected.items()
    }
    stacks = folded("--weight", "device")
    assert weight(stacks, "one", "in_one") == weight(stacks, "in_one") > 0


def test_a_range_in_a_context_manager_of_plain_code_still_nests():
    text = """if 1:
        import contextlib, hetrace
        @contextlib.contextmanager
        def managed():
            with hetrace.range("managed"): yield
        with managed(), contextlib.ExitStack() as stack:
            stack.enter_context(hetrace.range("stacked"))"""
    trace = record(PYTHONS["3.12"], "-c", text, env=packages("3.12")).assert_whole()
    assert [fields["name"] for fields in trace.fields("range")] == ["managed", "stacked"]


@pytest.mark.parametrize(
    ("kind", "version"),
    [(kind, version) for kind in ("gevent", "asyncio") for version in ("3.11", "3.14")]
    + [("greenlet", version) for version in ("3.10", "3.12")],
)
def test_a_function_has_the_time_that_its_own_task_ran(kind, version):
    script = [PYTHONS[version], SCRIPTS / "turns.py", kind]
    trace = record(*script, options=OURS, env=packages(version)).assert_whole()
    rows = trace.rows()
    hetrace("export", "trace", "-o", "out.pstats")
    stats = {name: value for (_, _, name), value in pstats.Stats("out.pstats").stats.items()}

    # A coroutine is called each time that it resumes, as in cProfile.
    calls = 6 if kind == "asyncio" else 1
    assert trace.calls() == {"light": calls, "heavy": calls, "turns": 2 * calls, "work": 10}
    ran, elapsed = json.loads(trace.stdout)
    for name, timed in ran.items():
        most = elapsed - (sum(ran.values()) - timed) * 0.99
        assert_between(timed, rows[name]["total_ns"], most)
        assert_between(timed, stats[name][3] * 1e9, most)
        assert stats[name][:2] == (calls, calls)
