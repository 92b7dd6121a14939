"""Times `hetrace validate` on made-up MPI jobs, beside babeltrace2 merely decoding each trace."""

from __future__ import annotations

import statistics
import sys
import tempfile
from pathlib import Path
from typing import Iterator

sys.path.insert(0, str(Path(__file__).parent.parent))

from common import (
    cpu_and_peak,
    make_trace,
    parser_for,
)

ROUNDS = 3
JOBS = ((2500, 10), (5000, 10), (10000, 10), (4, 25000), (4, 50000))
OK = "-> result=0"


def halo(rank: int, size: int, steps: int) -> Iterator[str]:
    """A rank that passes a message round a ring and joins a reduction, on a copy of the world."""
    data, comm, left = "count=8 datatype=MPI_DOUBLE", "comm=0x5000", (rank - 1) % size
    yield f"process {100 + rank} {rank}"
    yield f"1000 = mpi:MPI_Init {OK}"
    yield f"mpi:world job=1 rank={rank} size={size}"
    yield f"mpi:communicator {comm} id=0x8000000000000007 rank={rank} size={size}"
    for _ in range(steps):
        source = f"source=MPI_ANY_SOURCE {comm} request=0x900"
        yield f"= mpi:MPI_Irecv buf=0x100 {data} {source} {OK} request=0x7000"
        yield f"= mpi:MPI_Send buf=0x200 {data} dest={(rank + 1) % size} {comm} {OK}"
        yield f"= mpi:MPI_Wait request=0x7000 {OK} status={{MPI_SOURCE={left}}}"
        yield f"= mpi:MPI_Allreduce sendbuf=0x300 recvbuf=0x400 {data} op=MPI_SUM {comm} {OK}"
    yield f"= mpi:MPI_Finalize {OK}"


def main() -> None:
    parser = parser_for(__doc__)
    build = parser.parse_args().build
    print(" ranks   calls  validate, ns a call   MiB  babeltrace2 takes")
    for size, steps in JOBS:
        with tempfile.TemporaryDirectory() as folder:
            trace = Path(folder, "trace")
            lines = (line for rank in range(size) for line in halo(rank, size, steps))
            make_trace(build, trace, ["use openmpi", *lines])
            ours, theirs = [], []
            for _ in range(ROUNDS):
                ours.append(cpu_and_peak(build / "bin/hetrace", "validate", trace))
                # It takes minutes to merge thousands of streams.
                if size < 100:
                    theirs.append(cpu_and_peak("babeltrace2", trace, "-o", "dummy")[0])
        calls, seconds = size * (4 * steps + 2), statistics.median(s for s, _ in ours)
        peak = max(memory for _, memory in ours)
        ratio = f"{statistics.median(theirs) / seconds:17.1f}x" if theirs else ""
        print(f"{size:6} {calls:7} {seconds * 1e9 / calls:20.0f} {peak:5.0f} {ratio}")


if __name__ == "__main__":
    main()
