"""--python calls on real interpreters, the tally by line, pstats, and the Python package."""

import csv
import io
import os
import pstats
import shutil
from pathlib import Path

import pytest

from harness import BIN, BUILD, HETRACE, MPIRUN, ROOT, Trace, hetrace, record, run

DEBIAN = "/usr/bin/python3"
SCRIPTS = ROOT / "tests/python"
CALLS = ["--python", "calls"]
STOPPED = [*CALLS, "--no-tracing-from-start"]


def conda(version):
    return BUILD / f"deps/python{version}/bin/python"


PYTHONS = {"3.10": conda("3.10"), "3.11": DEBIAN, "3.12": conda("3.12"), "3.14": conda("3.14")}
PYTHONS.update((path, path) for path in os.environ.get("TEST_PYTHONS", "").split())
every_python = pytest.mark.parametrize("python", PYTHONS.values(), ids=PYTHONS)
both_hooks = pytest.mark.parametrize("python", [DEBIAN, conda("3.14")], ids=["3.11", "3.14"])


@pytest.fixture(autouse=True)
def package(monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(ROOT / "python"))
    monkeypatch.setenv("PYTHONPYCACHEPREFIX", str(BUILD / "tests/pycache"))


def code(python, text, *flags, options=CALLS, **keywords):
    return record(python, "-S", *flags, "-c", text, options=options, **keywords)


def line_of(script, comment):
    lines = (SCRIPTS / script).read_text().splitlines()
    (number,) = (n for n, line in enumerate(lines, 1) if line.endswith(f"# {comment}"))
    return number


def counts_in(path):
    stats = pstats.Stats(path).stats
    return {
        key: (value[:2], {by: counts[:2] for by, counts in value[4].items()})
        for key, value in stats.items()
        if "_lsprof" not in key[2]
    }


def story(trace):
    signs = {"entry": ">", "exit": "<"}
    return " ".join(
        signs[event["kind"]] + event["name"] for event in trace.events() if event["kind"] in signs
    )


@every_python
def test_calls_and_callers_are_those_of_cprofile(python):
    run(python, SCRIPTS / "kinds.py", "theirs.pstats")
    trace = record(python, SCRIPTS / "kinds.py", options=STOPPED).assert_whole()
    hetrace("export", "trace", "-o", "ours.pstats")
    assert counts_in("ours.pstats") == counts_in("theirs.pstats")

    rows = trace.rows(api="python")
    assert (rows["fibonacci"]["calls"], rows["fibonacci"]["line"]) == (25, 10)
    assert rows["fibonacci"]["file"] == str(SCRIPTS / "kinds.py")
    assert (rows["list.append"]["calls"], rows["list.append"]["file"]) == (1, None)
    assert rows["dict.fromkeys"]["calls"] == 1
    assert 0 < rows["fibonacci"]["total_ns"] == rows["fibonacci"]["max_ns"]
    assert [fields["raised"] for fields in trace.fields("fails", "exit")] == [1] * 4

    assert pstats.Stats("ours.pstats").total_tt == pytest.approx(
        rows["main"]["total_ns"] / 1e9, abs=1e-8
    )


@every_python
def test_every_thread_and_child_is_recorded(python):
    trace = record(python, "-S", SCRIPTS / "workers.py", options=[*CALLS, "--only", "work,repeat"])
    rows = [row for row in trace.tally("--by", "thread")["rows"] if row["name"] == "work"]
    assert sorted(row["calls"] for row in rows) == [1, 2, 3, 4, 5, 6, 7]
    assert len({row["process"] for row in rows}) == 4
    assert trace.stderr == ""


@every_python
def test_an_api_call_has_the_line_of_the_programs_own_code(python):
    Path("site-packages").mkdir()
    Path("site-packages/library.py").write_text(
        "import ctypes\nmark = ctypes.CDLL(None).hetrace_mark\ndef helper():\n    mark(b'x')\n"
    )
    Path("app.py").write_text(
        "import library\ndef steps():\n    yield library.helper()\n    library.mark(b'y')\n"
        "list(steps())\n"
    )
    trace = record(
        python, "app.py", options=[*CALLS, "--only", "mark"], env={"PYTHONPATH": "site-packages"}
    )
    places = [(Path(e["file"]).name, e["line"]) for e in trace.events("mark", "entry")]
    assert places == [("app.py", 3), ("app.py", 4)]
    assert [fields["inner_line"] for fields in trace.fields("line", "instant")] == [4, 4]


