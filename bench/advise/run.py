"""Sets each estimate of `hetrace advise` beside what the cure gains, and times the command."""

from __future__ import annotations

import argparse
import json
import os
import statistics
import subprocess
import tempfile
from pathlib import Path

MPIRUN = [
    *("mpirun.openmpi", "--allow-run-as-root", "--oversubscribe", "--bind-to", "none", "-n", "2"),
    *("--mca", "btl", "self,vader", "--mca", "oob_tcp_if_include", "lo", "--mca", "pml", "ob1"),
    *("--mca", "mpi_yield_when_idle", "1"),
]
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


def output(*command: object) -> str:
    words = list(map(str, command))
    return subprocess.run(words, check=True, stdout=subprocess.PIPE, text=True).stdout


def compare(build: Path, program: str, rule: str, rounds: int, trace: Path) -> None:
    hetrace = build / "bin/hetrace"
    command = [*(MPIRUN if program == "mpi" else []), build / f"tests/bin/waste_{program}", rule]
    options = ["--force", "-o", trace, *(["--use-libomp"] if program == "openmp" else [])]

    def advise(*arguments: str) -> dict[str, int]:
        output(hetrace, "record", *options, "--", *command, *arguments)
        findings = json.loads(output(hetrace, "advise", trace, "--format", "json"))["findings"]
        return {finding["rule"]: finding["stake_ns"] for finding in reversed(findings)}

    # This also fills the compiler's cache.
    left = advise("cured")
    estimates, gains = [], []
    for _ in range(rounds):
        estimates.append(advise().get(rule, 0) / 1e6)
        before, after = (float(output(*command, *how).split()[3]) for how in ([], ["cured"]))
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
        subprocess.run([build / "tests/bin/make_trace", made], input=text.encode(), check=True)
        seconds, peak = measure(build / "bin/hetrace", "advise", made)
        ratio = measure("babeltrace2", made, "-o", "dummy")[0] / seconds
        print(f"{2 * steps:8} {seconds * 1e9 / (2 * steps):18.0f} {peak:5.0f} {ratio:17.1f}x")


def measure(*command: object) -> tuple[float, float]:
    """Seconds of processor time, and peak memory in MiB."""
    with tempfile.NamedTemporaryFile("r") as figures:
        output("/usr/bin/time", "-o", figures.name, "-f", "%U %S %M", *command)
        user, system, peak = map(float, figures.read().split())
    return user + system, peak / 1024


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, default=Path("build"))
    parser.add_argument("--rounds", type=int, default=3)
    arguments = parser.parse_args()
    build = arguments.build.resolve()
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
