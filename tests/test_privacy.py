"""What hetrace writes is its owner's alone, is cleaned up, and holds nothing of the environment."""

import os
import re
import shutil
import signal
import sys
import time
from contextlib import suppress
from pathlib import Path

import pytest

from cluster import Cluster
from harness import (
    BIN,
    BUILD,
    HETRACE,
    Trace,
    hetrace,
    kill_job,
    preloaded,
    record,
    start,
    wait_until,
)
from lttng_user import HIDDEN_ROOT
from test_hosts import RECORD, running

LIFECYCLE = BIN / "lifecycle"

# In the variable's name and in its value. Any eight bytes of it count, as a register's worth.
SECRET = "Zq7Kw2Xv9Jp4Yh6Bt3Ng8Rm5"
PIECES = [SECRET[at : at + 8].encode() for at in range(len(SECRET) - 7)]
PIECES += [piece.hex().encode() for piece in PIECES[::8]]


@pytest.fixture(autouse=True)
def careless_user(monkeypatch):
    monkeypatch.setenv(f"TOKEN_{SECRET}", SECRET * 4)
    earlier = os.umask(0)
    yield
    os.umask(earlier)


def spools():
    return list(Path(os.environ["HETRACE_SPOOL"]).iterdir())


def scratch():
    return list(Path(os.environ["TMPDIR"]).glob("hetrace*"))


def inspect(*roots):
    """Returns the names that it saw. Sockets and LTTng's files are guarded by their folders."""
    seen = set()
    inside = (
        Path(folder, name)
        for root in roots
        for folder, folders, files in os.walk(root)
        for name in folders + files
    )
    for path in (*map(Path, roots), *inside):
        with suppress(FileNotFoundError):
            if not path.is_symlink():
                lttngs = any(re.match(r"\.lttng|hetrace-lttng-", up.name) for up in path.parents)
                assert lttngs or path.is_socket() or not path.stat().st_mode & 0o077, path
                data = path.read_bytes() if path.is_file() else b""
                assert not any(piece in data for piece in PIECES), path
                seen.add(path.name)
    return seen


PYTHON = """
import ctypes, os, sys
def work(environment): return sum(len(value) for _ in range(3000) for value in environment.values())
work(dict(os.environ))
ctypes.CDLL("libOpenCL.so.1").clFinish(None)
print(os.getpid(), flush=True)
sys.stdin.readline()
ctypes.string_at(8)
"""


def test_all_that_a_run_with_every_option_makes_is_private_and_holds_no_secret():
    options = "--python calls --only work,cl* --sample 500 --telemetry --hang-timeout 600 --ring 1M"
    job = start(*RECORD[:-1], *options.split(), "--", sys.executable, "-c", PYTHON)
    job.stdout.readline()
    for command in ("ctl stop", "ctl start", "stacks", "explain"):
        hetrace(*command.split(), "trace", status=None)
    wait_until(lambda: {".serving", ".trimmer", "ring-1"} <= inspect("trace", *spools()))
    assert {".switch", ".alive"} <= inspect("trace", *spools())
    job.communicate("\n")
    assert job.returncode == -signal.SIGSEGV and not spools()

    left = {name for name in inspect("trace") if name.startswith(".")}
    assert left == {".job", ".finished", ".session", ".ends", ".processes", ".switches", ".watched"}
    assert Trace().events("context") and "work" in " ".join(Trace().calls())
    for line in (
        "flame trace -o out.svg",
        "flame trace -o out.folded",
        "export trace -o out.pstats",
    ):
        hetrace(*line.split())
    assert len(inspect(*Path().glob("out.*"))) == 3
    shutil.rmtree("trace")


def test_dumps_and_all_that_is_made_from_a_trace_are_private():
    options = ["--compress", "--dump", "sources,buffers"]
    record(BIN / "opencl_work", "kernels", 2, options=options)
    outputs = {"timeline": "pftrace json", "report": "html", "export": "rpd ctf"}
    for command, extensions in outputs.items():
        for extension in extensions.split():
            hetrace(command, "trace", "-o", f"out.{extension}")
    hetrace("iprof", "--", "-r", "trace", "--analysis-output", "out.txt")
    with open(next(Trace().host.glob("stream-*")), "ab") as stream:
        stream.write(b"damage")
    hetrace("repair", "trace")
    seen = inspect(*Path().iterdir())
    assert "dumps" in seen and sum(name.startswith(("out.", ".aside-")) for name in seen) == 7
    shutil.rmtree("trace")


