"""What librpd_tracer.so costs the program beside hetrace, and the writer beside SQLite alone."""

from __future__ import annotations

import sqlite3
import statistics
import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parent.parent))

from common import (
    output_of,
    parser_for,
    run,
)


def check(file: Path, calls: int) -> None:
    with closing(sqlite3.connect(file)) as database:
        query = "SELECT count(*) FROM api WHERE apiName = 'clSetKernelArg'"
        (kept,) = database.execute(query).fetchone()
    if kept != calls:
        sys.exit(f"{file.name} has {kept} of {calls} calls")


def copy_rows(source: Path, target: Path) -> float:
    """The floor: SQLite moves the finished rows between two files, with nothing to work out."""
    with closing(sqlite3.connect(target)) as database:
        database.execute("ATTACH ? AS source", (str(source),))
        before = time.process_time()
        for table in ("rocpd_ustring", "rocpd_api"):
            database.execute(f"INSERT INTO {table} SELECT * FROM source.{table} WHERE id")
        database.commit()
        return time.process_time() - before


def one_round(build: Path, work: Path, calls: int) -> list[float]:
    hetrace, launcher = build / "bin/hetrace", build / "compat/bin/runTracer.sh"
    loop = (build / "bench/set_arg", calls, 1)
    trace, live, exported, copy = (work / name for name in ("t", "a.rpd", "b.rpd", "c.rpd"))

    alone = float(output_of(*loop))
    recorded = float(output_of(hetrace, "record", "-o", trace, "--", *loop)) - alone
    dropped_in = float(output_of(launcher, "-o", live, *loop)) - alone
    exporting = run(hetrace, "export", trace, "-o", exported).cpu
    reading = run(hetrace, "tally", exported).cpu
    run(launcher, "-o", copy, "true")
    floor = copy_rows(exported, copy)
    for file in (live, exported):
        check(file, calls)
    return [recorded, dropped_in, exporting, floor, reading]


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("--calls", type=int, default=500_000)
    parser.add_argument("--rounds", type=int, default=5)
    options = parser.parse_args()

    rounds = []
    for _ in range(options.rounds):
        with tempfile.TemporaryDirectory() as work:
            rounds.append(one_round(options.build, Path(work), options.calls))
    recorded, dropped_in, exporting, floor, reading = map(statistics.median, zip(*rounds))
    print(f"librpd_tracer.so adds {dropped_in:.0f} ns a call, and hetrace record {recorded:.0f}")
    print(
        f"export writes {options.calls / exporting:,.0f} calls a CPU second, in "
        f"{exporting / floor:.1f} times what SQLite takes to copy the rows"
    )
    print(f"tally reads {options.calls / reading:,.0f} calls a CPU second from the file")


if __name__ == "__main__":
    main()
