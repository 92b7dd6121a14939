"""Times tally, validate and explain on made-up jobs of up to 10,000 ranks, with 1,024 descriptors.

Each job ends in a deadlock, and its hosts' clocks disagree, so each command does all of its work.
"""

from __future__ import annotations

import random
import statistics
import sys
import tempfile
from pathlib import Path
from typing import Iterator

sys.path.insert(0, str(Path(__file__).parent.parent))

from common import (
    bytes_in,
    make_trace,
    parser_for,
    run_with_peak,
)

RANKS_A_HOST = 50
STEP_NS = 10**6
DATA = "count=8 datatype=MPI_DOUBLE comm=MPI_COMM_WORLD"
VERDICTS = {"tally": (0, "MPI_Recv"), "validate": (1, "deadlock"), "explain": (1, "deadlock")}


def story(rank: int, size: int, steps: int) -> Iterator[str]:
    """A rank that passes messages round a ring and sums, and at last waits for the wrong side."""
    host = rank // RANKS_A_HOST
    clock = random.Random(host)
    offset, rate = 10**18 + clock.randrange(10**10), 1 + clock.uniform(-2e-5, 2e-5)
    left, right = (rank - 1) % size, (rank + 1) % size

    def call(begin: int, end: int, text: str) -> str:
        return f"{offset + int(begin * rate)} > mpi:{text}\n{offset + int(end * rate)} < result=0"

    yield f"host node{host}\nprocess {100 + rank} {rank}"
    yield call(0, 1000, "MPI_Init")
    yield f"mpi:world job=1 rank={rank} size={size}"
    for now in range(STEP_NS, (steps + 1) * STEP_NS, STEP_NS):
        yield call(now, now + 500, f"MPI_Send buf=0x100 dest={right} {DATA}")
        yield call(now + 600, now + 3000, f"MPI_Recv buf=0x200 source={left} {DATA}")
        yield call(
            now + 4000, now + 30000, f"MPI_Allreduce sendbuf=8 recvbuf=512 op=MPI_SUM {DATA}"
        )
    yield f"> mpi:MPI_Recv buf=0x200 source={right} {DATA}"


def cost(hetrace: Path, command: str, trace: Path) -> tuple[float, float]:
    """Processor seconds and peak MiB of a command that gives the right answer."""
    status, sign = VERDICTS[command]
    limited = ("prlimit", "--nofile=1024", hetrace, command, trace)
    done, peak = run_with_peak(*limited, status=status, keep=True)
    if sign not in done.stdout or "hetrace:" in done.stderr:
        raise SystemExit(f"{command} went wrong:\n{done.stdout[:500]}{done.stderr[:500]}")
    return done.cpu, peak


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("--ranks", type=int, nargs="+", default=[1000, 3000, 10000])
    parser.add_argument("--steps", type=int, default=20, help="of three calls, in each rank")
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()

    costs: dict[tuple[str, int], list[tuple[float, float]]] = {}
    with tempfile.TemporaryDirectory() as folder:
        print(" ranks   files  stream MiB  metadata MiB")
        for size in options.ranks:
            trace = Path(folder, str(size))
            lines = (line for rank in range(size) for line in story(rank, size, options.steps))
            make_trace(options.build, trace, ["use openmpi", *lines])
            streams, metadata = (bytes_in(trace, name) / 2**20 for name in ("stream-*", "metadata"))
            print(f"{size:6} {len(list(trace.glob('*/*'))):7} {streams:11.1f} {metadata:13.1f}")
        for _ in range(options.rounds):
            for command in VERDICTS:
                for size in options.ranks:
                    taken = cost(options.build / "bin/hetrace", command, Path(folder, str(size)))
                    costs.setdefault((command, size), []).append(taken)

    print("\ncommand   ranks  seconds    MiB  for each rank, against the smallest job")
    for (command, size), runs in costs.items():
        least = options.ranks[0]
        seconds, memory = map(statistics.median, zip(*runs))
        base_seconds, base_memory = map(statistics.median, zip(*costs[command, least]))
        time_ratio = seconds / max(base_seconds, 0.01) * least / size
        print(
            f"{command:8} {size:6} {seconds:8.2f} {memory:6.0f}"
            f"  time {time_ratio:.2f}x, memory {memory / base_memory * least / size:.2f}x"
        )


if __name__ == "__main__":
    main()
