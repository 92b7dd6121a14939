"""Sets each estimate of `hetrace advise` beside what the cure gains, and times the command."""

from __future__ import annotations

import json
import os
import statistics
import sys
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parent.parent))

from common import (
    MPIRUN,
    cpu_and_peak,
    make_trace,
    output_of,
    parser_for,
)

YIELDING_MPIRUN = [*MPIRUN, "--mca", "mpi_yield_when_idle", "1"]
EXAMPLES = {
    "opencl": [
        *("rebuild-in-loop", "allocation-in-loop", "redundant-transfer", "small-transfers"),
        *("sync-after-every-launch", "blocking-transfer", "device-idle", "low-device-use"),
        "host-wait",
    ],
    "offload": ["redundant-transfer"],
    "mpi": ["load-imbalance", "small-transfers", "creation-in-loop"],
    "openmp": ["load-imbalance"],
}


def compare(build: Path, program: str, rule: str, rounds: int, trace: Path) -> None:
    hetrace = build / "bin/hetrace"
    command = [
        *(YIELDING_MPIRUN if program == "mpi" else []),
        build / f"tests/bin/waste_{program}",
        rule,
    ]
    options = ["--force", "-o", trace, *(["--use-libomp"] if program == "openmp" else [])]

    def advise(*arguments: str) -> dict[str, int]:
        output_of(hetrace, "record", *options, "--", *command, *arguments)
        findings = json.loads(output_of(hetrace, "advise", trace, "--format", "json"))["findings"]
        return {finding["rule"]: finding["stake_ns"] for finding in reversed(findings)}

    # This also fills the compiler's cache.
    left = advise("cured")
    estimates, gains = [], []
    for _ in range(rounds):
        estimates.append(advise().get(rule, 0) / 1e6)
        before, after = (float(output_of(*command, *how).split()[3]) for how in ([], ["cured"]))
        gains.append((before - after) * 1e3)
    estimate, gain = statistics.median(estimates), statistics.median(gains)
    figures = f"{estimate:9.1f} {gain:9.1f} {estimate / gain:6.2f}"
    print(f"{program:8} {rule:24} {figures}  {', '.join(left) or 'nothing'}", flush=True)


def time_command(build: Path, trace: Path) -> None:
    """On a launch and a wait, over and over, which gives the ledger most to do."""
    print("\n   calls  advise, ns a call   MiB  babeltrace2 takes")
    for steps in (100000, 200000):
        text = "".join(
            f"{at} = opencl:clEnqueueNDRangeKernel $k\n> opencl:clFinish\n{at + 900} <\n"
            f"opencl:kernel name=k begin_ns={at + 100} end_ns={at + 800} correlation_id=$k\n"
            "hetrace:retire correlation_id=$k\n"
            for at in range(1000, 1000 * (steps + 1), 1000)
        )
        made = trace.with_name(str(steps))
        make_trace(build, made, [text])
        seconds, peak = cpu_and_peak(build / "bin/hetrace", "advise", made)
        ratio = cpu_and_peak("babeltrace2", made, "-o", "dummy")[0] / seconds
        print(f"{2 * steps:8} {seconds * 1e9 / (2 * steps):18.0f} {peak:5.0f} {ratio:17.1f}x")


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("--rounds", type=int, default=3)
    arguments = parser.parse_args()
    build = arguments.build
    os.environ["POCL_CACHE_DIR"] = str(build / "tests/pocl-cache")
    os.environ["LD_LIBRARY_PATH"] = str(build / "deps/llvm-openmp/usr/lib/llvm-19/lib")
    print(f"{'':33} estimate  real gain  ratio  the cure draws\n{'':40} ms        ms")
    with tempfile.TemporaryDirectory() as folder:
        for program, rules in EXAMPLES.items():
            for rule in rules:
                compare(build, program, rule, arguments.rounds, Path(folder, "trace"))
        time_command(build, Path(folder, "trace"))


if __name__ == "__main__":
    main()
