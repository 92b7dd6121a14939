"""Times `hetrace validate` beside babeltrace2 merely decoding the same trace. Medians are shown."""

from __future__ import annotations

import argparse
import resource
import statistics
import subprocess
import tempfile
from pathlib import Path

ROUNDS = 5


def seconds_of(*command: object) -> float:
    """The processor time that a command takes."""
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    subprocess.run(list(map(str, command)), check=True, stdout=subprocess.DEVNULL)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, default=Path("build"))
    build = parser.parse_args().build
    workloads: dict[str, tuple[object, ...]] = {
        "set_arg": (build / "bench/set_arg", 1_000_000, 1),
        "clpeak": ("clpeak", "--kernel-latency"),
    }
    print(f"{'':10}{'validate, s':>14}{'babeltrace2, s':>16}{'ratio':>8}")
    for name, program in workloads.items():
        with tempfile.TemporaryDirectory() as trace:
            seconds_of(build / "bin/hetrace", "record", "-o", trace, "--", *program)
            commands = (build / "bin/hetrace", "validate"), ("babeltrace2", "-o", "dummy")
            rounds = [[seconds_of(*command, trace) for command in commands] for _ in range(ROUNDS)]
        ours, theirs = map(statistics.median, zip(*rounds))
        print(f"{name:10}{ours:14.3f}{theirs:16.3f}{ours / theirs:8.2f}")


if __name__ == "__main__":
    main()
