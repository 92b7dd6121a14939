"""The cost of a call while tracing is stopped, under --ring, and with a buffer tool."""

from __future__ import annotations

import statistics
import sys
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parent.parent))

from common import (
    output_of,
    parser_for,
)


def numbers_from(*command: object) -> list[float]:
    return list(map(float, output_of(*command).split()))


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("--calls", type=int, default=3_000_000)
    parser.add_argument("--rounds", type=int, default=15)
    args = parser.parse_args()
    record = (args.build / "bin/hetrace", "record")
    tool = (*record, "--tools", args.build / "bench/control/libcounting_tool.so", "--")
    loop = args.build / "bench/set_arg"

    with tempfile.TemporaryDirectory() as trace:
        keep = (*record, "--force", "-o", trace)
        ways = {
            "untraced": (),
            "stopped": (*keep, "--no-tracing-from-start", "--"),
            "traced": (*keep, "--"),
            "--ring 16M": (*keep, "--ring", "16M", "--"),
            "a tool, no trace": tool,
        }
        times: dict[str, list[float]] = {name: [] for name in ways}
        rates: dict[int, list[float]] = {1: [], 16: []}
        for _ in range(args.rounds):
            for name, way in ways.items():
                times[name].append(numbers_from(*way, loop, args.calls, 1)[0])
            for threads, samples in rates.items():
                each = args.calls // threads
                ns, records = sorted(numbers_from(*tool, loop, each, threads))
                if records < each * threads:
                    sys.exit(f"the tool got {records:.0f} of {each * threads} records")
                samples.append(threads / ns * 1e3)

    print(f"{'clSetKernelArg':<20}{'ns':>8}{'added':>8}{'ratio':>8}")
    for name, samples in times.items():
        added = statistics.median(a - b for a, b in zip(samples, times["untraced"]))
        ratio = statistics.median(samples) / statistics.median(times["untraced"])
        print(f"{name:<20}{statistics.median(samples):8.1f}{added:8.1f}{ratio:8.2f}")
    for threads, samples in rates.items():
        print(f"Records a second from {threads} threads: {statistics.median(samples):.1f} million")


if __name__ == "__main__":
    main()
