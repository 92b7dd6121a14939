"""Records and tallies a billion events from 256 threads with no -o, watching memory and disk."""

from __future__ import annotations

import os
import re
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

sys.path.insert(0, str(Path(__file__).parent.parent))

from common import parser_for

MIB = 2**20


class Peaks(NamedTuple):
    seconds: float
    memory: float
    disk: float
    stderr: str


def family(pid: int) -> list[int]:
    """All of the launcher's helpers, and the program, are children of its first thread."""
    return [pid, *map(int, Path(f"/proc/{pid}/task/{pid}/children").read_text().split())]


def memory_of(pid: int) -> int:
    """Its share of all that it maps, but for shared memory, which is counted by its files."""
    with suppress(OSError):
        text = Path(f"/proc/{pid}/smaps_rollup").read_text()
        return sum(int(kib) for kib in re.findall(r"Pss_(?:Anon|File): +(\d+)", text)) * 1024
    return 0


def space_in(folder: str) -> int:
    space = 0
    for parent, _, names in os.walk(folder):
        for name in names:
            with suppress(OSError):
                space += os.lstat(os.path.join(parent, name)).st_blocks * 512
    return space


def watch(*command: object) -> Peaks:
    memory = disk = 0
    start = time.perf_counter()
    with tempfile.TemporaryDirectory() as work, tempfile.TemporaryDirectory(dir="/dev/shm") as shm:
        job = subprocess.Popen(
            list(map(str, command)),
            env={**os.environ, "TMPDIR": work, "HETRACE_SPOOL": shm},
            stdout=subprocess.DEVNULL,
            stderr=subprocess.PIPE,
            text=True,
        )
        while job.poll() is None:
            memory = max(memory, sum(map(memory_of, family(job.pid))) + space_in(shm))
            disk = max(disk, space_in(work))
            time.sleep(0.05)
        stderr = job.communicate()[1]
    if job.returncode:
        sys.exit(stderr)
    return Peaks(time.perf_counter() - start, memory / MIB, disk / MIB, stderr)


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("--events", type=int, default=10**9)
    parser.add_argument("--threads", type=int, default=256)
    args = parser.parse_args()

    print("        events  seconds  untraced  peak MiB  untraced  on disk")
    for events in (args.events // 10, args.events, args.events * 2):
        calls = -(-events // (2 * args.threads))
        loop = (args.build / "bench/set_arg", calls, args.threads)
        alone, traced = watch(*loop), watch(args.build / "bin/hetrace", "--", *loop)
        row = rf"(?m)^clSetKernelArg .* {calls * args.threads:,} "
        if not re.search(row, traced.stderr) or re.search("lost|lacks|Unfinished", traced.stderr):
            sys.exit(f"the tally is wrong:\n{traced.stderr}")
        print(
            f"{2 * calls * args.threads:14,}{traced.seconds:9.1f}{alone.seconds:10.1f}"
            f"{traced.memory:10.0f}{alone.memory:10.0f}{traced.disk:9.0f}",
            flush=True,
        )


if __name__ == "__main__":
    main()
