"""What a release promises to those that follow: its traces open, and its names stay."""

import json
import re
import shutil
import signal
import struct
import sys
import tarfile
from pathlib import Path

import pytest

from harness import BIN, BUILD, HETRACE, ROOT, Trace, hetrace, record, run

sys.path.insert(0, str(ROOT / "tools"))
from apigen.model import expand_braces

FROZEN = ROOT / "tests/frozen"
READERS = [
    *(f"{command} {{}}" for command in ("tally", "print", "validate", "explain", "advise")),
    *("timeline {} -o out.json", "report {} -o out.html", "export {} -o out.rpd", "diff {} {}"),
    *("flame {} -o out.svg", "export {} -o out.ctf"),
]

# Each kept trace's calls of clSetKernelArg, its device operations, and whether it is complete.
KEPT = {
    "plain": (4, 7, True),
    "compressed": (4, 7, True),
    "killed": (20, 3, False),
    "ring": (None, 3, True),
    "lossy": (None, 0, False),
}


def unpack(name, version=1):
    with tarfile.open(FROZEN / f"format-{version}.tar.xz") as archive:
        archive.extractall(members=[m for m in archive if re.match(rf"{name}\b", m.name)])
    return Trace(name)


def assert_holds(old, new, key=""):
    """A later release may add fields, and may refine times."""
    if isinstance(old, dict):
        for name, value in old.items():
            assert_holds(value, new[name], name)
    elif isinstance(old, list):
        assert len(old) == len(new), key
        for pair in zip(old, new):
            assert_holds(*pair, key)
    elif key.endswith("_ns") and old is not None:
        assert abs(old - new) <= 1000, key
    else:
        assert old == new, key


@pytest.mark.parametrize("version", [1, 2])
@pytest.mark.parametrize("name", KEPT)
def test_a_kept_trace_reads_as_it_did(name, version):
    trace, (calls, operations, complete) = unpack(name, version), KEPT[name]
    events = [json.loads(line) for line in Path(f"{name}.events").read_text().splitlines()]
    tally = trace.tally()
    assert_holds(events, trace.events())
    assert_holds(json.loads(Path(f"{name}.tally").read_text()), tally)
    assert calls in (None, trace.calls()["clSetKernelArg"])
    assert (sum(trace.calls("device").values()), tally["complete"]) == (operations, complete)
    assert bool(tally["lost_events"]) == (name == "lossy")
    hetrace("repair", name)
    assert_holds(events, trace.events())
    for line in READERS:
        assert hetrace(*line.format(name, name).split(), status=None).returncode in (0, 1), line
    shutil.rmtree(name if name == "compressed" else "out.ctf")


@pytest.mark.unreadable
@pytest.mark.parametrize("mpi", ["openmpi", "mpich"])
def test_a_kept_trace_of_lttngs_reads_as_it_did_though_event_ids_have_moved(mpi):
    trace = unpack(mpi, "1-lttng")
    events = [json.loads(line) for line in Path(f"{mpi}.events").read_text().splitlines()]
    assert_holds(events, trace.events())
    assert trace.fields("MPI_Recv")[0]["source"] == "MPI_ANY_SOURCE"
    assert trace.calls()["MPI_Isend"] == 20
    hetrace("validate", mpi)


def test_the_format_that_is_written_has_its_kept_traces():
    metadata = (record("true").host / "metadata").read_text()
    (version,) = re.findall(r"hetrace_format = (\d+);", metadata)
    assert (FROZEN / f"format-{version}.tar.xz").exists()


def contents(folder):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


@pytest.mark.unreadable
@pytest.mark.parametrize("name", ["plain", "compressed", "killed"])
def test_every_command_refuses_a_newer_trace_by_its_number_and_leaves_it_alone(name):
    metadata = unpack(name).host / "metadata"
    metadata.write_text(metadata.read_text().replace("hetrace_format = 1", "hetrace_format = 3"))
    before = contents(".")
    for line in [*READERS, "repair {}"]:
        done = hetrace(*line.format(name, name).split(), status=2)
        assert "trace format 3, and this hetrace reads up to 2" in done.stderr, line
    assert "trace format 3" in run(BIN / "audit", name, status=99).stderr
    assert contents(".") == before


@pytest.mark.unreadable
@pytest.mark.parametrize(
    ("name", "file", "magic"),
    [
        ("plain", ".session", b"HTS3"),
        ("killed", ".rings/ring-1", b"HTR3"),
        ("compressed", "stream-1-0", struct.pack("I", 0xC1FC1F5C)),
    ],
)
def test_one_newer_file_is_named_and_left_out_and_repair_does_not_touch_it(name, file, magic):
    trace = unpack(name)
    path = trace.host / file
    path.write_bytes(magic + path.read_bytes()[4:])
    before, refusal = contents(name), f"{path} has trace format 3"
    assert refusal in hetrace("tally", name).stderr and not trace.tally()["complete"]
    assert refusal in hetrace("repair", name, status=2).stderr
    assert contents(name) == before


def listed_exports():
    listed = {}
    for word in re.sub("#.*", "", (FROZEN / "exports.txt").read_text()).split():
        if word.endswith(":"):
            names = listed[word[:-1]] = set()
        else:
            names.update(*(listed.get(name, [name]) for name in expand_braces(word)))
    return listed


