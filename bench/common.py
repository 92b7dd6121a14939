"""What every benchmark does: running commands, and saying what they took."""

from __future__ import annotations

import argparse
import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

MPIRUN = [
    *("mpirun.openmpi", "--allow-run-as-root", "--oversubscribe", "--bind-to", "none", "-n", "2"),
    *("--mca", "btl", "self,vader", "--mca", "oob_tcp_if_include", "lo", "--mca", "pml", "ob1"),
]


class Usage(NamedTuple):
    stdout: str
    stderr: str
    seconds: float
    cpu: float  # seconds, with all that the command waited for


def parser_for(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--build", type=lambda text: Path(text).resolve(), default="build")
    return parser


def children_cpu() -> float:
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])


def run(*command: object, status: int | None = 0, keep: bool = True) -> Usage:
    """Any other status ends the benchmark. Unless it is to `keep` it, stdout is thrown away."""
    words = list(map(str, command))
    output = subprocess.PIPE if keep else subprocess.DEVNULL
    cpu, start = children_cpu(), time.perf_counter()
    done = subprocess.run(words, stdin=subprocess.DEVNULL, stdout=output, stderr=subprocess.PIPE)
    seconds = time.perf_counter() - start
    stdout, stderr = ((text or b"").decode(errors="replace") for text in (done.stdout, done.stderr))
    if status not in (None, done.returncode):
        sys.exit(f"{' '.join(words)} gave status {done.returncode}\n{stderr[-2000:]}")
    return Usage(stdout, stderr, seconds, children_cpu() - cpu)


def output_of(*command: object) -> str:
    return run(*command).stdout


def run_with_peak(*command: object, status: int = 0, keep: bool = False) -> tuple[Usage, float]:
    """With its peak memory in MiB, which a child of this process would count as at least ours."""
    with tempfile.NamedTemporaryFile("r") as peak:
        usage = run("/usr/bin/time", "-qf%M", "-o", peak.name, *command, status=status, keep=keep)
        return usage, int(peak.read()) / 1024


def cpu_and_peak(*command: object, status: int = 0) -> tuple[float, float]:
    usage, peak = run_with_peak(*command, status=status)
    return usage.cpu, peak


def make_trace(build: Path, trace: Path, lines: Iterable[str]) -> None:
    maker = [build / "tests/bin/make_trace", trace]
    subprocess.run(maker, input="\n".join(lines), text=True, check=True)


def bytes_in(folder: Path, pattern: str = "*") -> int:
    return sum(path.stat().st_size for path in folder.rglob(pattern) if path.is_file())