@every_python
def test_the_program_sees_no_difference(python):
    """-X dev changes the allocator after our hook has been added."""
    text = """if 1:
        import sys
        sys.setrecursionlimit(50000)
        def down(n): return n and down(n - 1) + 1
        print(down(30000 if sys.version_info >= (3, 11) else 2000))
        print(sys.getprofile(), sys.gettrace(), sorted(sys.modules))
        raise KeyError(1)"""
    alone = run(python, "-S", "-I", "-X", "dev", "-c", text, status=1)
    trace = code(python, text, "-I", "-X", "dev", status=1)
    assert (trace.stdout, trace.stderr) == (alone.stdout, alone.stderr)
    assert trace.assert_whole().calls()["down"] == int(alone.stdout.split()[0]) + 1
    shutil.rmtree("trace")


def test_a_virtual_environment_is_traced():
    run(conda("3.14"), "-m", "venv", "--without-pip", "venv")
    options = [*CALLS, "--only", "f"]
    assert record("venv/bin/python", "-c", "def f(): pass\nf()", options=options).calls() == {
        "f": 1
    }


@pytest.mark.parametrize("version", ["3.10", "3.14"])
def test_a_python_that_is_loaded_late_and_started_twice_is_traced(version):
    library = conda(version).parent.parent / f"lib/libpython{version}.so"
    trace = record(
        *(BIN / "embed_python", library, "def f(): pass\nf()", 2),
        options=[*CALLS, "--only", "f"],
        env={"PYTHONHOME": library.parent.parent},
    )
    assert (trace.calls(), trace.stderr) == ({"f": 2}, "")


def test_more_functions_than_sites_keep_their_names():
    text = r"""if 1:
        def first(): pass
        first()
        for n in range(33000): exec(f"def f{n}(): pass\nf{n}()")
        first()"""
    calls = code(DEBIAN, text).calls()
    assert calls["first"] == 2 and all(calls[f"f{n}"] == 1 for n in range(33000))
    shutil.rmtree("trace")


@both_hooks
def test_odd_names_stay_text(python):
    text = r"""exec(compile('def größe(): pass\ngröße()', 'a,"\x1b\n\udcff.py', 'exec'))"""
    trace = code(python, text, options=[*CALLS, "--only", "gr*"])
    assert trace.rows()["größe"]["file"] == 'a,"\x1b\n\ufffd.py'
    assert r'größe (a,"\x1b\n\xff.py:1)' in hetrace("tally", "trace").stdout
    hetrace("export", "trace", "-o", "x.pstats")
    assert list(counts_in("x.pstats")) == [('a,"\x1b\n\udcff.py', 1, "größe")]


@pytest.mark.parametrize(
    ("options", "names"),
    [
        ([], set()),
        (["--api", "python"], {"f", "len"}),
        ([*CALLS, "--api", "mpi"], {"f", "len"}),
        ([*CALLS, "--mode", "minimal"], {"f", "len"}),
        ([*CALLS, "--skip", "f"], {"len"}),
        (STOPPED, set()),
    ],
)
def test_options_choose_what_is_recorded(options, names):
    trace = code(DEBIAN, "def f(): len('')\nf()", options=options).assert_whole()
    assert set(trace.calls()) & {"f", "len"} == names


@both_hooks
def test_a_call_that_is_open_at_a_start_or_a_stop_is_whole_or_absent(python):
    text = """if 1:
        import hetrace
        def leaf(): pass
        def starts(): hetrace.start(); leaf()
        def stops(): leaf(); hetrace.stop(); leaf()
        starts(); stops(); leaf()"""
    trace = code(python, text, options=STOPPED).assert_whole()
    assert story(trace) == ">leaf <leaf >stops >leaf <leaf <stops"


def test_a_killed_program_shows_the_calls_that_it_was_in():
    text = "import posix\ndef dies(): posix.kill(posix.getpid(), 9)\ndies()"
    trace = code(DEBIAN, text, options=[*CALLS, "--only", "dies,posix.kill"], status=-9)
    assert trace.column("unfinished") == {"dies": 1, "posix.kill": 1}
    hetrace("export", "trace", "-o", "x.pstats")
    assert len(counts_in("x.pstats")) == 2


def test_a_ring_keeps_the_names_of_functions_that_were_described_long_before():
    text = "def f(): pass\nfor _ in range(300000): f()"
    trace = code(DEBIAN, text, options=[*CALLS, "--ring", "256K"])
    calls = trace.calls()
    assert 0 < calls["f"] < 300000 and "(unknown)" not in calls
    assert trace.tally()["dropped_events"] > 0
    shutil.rmtree("trace")


