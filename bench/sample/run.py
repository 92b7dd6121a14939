"""Compares --sample with py-spy, in rounds that run them all."""

from __future__ import annotations

import argparse
import re
import statistics
import sys
import tempfile
from collections import defaultdict
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parent.parent))

from common import (
    parser_for,
    run,
)

SCRIPT = Path(__file__).with_name("workloads.py")
PEERS = {"py-spy": [], "py-spy --nonblocking": ["--nonblocking"], "py-spy --native": ["--native"]}
TOOLS = ("alone", "hetrace", *PEERS)


class Bench:
    def __init__(self, args: argparse.Namespace, work: Path) -> None:
        self.args, self.trace, self.folded = args, work / "trace", work / "stacks.folded"
        self.hetrace = args.build / "bin/hetrace"

    def prefix(self, tool: str) -> list[object]:
        if tool == "hetrace":
            options = ("--force", "-o", self.trace, "--sample", self.args.hz)
            return [self.hetrace, "record", *options, "--"]
        if tool in PEERS:
            spy = (self.args.build / "deps/py-spy/bin/py-spy", "record", "--rate", self.args.hz)
            return [*spy, "--format", "raw", "-o", self.folded, *PEERS[tool], "--"]
        return []

    def run(self, tool: str, workload: str) -> tuple[float, float]:
        """The workload's figure, and the share of a core that the tool's own processes used."""
        script = (self.args.python, "-B", SCRIPT, workload, self.args.seconds, self.args.threads)
        done = run(*self.prefix(tool), *script, status=None)
        found = re.search(r"figures (\S+) (\S+)", done.stdout)
        if not found:
            sys.exit(f"{tool} failed:\n{done.stderr}")
        return float(found[1]), (done.cpu - float(found[2])) / self.args.seconds

    def split(self, tool: str) -> float:
        self.run(tool, "split")
        if tool == "hetrace":
            flame = (self.hetrace, "flame", self.trace, "--state", "running", "-o", self.folded)
            run(*flame)
        lines = self.folded.read_text().splitlines()
        large, small = (
            sum(int(line.split()[-1]) for line in lines if name in line)
            for name in ("three_quarters", "one_quarter")
        )
        return large / (large + small)


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("--python", type=Path, help="by default, the tests' 3.12")
    parser.add_argument("--hz", type=int, default=100)
    parser.add_argument("--seconds", type=float, default=2, help="of each run")
    parser.add_argument("--rounds", type=int, default=7)
    parser.add_argument("--threads", type=int, default=0, help="idle ones, beside the busy one")
    args = parser.parse_args()
    args.python = args.python or args.build / "deps/python3.12/bin/python"

    speeds: dict[str, list[float]] = defaultdict(list)
    gaps: dict[str, list[float]] = defaultdict(list)
    cpu: dict[str, list[float]] = defaultdict(list)
    with tempfile.TemporaryDirectory() as work:
        bench = Bench(args, Path(work))
        for _ in range(args.rounds):
            for tool in TOOLS:
                speed, used = bench.run(tool, "speed")
                speeds[tool].append(speed)
                cpu[tool].append(used)
            for tool in TOOLS:
                gaps[tool].append(bench.run(tool, "gaps")[0])
        splits = {tool: bench.split(tool) for tool in TOOLS[1:]}

    print(f"{args.hz} Hz{'Standing still':>30}{'Slower by (range)':>28}{'Own CPU':>9}{'75/25':>8}")
    for tool in TOOLS[1:]:
        slower = [mine / alone - 1 for mine, alone in zip(speeds[tool], speeds["alone"])]
        # Other programs can only add gaps.
        still = min(gaps[tool]) - min(gaps["alone"])
        spread = f"{statistics.median(slower):.1%} ({min(slower):.1%} to {max(slower):.1%})"
        print(
            f"{tool:24}{still:12.2%}{spread:>28}"
            f"{statistics.median(cpu[tool]):9.1%}{splits[tool]:8.1%}"
        )


if __name__ == "__main__":
    main()