def test_a_file_that_the_user_has_made_keeps_its_mode():
    record(LIFECYCLE, "calls", 1)
    for command, name in [("report", "shared.html"), ("export", "shared.rpd")]:
        Path(name).touch(0o644)
        hetrace(command, "trace", "-o", name)
        assert Path(name).stat().st_mode & 0o777 == 0o644


@pytest.mark.parametrize(
    ("way", "made"),
    [
        ([HETRACE], "ring-1"),
        ([*HIDDEN_ROOT, HETRACE, "-o", "trace", "--transport", "lttng"], ".lttng"),
        (["env", *(f"{name}={value}" for name, value in preloaded().items())], ".rings"),
        ([BUILD / "compat/bin/runTracer.sh", "-o", "trace.rpd"], "trace.rpd"),
        (["env", "THAPI_HOME=.", BUILD / "compat/bin/iprof"], "thapi-traces"),
    ],
    ids=["temporary", "lttng", "no launcher", "rpd", "iprof"],
)
def test_each_way_of_recording_is_private_while_it_runs_and_leaves_only_its_result(way, made):
    dashes = ["--"] * (HETRACE in way or "iprof" in str(way[-1]))
    job = start(*way, *dashes, LIFECYCLE, "wait_for_input", 10)
    job.stdout.readline()
    wait_until(lambda: made in inspect(*Path().iterdir(), *spools(), *scratch()))
    job.communicate("\n")
    assert job.returncode == 0
    wait_until(lambda: not spools() and not scratch())
    assert not inspect(*Path().iterdir()) & {".alive", ".serving", ".switch", ".requests", "ring-1"}
    shutil.rmtree("trace", ignore_errors=True)


def test_other_hosts_keep_their_files_private_too():
    cluster = Cluster()
    try:
        job = [*cluster.mpirun("mpich"), BIN / "hosts_job_mpich", "stuck"]
        with running(*cluster.on("login"), *RECORD[:-1], "--telemetry", "--", *job) as live:
            assert live.stdout.read(3 * len("ready\n")).count("ready") == 3
            memory = [Path(f"/proc/{pid}/root/dev/shm") for pid in cluster.pids.values()]
            wait_until(lambda: len(cluster.memory_in_use()) == 4)
            hetrace("explain", "trace", status=None)
            seen = inspect("trace", *(path for shm in memory for path in shm.glob("hetrace-*")))
            assert {"alder", "ring-1", ".requests"} <= seen

            # Its locks and its memory cannot be seen from here, but it is not dead.
            assert "still being" in hetrace("repair", "trace/alder", status=2).stderr
        wait_until(lambda: not cluster.memory_in_use())
        assert "stream-1-0" in inspect("trace")
    finally:
        cluster.close()
        shutil.rmtree("trace", ignore_errors=True)


def test_the_spool_of_a_killed_run_stays_as_long_as_its_trace_may_need_it():
    def is_there_after(hours):
        os.utime(spool, (time.time() - 3600 * hours,) * 2)
        hetrace("--", "true")
        return spool.exists()

    job = start(*RECORD, LIFECYCLE, "wait_for_input", 1, start_new_session=True)
    job.stdout.readline()
    (spool,) = spools()
    Path("trace").rename("moved")
    assert is_there_after(100)
    kill_job(job)
    assert is_there_after(1) and Trace("moved").calls() == {"clSetKernelArg": 1}
    Path("moved").rename("trace")
    assert is_there_after(100)
    shutil.rmtree("trace")
    assert not is_there_after(100)


def test_a_list_that_is_said_to_be_too_long_stops_short_of_the_environment():
    (entry,) = record(BIN / "awkward", "list_past_the_stack").events(kind="entry")
    assert entry["unreadable"] == ["event_wait_list"] and "stream-1-0" in inspect("trace")


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_a_reader_that_is_interrupted_removes_its_copy_of_another_tools_trace(number):
    record(LIFECYCLE, "calls", 3000)
    hetrace("export", "trace", "-o", "trace.rpd")
    shutil.rmtree("trace")
    reader = start("env", "--default-signal", HETRACE, "print", "trace.rpd")
    reader.stdout.readline()
    assert "metadata" in inspect(*scratch())
    reader.send_signal(number)
    assert (reader.wait(), scratch()) == (-number, [])
