"""Compares --python calls with cProfile and viztracer, in rounds that run them all."""

from __future__ import annotations

import argparse
import json
import os
import statistics
import sys
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parent.parent))

from common import (
    output_of,
    parser_for,
)

SCRIPT = Path(__file__).with_name("workloads.py")
WORKLOADS = ("recursion", "builtins", "mixed", "no_calls")
TOOLS = ("hetrace", "cProfile", "viztracer")


def recorded(hetrace: Path, command: list[object], calls: int) -> int:
    with tempfile.TemporaryDirectory() as trace:
        taken = output_of(hetrace, "record", "-o", trace, "--python", "calls", "--", *command)
        tally = json.loads(output_of(hetrace, "tally", trace, "--format", "json"))
    kept = sum(row["calls"] for row in tally["rows"])
    if kept < calls or not tally["complete"]:
        sys.exit(f"hetrace kept {kept} of {calls} calls")
    return int(taken)


def measure(args: argparse.Namespace, python: Path, workload: str) -> str:
    hetrace, calls = args.build / "bin/hetrace", args.calls
    command: list[object] = [python, "-B", SCRIPT, workload, calls, args.clock]
    expected = 0 if workload == "no_calls" else calls
    alone: list[float] = []
    added: dict[str, list[float]] = {tool: [] for tool in TOOLS}
    for _ in range(args.rounds):
        alone.append(int(output_of(*command, "none")) / calls)
        added["hetrace"].append(recorded(hetrace, [*command, "none"], expected) / calls - alone[-1])
        for peer in TOOLS[1:]:
            added[peer].append(int(output_of(*command, peer)) / calls - alone[-1])
    costs = [statistics.median(added[tool]) for tool in TOOLS]
    cells = "".join(f"{cost:11.0f}" for cost in [statistics.median(alone), *costs])
    return f"{workload:10}{cells}" + (f"{costs[0] / costs[1]:15.0%}" if expected else "")


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("--calls", type=int, default=1_000_000)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--clock", choices=("wall", "cpu"), default="wall", help="cpu, if busy")
    parser.add_argument("python", type=Path, nargs="*", help="interpreters that have viztracer")
    args = parser.parse_args()

    print("Nanoseconds a call, or a round of no_calls: alone, and added by each tool")
    titles = "".join(f"{title:>11}" for title in ("alone", *TOOLS))
    pythons = [Path("/usr/bin/python3"), *sorted(args.build.glob("deps/python3.1?/bin/python"))]
    for python in args.python or pythons:
        version = output_of(python, "-V").split()[1]
        os.environ["PYTHONPATH"] = f"{args.build}/deps/viztracer{version.rpartition('.')[0]}"
        print(f"\n{version:10}{titles}    of cProfile")
        for workload in WORKLOADS:
            print(measure(args, python, workload), flush=True)


if __name__ == "__main__":
    main()