@both_hooks
def test_a_subinterpreter_runs_unrecorded_with_one_warning(python):
    text = """if 1:
        try: import _interpreters as sub
        except ImportError: import _xxsubinterpreters as sub
        other = sub.create(); sub.run_string(other, "def f(): print(1)\\nf()"); sub.destroy(other)
        def f(): pass
        f()"""
    trace = code(python, text, options=[*CALLS, "--only", "f"])
    assert (trace.stdout, trace.calls()) == ("1\n", {"f": 1})
    assert trace.stderr.count("\n") == 1 and "subinterpreters" in trace.stderr


def test_an_unsupported_python_gets_one_warning_and_runs_on():
    trace = record("sh", "-c", '"$0" -c pass; "$0" -c "print(1)"', conda("3.9"), options=CALLS)
    assert trace.stdout == "1\n" and trace.calls() == {}
    assert trace.stderr.count("\n") == 1 and "this is 3.9" in trace.stderr
    assert "--python calls" in hetrace("export", "trace", "-o", "x.pstats", status=2).stderr


@pytest.mark.parametrize("version", ["3.10", "3.11", "3.14"])
def test_another_profiler_works_and_gets_one_warning_if_it_displaces_us(version):
    text = """if 1:
        import _lsprof
        def f(): pass
        for _ in range(2):
            profiler = _lsprof.Profiler(); profiler.enable(); f(); profiler.disable(); f()
            print([e.callcount for e in profiler.getstats() if e.code is f.__code__])"""
    trace = code(PYTHONS[version], text, options=[*CALLS, "--only", "f"])
    assert trace.stdout == "[1]\n" * 2
    if version == "3.14":
        assert (trace.calls(), trace.stderr) == ({"f": 4}, "")
    else:
        assert trace.calls() == {"f": 2}
        assert trace.stderr.count("\n") == 1 and "another profiler" in trace.stderr


@every_python
def test_the_programs_own_profile_function_sees_what_it_would_alone(python):
    text = """if 1:
        import sys
        def f(): len("")
        seen = []
        sys.setprofile(lambda frame, event, argument: seen.append(event))
        f()
        sys.setprofile(None)
        f()
        print(seen)"""
    trace = code(python, text, options=[*CALLS, "--only", "f,sys.*"]).assert_whole()
    assert trace.stdout == run(python, "-c", text).stdout
    assert trace.calls()["f"] == (1 if "another profiler" in trace.stderr else 2)


@pytest.mark.parametrize(
    ("version", "first", "warning"),
    [
        ("3.10", "pass", ""),
        ("3.14", "pass", ""),
        ("3.10", "import sys; sys.setprofile(lambda *_: None)", "another profiler"),
        ("3.14", "import sys; [sys.monitoring.use_tool_id(n, 'x') for n in (3, 4)]", "tool ids"),
    ],
)
def test_a_python_that_a_constructor_started_is_traced_if_there_is_room(version, first, warning):
    home = conda(version).parent.parent
    source = SCRIPTS / "starts_python.c"
    libraries = [f"-L{home}/lib", f"-Wl,-rpath,{home}/lib", f"-lpython{version}"]
    run("gcc", "-shared", "-fPIC", source, "-o", "plugin.so", *libraries)
    trace = record(
        *(BIN / "embed_python", "./plugin.so", "def f(): pass\nf()", 1),
        options=[*CALLS, "--only", "f"],
        env={"PYTHONHOME": home, "FIRST": first},
    )
    assert trace.calls() == ({} if warning else {"f": 1})
    assert warning in trace.stderr and trace.stderr.count("\n") == bool(warning)


ANNOTATED = """if 1:
    import hetrace
    def leaf(): pass
    @hetrace.range("decorated")
    def work(): leaf()
    with hetrace.tracing():
        with hetrace.tracing(), hetrace.range("größe"):
            work()
        hetrace.mark("still on")
    hetrace.mark("off")
    print(hetrace.is_traced(), work.__name__)"""


def test_the_package_does_nothing_in_an_untraced_run():
    assert run(conda("3.9"), "-c", ANNOTATED).stdout == "False work\n"


@both_hooks
def test_the_packages_ranges_nest_with_calls_and_hide_its_own(python):
    trace = code(python, ANNOTATED, options=STOPPED).assert_whole()
    assert trace.stdout == "True work\n"
    assert story(trace) == ">range >range >work >leaf <leaf <work <range <range >mark <mark"
    assert set(trace.calls(api="marker")) == {"größe", "decorated", "still on"}


