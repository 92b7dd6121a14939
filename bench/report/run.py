"""Times `hetrace report` beside babeltrace2 merely decoding, and sizes it on extreme traces."""

from __future__ import annotations

import shutil
import statistics
import sys
import tempfile
from pathlib import Path
from typing import Iterable, Iterator

sys.path.insert(0, str(Path(__file__).parent.parent))

from common import (
    cpu_and_peak,
    make_trace,
    parser_for,
)

ROUNDS = 3
LIMIT = 5_000_000


def kernel(name: str, begin: int) -> str:
    return f'opencl:kernel name="{name}" begin_ns={begin} end_ns={begin + 5}'


def many_ranks(size: int) -> Iterator[str]:
    """Each runs a kernel, and sends to two ranks that are far away."""
    yield "use openmpi"
    for rank in range(size):
        yield f"process {100 + rank} {rank}\n1000 = mpi:MPI_Init -> result=0"
        yield f"mpi:world job=1 rank={rank} size={size}\n{kernel('k', 1000)}"
        for peer in (rank * 131 % size, rank * 257 % size):
            yield f"= mpi:MPI_Send count=9 datatype=MPI_INT dest={peer} comm=MPI_COMM_WORLD ->"


def many_names(count: int, length: int) -> Iterator[str]:
    """`<` is what grows most when it is escaped."""
    for i in range(count):
        name = str(i).rjust(length, "<")
        yield f'> marker:range name="{name}"\n<' if i % 2 else kernel(name, 10 * i)


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("--calls", type=int, default=500_000)
    parser.add_argument("--ranks", type=int, default=10_000)
    parser.add_argument("--names", type=int, default=1_000_000)
    options = parser.parse_args()
    hetrace = options.build / "bin/hetrace"

    with tempfile.TemporaryDirectory() as folder:
        trace, page = Path(folder, "trace"), Path(folder, "report.html")
        report = (hetrace, "report", trace, "-o", page)
        loop = (options.build / "bench/set_arg", options.calls, 1)
        cpu_and_peak(hetrace, "record", "-o", trace, "--", *loop)
        decode = ("babeltrace2", trace, "-o", "dummy")
        rounds = [(cpu_and_peak(*report)[0], cpu_and_peak(*decode)[0]) for _ in range(ROUNDS)]
        ours, theirs = map(statistics.median, zip(*rounds))
        print(f"{ours * 1e9 / options.calls:.0f} ns a call, {ours / theirs:.2f} of babeltrace2's")

        extremes: dict[str, Iterable[str]] = {
            f"{options.ranks:,} ranks": many_ranks(options.ranks),
            f"{options.names:,} names": many_names(options.names, 8),
            "40 names of 1 MB": many_names(40, 1_000_000),
        }
        for title, lines in extremes.items():
            shutil.rmtree(trace)
            make_trace(options.build, trace, lines)
            seconds, peak = cpu_and_peak(*report)
            size = page.stat().st_size
            print(f"{title:20} {size / 1e6:5.2f} MB {seconds:6.1f} s {peak:6.0f} MiB")
            if size >= LIMIT:
                raise SystemExit("the page is too large")


if __name__ == "__main__":
    main()
