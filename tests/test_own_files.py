"""hetrace deletes only what it wrote."""

import os
import re
import shutil
from pathlib import Path

import pytest

from harness import BIN, HETRACE, MPIRUN, Trace, hetrace, preloaded, record, run
from lttng_user import AS_USER

LIFECYCLE = BIN / "lifecycle"

# Each is one step away from a name of ours.
MINE = [
    "notes.txt",
    ".notes",
    "metadata.bak",
    "stream-1-0.copy",
    "plots/stream-1-0",
    "dumps/1-000001-source.cl.mine",
    ".rings/ring-of-mine",
]


def plant(host):
    for name in MINE:
        (host / name).parent.mkdir(exist_ok=True)
        (host / name).write_text(name)


def files_in(folder):
    return {str(path.relative_to(folder)) for path in folder.rglob("*") if not path.is_dir()}


def assert_kept(host):
    assert [(host / name).read_text() for name in MINE] == MINE

    # babeltrace2 refuses a host's folder that holds other files, so there is no comparing with it.
    shutil.rmtree("trace")


@pytest.mark.parametrize("launcher", [True, False])
def test_force_leaves_the_users_files_in_a_hosts_folder(launcher):
    host = record(LIFECYCLE, "calls", 3).host
    plant(host)
    if launcher:
        assert record(LIFECYCLE, "calls", 5, options=["--force"]).stderr == ""
    else:
        assert run(LIFECYCLE, "calls", 5, env={**preloaded(), "HETRACE_FORCE": 1}).stderr == ""
    assert Trace().assert_whole().calls() == {"clSetKernelArg": 5}
    assert_kept(host)


def test_ranks_that_start_at_once_share_a_hosts_folder_that_was_left():
    host = record(LIFECYCLE, "calls", 3).host
    plant(host)
    recorder = [HETRACE, "record", "-o", "trace", "--force", "--"]
    assert run(*MPIRUN["mpich"], "-n", 8, *recorder, LIFECYCLE, "calls", 5).stderr == ""
    assert Trace().assert_whole().calls() == {"clSetKernelArg": 40}
    assert not list(host.glob(".mov*")) and not list(host.parent.glob(".new*"))
    assert_kept(host)


@pytest.mark.parametrize(
    "options",
    [
        ["--dump", "sources,buffers", "--compress", "--hang-timeout", 100, "--telemetry"],
        ["--ring", "4K", "--sample", 100],
        ["--transport", "lttng"],
    ],
    ids=["dumps", "ring", "lttng"],
)
def test_force_leaves_nothing_of_the_earlier_run(options):
    # With no spool, the files that would be in it are in the host's folder.
    variables = {"HETRACE_SPOOL": "/nowhere", "LTTNG_HOME": os.environ["TMPDIR"]}
    run(*AS_USER, HETRACE, "record", "-o", "trace", *options, "--", BIN / "saxpy", env=variables)
    host = next(Path("trace").glob("*/.session")).parent
    host.rename("trace/elsewhere")
    if "lttng" in options:
        Path(f"{host}.lttng").rename("trace/elsewhere.lttng")
    record("true", options=["--force"])
    assert sorted(os.listdir("trace")) == [".finished", ".job", host.name]


def test_force_removes_the_damage_that_repair_set_aside_but_not_the_users_file():
    host = record(LIFECYCLE, "calls", 3).host
    with next(host.glob("stream-*")).open("ab") as stream:
        stream.write(b"damage")
    (host / "notes").write_text("mine")
    hetrace("repair", "trace")
    assert len(list(host.glob(".aside-*"))) == 2
    record(LIFECYCLE, "calls", 4, options=["--force"])
    assert [file.read_text() for file in host.glob(".aside-*")] == ["mine"]


def test_force_leaves_a_hidden_copy_and_the_trace_that_a_link_leads_to():
    other = record(LIFECYCLE, "calls", 3, output="other").host
    before = files_in(other)
    record(LIFECYCLE, "calls", 4)
    Path("trace/lent").symlink_to(other.resolve())
    shutil.copytree(other, "trace/.backup")
    assert record(LIFECYCLE, "calls", 5, options=["--force"]).calls() == {"clSetKernelArg": 5}
    assert files_in(other) == files_in(Path("trace/.backup")) == before


def test_a_file_of_the_users_is_not_written_over_to_make_a_hosts_folder():
    host = record("true").host
    shutil.rmtree("trace")
    host.mkdir(parents=True)
    (host / "metadata").write_text("mine")
    assert re.search("cannot write trace: File exists", record("true", status=125).stderr)
    assert files_in(Path("trace")) == {f"{host.name}/metadata"}
    assert (host / "metadata").read_text() == "mine"


@pytest.mark.parametrize("was_there", [True, False])
def test_a_run_that_cannot_start_removes_only_a_folder_that_it_made(was_there):
    Path("broken").write_text("#!/no/such/interpreter\n")
    Path("broken").chmod(0o700)
    if was_there:
        Path("trace").mkdir()
    record("./broken", status=127)
    assert Path("trace").exists() == was_there


@pytest.mark.parametrize("name", ["hetrace-results-of-march", "hetrace-0123456789abcdef"])
def test_a_folder_that_only_looks_like_an_abandoned_spool_stays(name):
    folder = Path(os.environ["HETRACE_SPOOL"], name)
    folder.mkdir()
    (folder / "notes").write_text("mine")
    os.utime(folder, (0, 0))
    record("true")
    assert (folder / "notes").read_text() == "mine"
    shutil.rmtree(folder)


@pytest.mark.parametrize("output", ["out.ctf", "out.rpd"])
def test_an_export_that_is_refused_leaves_what_was_there(output):
    record(LIFECYCLE, "calls", 3)
    mine = Path(output, "notes") if output == "out.ctf" else Path(output)
    mine.parent.mkdir(exist_ok=True)
    mine.write_text("no trace, and no database\n" * 10)
    hetrace("export", "trace", "-o", output, status=2)
    assert mine.read_text() == "no trace, and no database\n" * 10