def test_each_installed_library_exports_what_its_list_says():
    run("cmake", "--install", BUILD, "--prefix", "tree")
    run("cmake", "--install", BUILD, "--prefix", "tree", "--component", "compat")
    libraries = {path.name: path for path in Path("tree").rglob("*.so*") if not path.is_symlink()}
    listed = listed_exports()
    assert set(libraries) == set(listed)
    for name, path in libraries.items():
        lines = run("nm", "-D", "--defined-only", path).stdout.splitlines()
        assert {line.split()[-1] for line in lines} ^ listed[name] == set(), name
    shutil.rmtree("tree")


def test_the_public_headers_compile_alone_in_c_and_c_plus_plus_and_keep_to_our_prefix():
    for header in (ROOT / "include/hetrace").iterdir():
        for language in (["c", "-std=c99"], ["c++", "-std=c++11"]):
            run(
                "clang-19",
                "-x",
                *language,
                "-Wall",
                "-pedantic",
                "-Werror",
                "-fsyntax-only",
                header,
            )
        text = re.sub(r"/\*.*?\*/|\(\*visit\)", "", header.read_text(), flags=re.DOTALL)
        declared = r"(?:#define|struct|enum|^\}) (\w+)|(\w+)\((?![*(\"])|^ +([A-Z]\w+)\b"
        names = {"".join(match) for match in re.findall(declared, text, re.MULTILINE)}
        assert len(names) > 5 and all(name.lower().startswith("hetrace_") for name in names), names


OPTIONS = {
    "record": """output force api mode no-device no-tracing-from-start only skip ranks use-libomp
        transport ring max-size compress python sample telemetry dump hang-timeout""",
    "tally": "format by api top",
    "print": "format from to",
    "diff": "format fail-above",
    **dict.fromkeys(["validate", "explain", "advise"], "format"),
    **dict.fromkeys(["timeline", "flame", "export", "report"], "output"),
    **dict.fromkeys(["ctl", "stacks", "repair", "doctor"], ""),
}
RULES = {
    "validate": {
        "error": """use-after-release double-release out-of-bounds unset-kernel-arg
            mpi-unmatched-message mpi-type-mismatch mpi-collective-mismatch mpi-request-leak""",
        "warning": "leak failed-call potential-deadlock",
    },
    "explain": {"error": "deadlock crash missing-participant", "warning": "unfinished-call"},
    "advise": {
        "": """rebuild-in-loop allocation-in-loop small-transfers redundant-transfer
            sync-after-every-launch device-idle load-imbalance"""
    },
}


def test_the_first_releases_commands_options_and_values_are_still_there():
    for command, options in OPTIONS.items():
        offered = re.findall(r"--([\w-]+)", hetrace(command, "--help").stdout)
        assert set(options.split()) <= set(offered), command
    apis = "opencl,openmp,mpi,cuda,cudart,hip,hsa,ze,nccl,rccl,rocdecode,marker"
    record("true", options=["--api", apis, "--transport", "file", "--dump", "sources,buffers"])
    hetrace("tally", "trace", "--api", f"{apis},python")


@pytest.mark.parametrize("option", OPTIONS["record"].split()[1:])
def test_each_recording_option_has_its_variable(option):
    variable = "HETRACE_" + option.upper().replace("-", "_")
    if option in ("only", "skip"):
        trace = record(
            BIN / "lifecycle", "calls", 1, env={variable: "*Set*" if option == "only" else "clF*"}
        )
        assert trace.fields("process", "instant")[0][option] in ("*Set*", "clF*")
    else:
        assert "?" in record("true", env={variable: "?"}, status=125).stderr


def test_the_first_releases_rules_are_still_there():
    rules = json.loads(hetrace("rules", "--format", "json").stdout)["rules"]
    for severity, names in RULES["validate"].items():
        assert set(names.split()) <= {r["rule"] for r in rules if r["severity"] == severity}
    binary = HETRACE.read_bytes()
    for name in " ".join([*RULES["explain"].values(), *RULES["advise"].values()]).split():
        assert f"{name}\0".encode() in binary


def test_the_first_releases_json_fields_are_still_there():
    def has(document, fields):
        return set(fields.split()) <= set(document)

    trace = unpack("plain")
    assert has(trace.tally(), "schema hosts processes threads events lost_events complete rows")
    for key in ("rank", "process", "thread", "device"):
        fields = f"section api name calls failed total_ns self_ns min_ns max_ns bytes {key}"
        assert all(has(row, fields) for row in trace.tally("--by", key)["rows"])
    assert {row["section"] for row in trace.tally()["rows"]} == {"host", "device", "memory"}
    events = trace.events()
    assert all(has(e, "schema time_ns host pid tid rank api name kind fields") for e in events)
    assert {event["kind"] for event in events} == {"entry", "exit", "device", "instant"}

    record(BIN / "lifecycle", "die", int(signal.SIGSEGV), 1, status=-signal.SIGSEGV)
    for command, name in [("validate", "plain"), ("explain", "trace"), ("advise", "plain")]:
        document = json.loads(hetrace(command, name, "--format", "json", status=None).stdout)
        fields = "rule severity message api call file line rank ranks pid tid time_ns"
        assert document["schema"] == 1 and (document["findings"] or command == "advise")
        assert all(has(finding, fields) for finding in document["findings"])
