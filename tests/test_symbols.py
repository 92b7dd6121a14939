"""The names and lines of native code, against what binutils says of the same files."""

import re
import shutil
from pathlib import Path

import pytest

from harness import BIN, HETRACE, ROOT, hetrace, record, run
from made import make_trace
from sampling import folded, line_of, sample, weight

SOURCE = ROOT / "tests/sample/stripped.c"


def build(*options, debug="app.debug"):
    """Leaves `app` stripped, with a link to its debug file."""
    run("gcc", "-g", "-O1", *options, SOURCE, "-o", "app", "-lOpenCL")
    Path(debug).parent.mkdir(parents=True, exist_ok=True)
    run("objcopy", "--only-keep-debug", "app", debug)
    run("objcopy", "--strip-all", f"--add-gnu-debuglink={debug}", "app")


def build_id():
    return re.search(r"Build ID: (\w+)", run("readelf", "-n", "app").stdout)[1]


def call_site(trace):
    (row,) = (row for row in trace.tally("--by", "line")["rows"] if row["section"] == "host")
    return row["function"], row["file"], row["line"]


def addr2line(address, binary="app"):
    function, place = run("addr2line", "-f", "-e", binary, hex(address)).stdout.splitlines()
    file, line = place.split()[0].split(":")
    return function, file, int(line)


@pytest.mark.parametrize(
    ("option", "debug"),
    [
        ("-Wl,--build-id", "app.debug"),
        ("-Wl,--build-id=none", "app.debug"),
        ("-no-pie", ".debug/app"),
    ],
)
def test_a_linked_debug_file_names_samples_and_call_sites(option, debug):
    build(option, debug=debug)
    trace = sample("./app")
    assert call_site(trace) == ("ask", str(SOURCE), line_of(SOURCE, "the call"))
    assert weight(folded(), "main", "crunch") > 20

    (crunch,) = (f for f in trace.fields("function", "instant") if f["name"] == "crunch")
    stacks = trace.fields("stack", "instant")
    positions = {s["position"] for s in stacks if s["function"] == crunch["function"]}
    shown = set(re.findall(r"crunch \(stripped.c:(\d+)\)", " ".join(folded("--lines"))))
    assert set(map(int, shown)) == {addr2line(position)[2] for position in positions}


def test_a_linked_debug_file_names_the_frames_of_a_crash():
    build()
    record("./app", "crash", status=None)
    text = hetrace("explain", "trace", status=None).stdout
    assert f"stripped.c:{line_of(SOURCE, 'the crash')} (fall)" in text
    assert f"stripped.c:{line_of(SOURCE, '        fall()')} (main)" in text


@pytest.mark.parametrize("by", ["build id", "folder"])
def test_a_debug_file_among_the_systems_is_found_where_the_program_sees_it(by):
    build()
    places = {
        "build id": f".build-id/{build_id()[:2]}/{build_id()[2:]}.debug",
        "folder": f"{Path.cwd()}/app.debug",
    }
    home = Path(f"system/{places[by]}")
    home.parent.mkdir(parents=True)
    Path("app.debug").rename(home)
    inside = ["unshare", "-rm", "sh", "-c", 'mount --bind system /usr/lib/debug && exec "$@"', "sh"]
    sample(*inside, "./app")
    assert weight(folded(), "main", "crunch") > 20
    assert "(ask)" in run(*inside, HETRACE, "tally", "trace", "--by", "line").stdout


@pytest.mark.parametrize("option", ["-Wl,--build-id", "-Wl,--build-id=none"])
def test_another_builds_debug_file_is_not_believed(option):
    build(option, "-O0")
    shutil.move("app.debug", "old.debug")
    build(option)
    shutil.move("old.debug", "app.debug")
    assert call_site(record("./app"))[0] is None


def test_no_debug_file_is_downloaded(monkeypatch):
    build()
    served = Path(f"server/buildid/{build_id()}/debuginfo")
    served.parent.mkdir(parents=True)
    Path("app.debug").rename(served)
    monkeypatch.setenv("DEBUGINFOD_URLS", Path("server").absolute().as_uri())
    monkeypatch.setenv("DEBUGINFOD_CACHE_PATH", str(Path("cache").absolute()))
    assert call_site(sample("./app"))[0] is None
    assert not weight(folded(), "crunch") and not Path("cache").exists()


def test_with_no_debug_data_there_are_the_function_and_an_offset():
    build()
    shutil.move("app.debug", "whole")
    symbols = {line.split()[-1]: line[:16] for line in run("nm", "whole").stdout.splitlines()}
    function, place, _ = call_site(sample("./app"))
    offset = int(place.removeprefix("app+"), 16)
    assert function is None
    assert addr2line(offset - 1, "whole") == ("ask", str(SOURCE), line_of(SOURCE, "the call"))
    main, crunch = (f"[app+{int(symbols[name], 16):#x}]" for name in ("main", "crunch"))
    assert weight(folded(), main, crunch) > 20

    run("gcc", "-O1", SOURCE, "-o", "app", "-lOpenCL")
    record("./app", output="named")
    assert f"== {place} (ask)" in hetrace("tally", "named", "--by", "line").stdout


def kernels_shown(names):
    trace = make_trace("\n".join(f"opencl:kernel name={name} end_ns=2" for name in names))
    hetrace("timeline", "trace", "-o", "timeline.json")
    shown = set(trace.rows("device"))
    for text in hetrace("print", "trace").stdout, Path("timeline.json").read_text():
        assert all(f'"{name}"' in text for name in shown)
    return shown


def test_kernels_of_the_newer_float_types_are_named_as_by_cxxfilt():
    types = ["f", "Dh", "DF16_", "DF16b", "DF32_", "DF64x", "DF128_", "u6__bf16", "Dv4_DF16_"]
    names = [f"_Z5scaleI{each}EvPT_S1_" for each in types]
    expected = set(run("c++filt", *names).stdout.splitlines())
    assert kernels_shown(names) == expected
    assert not any(name.startswith("_Z") for name in expected)


def test_each_compilers_fortran_names_are_read_and_lookalikes_are_left():
    names = {
        "__physics_MOD_solve": "physics::solve",
        "__physics.parts_MOD_step": "physics.parts::step",
        "__physics_MOD_relax._omp_fn.0": "physics::relax._omp_fn.0",
        "heat_flow_mp_solve_": "heat_flow::solve",
        "waves_MP_solve_": "waves::solve",
        "_QMoceanPsolve": "ocean::solve",
        "_QMoceanSdeepFsolvePinner": "ocean.deep::solve::inner",
        "_QFPlocal": "local",
        **{name: name for name in ["use_mp_pool", "_mp_init_", "Use_mp_x_", "___MOD_x", "_QQmain"]},
        **{name: name for name in ["__a_MOD_", "a_mp__", "_QM", "_QMaEdata", "_Q", "_"]},
    }
    assert kernels_shown(names) == set(names.values())


def test_a_module_procedure_has_its_name_in_samples_and_call_sites():
    trace = sample(BIN / "fortran_modules")
    assert weight(folded(), "physics::solve") > 20
    assert "physics::solve" in trace.rows("running")
    assert call_site(trace)[0] == "physics::tidy"


def test_a_plugin_opened_by_a_relative_path_has_its_lines_from_any_folder():
    shutil.copy(BIN / "libplugin.so", "mine.so")
    trace = record(BIN / "loader", "plugin", "./mine.so").path.resolve()
    assert "plugin.c:" in hetrace("tally", trace, "--by", "line", cwd="/").stdout