def test_a_range_outlives_the_function_that_opens_it():
    text = """if 1:
        import hetrace, time
        def push(): hetrace.range_push("span")
        def pop(): hetrace.range_pop()
        def main(): push(); time.sleep(0.01); pop()
        with hetrace.tracing(): main()"""
    trace = code(DEBIAN, text, options=STOPPED).assert_whole()
    rows = trace.rows()
    assert rows["main"]["total_ns"] > rows["span"]["total_ns"] > rows["time.sleep"]["total_ns"]
    own = sum(row["self_ns"] for row in rows.values())
    assert own == pytest.approx(rows["main"]["total_ns"], abs=len(rows))
    assert story(trace) == ">main >push >range <push >time.sleep <time.sleep >pop <range <pop <main"


def test_device_time_is_charged_to_the_line_that_launched_it():
    trace = record(DEBIAN, SCRIPTS / "launches.py", options=[*STOPPED, "--only", "cl*,*ward"])
    tally = trace.tally()
    lines = {(e["function"], e["line"]): e for e in tally["python_lines"] if e["device_operations"]}
    forward_heavy = ("forward", line_of("launches.py", "forward heavy"))
    assert {place: entry["device_operations"] for place, entry in lines.items()} == {
        ("forward", line_of("launches.py", "forward light")): 3,
        forward_heavy: 3,
        ("backward", line_of("launches.py", "backward light")): 1,
        ("backward", line_of("launches.py", "operator")): 1,
    }
    device = trace.column("total_ns", "device")
    assert lines[forward_heavy]["device_ns"] == device["heavy"]
    assert sum(entry["device_ns"] for entry in lines.values()) == sum(device.values())
    assert f"forward (launches.py:{forward_heavy[1]})" in hetrace("tally", "trace").stdout
    assert ">forward >clSetKernelArg <clSetKernelArg >clEnqueueNDRangeKernel" in story(trace)

    text = hetrace("tally", "trace", "--by", "line", "--format", "csv").stdout
    light = [row for row in csv.DictReader(io.StringIO(text)) if row["name"] == "light"]
    assert [(r["function"], r["calls"]) for r in light] == [("forward", "3"), ("backward", "1")]


def test_a_native_program_is_tallied_by_line_too():
    trace = record(BIN / "saxpy")
    by_line = trace.tally("--by", "line")["rows"]
    (kernel,) = (row for row in by_line if row["name"] == "saxpy")
    source = (ROOT / "examples/saxpy.c").read_text().splitlines()
    assert "clEnqueueNDRangeKernel" in source[kernel["line"] - 1]
    for section in ("host", "device", "memory"):
        for key in ("calls", "bytes"):
            total = sum(row[key] for row in by_line if row["section"] == section)
            assert total == sum(trace.column(key, section).values())


def test_mpi_time_is_charged_to_lines_and_shows_its_spread_over_ranks():
    options = [*CALLS, "--only", "MPI_*,exchange,time.sleep"]
    launch = [HETRACE, "record", "-o", "trace", *options, "--", DEBIAN, SCRIPTS / "exchange.py"]
    run(*MPIRUN["openmpi"], "-n", 3, *launch)
    trace = Trace().assert_whole()
    tally, rows = trace.tally(), trace.rows()
    lines = {entry["line"]: entry for entry in tally["python_lines"]}
    barrier = lines[line_of("exchange.py", "barrier")]
    assert (barrier["function"], barrier["calls"]) == ("exchange", 3)
    assert barrier["host_ns"] == pytest.approx(rows["MPI_Barrier"]["total_ns"], abs=10)

    by_rank = [row for row in trace.tally("--by", "rank")["rows"] if row["section"] == "host"]
    assert tally["ranks"] == 3 and "rank_min_ns" not in by_rank[0]
    for name, row in rows.items():
        times = [
            sum(r["total_ns"] for r in by_rank if (r["name"], r["rank"]) == (name, rank))
            for rank in range(3)
        ]
        assert (row["rank_min_ns"], row["min_rank"]) == (min(times), times.index(min(times)))
        assert (row["rank_max_ns"], row["max_rank"]) == (max(times), times.index(max(times)))
        assert row["rank_mean_ns"] == sum(times) // 3
    assert (rows["time.sleep"]["rank_min_ns"], rows["time.sleep"]["max_rank"]) == (0, 1)
    assert "Rank max" in hetrace("tally", "trace").stdout
    assert "rank_mean_ns" in hetrace("tally", "trace", "--format", "csv").stdout
