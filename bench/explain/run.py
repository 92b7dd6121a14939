"""Times `explain` on hung jobs of two sizes, and measures what --hang-timeout costs a busy one."""

from __future__ import annotations

import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parent.parent))

from common import (
    cpu_and_peak,
    make_trace,
    parser_for,
)

ROUNDS = 3
STEPS = 20
TIMEOUT = 4
WORLD = "comm=MPI_COMM_WORLD"

ENDINGS: dict[str, Callable[[int, int], str]] = {
    "one rank absent": lambda rank, _: "" if rank == 3 else f"> mpi:MPI_Barrier {WORLD}",
    "one long cycle": lambda rank, size: f"> mpi:MPI_Recv source={(rank + 1) % size} {WORLD}",
}


def job(size: int, ending: Callable[[int, int], str]) -> Iterator[str]:
    yield "use openmpi"
    for rank in range(size):
        yield f"host n{rank // 100}\nprocess {rank + 1} {rank}\n10 = mpi:MPI_Init"
        yield f"mpi:world job=1 rank={rank} size={size}"
        yield from [f"= mpi:MPI_Allreduce {WORLD}"] * STEPS
        yield ending(rank, size)


def time_explain(build: Path, folder: Path) -> None:
    resource.setrlimit(resource.RLIMIT_NOFILE, (1024, 1024))
    for name, ending in ENDINGS.items():
        figures = []
        for size in (1000, 10000):
            trace = folder / f"{name} {size}"
            make_trace(build, trace, job(size, ending))
            command = (build / "bin/hetrace", "explain", trace)
            figures.append(
                sorted(cpu_and_peak(*command, status=1) for _ in range(ROUNDS))[ROUNDS // 2]
            )
        (small, few), (large, many) = figures
        print(
            f"{name:17} 1,000 ranks {small:5.2f} s {few:4.0f} MiB; 10,000 ranks {large:5.2f} s "
            f"{many:4.0f} MiB; {large / small:4.1f}x the time, {many / few:4.1f}x the memory"
        )


def launcher_load(*command: object) -> float:
    """The share of one core that the launcher's own threads take."""
    with subprocess.Popen(list(map(str, command)), stderr=subprocess.DEVNULL) as launcher:

        def used() -> int:
            files = Path(f"/proc/{launcher.pid}/task").glob("*/schedstat")
            return sum(int(file.read_text().split()[0]) for file in files)

        time.sleep(1)
        before = used()
        time.sleep(TIMEOUT)
        load = (used() - before) / 1e9 / TIMEOUT
        launcher.terminate()
    return load


def time_watching(build: Path, folder: Path) -> None:
    programs = {
        "calls in a loop": (build / "bench/set_arg", 10**12, 1),
        "computing": (sys.executable, "-c", "while True: pass"),
    }
    record = (build / "bin/hetrace", "record", "--force", "--ring", "16M", "-o", folder / "busy")
    for name, program in programs.items():
        without = launcher_load(*record, "--", *program)
        watching = launcher_load(*record, "--hang-timeout", TIMEOUT, "--", *program)
        print(f"{name:17} the launcher takes {without:.2%} of a core, {watching:.2%} if it watches")


def main() -> None:
    parser = parser_for(__doc__)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        time_explain(options.build, Path(folder))
        time_watching(options.build, Path(folder))


if __name__ == "__main__":
    main()
