"""Running hetrace as a user does, and reading what it wrote."""

import json
import os
import signal
import subprocess
import time
from collections import Counter
from contextlib import suppress
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
BUILD = Path(os.environ.get("TEST_BUILD", ROOT / "build"))
HETRACE = BUILD / "bin/hetrace"
LIBRARY = BUILD / "lib/libhetrace.so"
BIN = BUILD / "tests/bin"
LLVM_OPENMP = os.environ.get("TEST_LLVM_OPENMP", BUILD / "deps/llvm-openmp/usr/lib/llvm-19/lib")

MPIRUN = {
    "openmpi": [
        *("mpirun.openmpi", "--allow-run-as-root", "--oversubscribe", "--bind-to", "none"),
        *("--mca", "btl", "self,vader", "--mca", "oob_tcp_if_include", "lo"),
        *("--mca", "pml", "ob1", "--mca", "mpi_yield_when_idle", "1"),
    ],
    "mpich": ["env", "UCX_TLS=sm,self", "mpirun.mpich", "-launcher", "fork"],
}

# Now and then Open MPI's mpirun hangs after a job has died, with every rank gone.
LIMIT = ["timeout", "--foreground", "--kill-after=5", "60"]


def environment(extra=None):
    return {**os.environ, **{key: str(value) for key, value in (extra or {}).items()}}


def run(*command, env=None, status=0, **options):
    """Runs a command to its end. A `status` of None accepts any."""
    options.setdefault("stdin", None if "input" in options else subprocess.DEVNULL)
    done = subprocess.run(
        [word if isinstance(word, bytes) else str(word) for word in command],
        env=environment(env),
        capture_output=True,
        encoding="utf-8",
        errors="surrogateescape",
        timeout=300,
        **options,
    )
    assert status in (None, done.returncode), f"status {done.returncode}\n{done.stderr[-3000:]}"
    return done


def start(*command, env=None, **options):
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    return subprocess.Popen(
        list(map(str, command)), env=environment(env), text=True, **{**pipes, **options}
    )


def hetrace(*arguments, **options):
    return run(HETRACE, *arguments, **options)


def wait_until(condition):
    """Returns the first true value that it gives."""
    deadline = time.monotonic() + 60
    while not (value := condition()):
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.005)
    return value


def has_live_thread(session):
    for path in Path("/proc").glob("[0-9]*"):
        with suppress(OSError, ValueError):
            state, _, _, its_session = (path / "stat").read_text().rpartition(")")[2].split()[:4]
            if int(its_session) == session and (state != "Z" or len(os.listdir(path / "task")) > 1):
                return True
    return False


def kill_job(process):
    """Kills what was started in a new session. Its helpers hold their locks until they are dead."""
    os.killpg(process.pid, signal.SIGKILL)
    wait_until(lambda: not has_live_thread(process.pid))
    return process.communicate()


class Trace:
    def __init__(self, path="trace", done=None):
        self.path = Path(path)
        self.stdout, self.stderr = (done.stdout, done.stderr) if done else ("", "")

    @property
    def host(self):
        (folder,) = (path for path in self.path.iterdir() if not path.name.startswith("."))
        return folder

    def tally(self, *options):
        return json.loads(hetrace("tally", self.path, "--format", "json", *options).stdout)

    def rows(self, section="host", api="all"):
        rows = self.tally("--api", api)["rows"]
        return {row["name"]: row for row in rows if row["section"] == section}

    def column(self, key, section="host", api="all"):
        return {name: row[key] for name, row in self.rows(section, api).items()}

    def calls(self, section="host", api="all"):
        return self.column("calls", section, api)

    def events(self, name=None, kind=None, options=()):
        lines = hetrace("print", self.path, "--format", "jsonl", *options).stdout.split("\n")[:-1]
        events = map(json.loads, lines)
        return [e for e in events if name in (None, e["name"]) and kind in (None, e["kind"])]

    def fields(self, name, kind="entry"):
        return [event["fields"] for event in self.events(name, kind)]

    def assert_whole(self):
        tally = self.tally()
        assert (tally["complete"], tally["lost_events"]) == (True, 0)
        assert not any(row["unfinished"] for row in tally["rows"])
        return self


def record(*command, options=(), output="trace", **keywords):
    done = hetrace("record", "-o", output, *options, "--", *command, **keywords)
    return Trace(output, done)


def record_unnoticed(*command, options=(), **keywords):
    """Records a program that must print just what it prints untraced."""
    alone = run(*command, **keywords)
    trace = record(*command, options=options, **keywords)
    assert (trace.stdout, trace.stderr) == (alone.stdout, alone.stderr)
    return trace.assert_whole()


def preloaded(output="trace"):
    return {"LD_PRELOAD": LIBRARY, "HETRACE_OUTPUT": output}


def count_with_uftrace(pattern, command, launcher):
    """The calls that match, as a tool that shares nothing with ours counts them in each rank."""
    script = 'exec uftrace record -d "uftrace-$$" --force --no-event "$@"'
    run(*launcher, "sh", "-c", script, "sh", "-F", pattern, "-D", "1", *command)
    counts = Counter()
    for folder in Path().glob("uftrace-*"):
        for line in run("uftrace", "report", "-d", folder, "-f", "call").stdout.splitlines()[2:]:
            calls, name = line.split()
            counts[name] += int(calls)
    return dict(counts)


def count_with_ltrace(pattern, command, env=None):
    """Breakpoints in the library itself, which also see calls through a pointer."""
    run("ltrace", "-f", "-c", "-L", "-x", pattern, "-o", "ltrace.txt", *command, env=env)
    rows = (line.split() for line in Path("ltrace.txt").read_text().splitlines()[2:-2])
    return {row[4]: int(row[3]) for row in rows}
