"""Times `hetrace validate` beside babeltrace2 merely decoding the same trace. Medians are shown."""

from __future__ import annotations

import statistics
import sys
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parent.parent))

from common import (
    parser_for,
    run,
)

ROUNDS = 5


def main() -> None:
    parser = parser_for(__doc__)
    build = parser.parse_args().build
    workloads: dict[str, tuple[object, ...]] = {
        "set_arg": (build / "bench/set_arg", 1_000_000, 1),
        "clpeak": ("clpeak", "--kernel-latency"),
    }
    print(f"{'':10}{'validate, s':>14}{'babeltrace2, s':>16}{'ratio':>8}")
    for name, program in workloads.items():
        with tempfile.TemporaryDirectory() as trace:
            run(build / "bin/hetrace", "record", "-o", trace, "--", *program)
            commands = (build / "bin/hetrace", "validate"), ("babeltrace2", "-o", "dummy")
            rounds = [[run(*command, trace).cpu for command in commands] for _ in range(ROUNDS)]
        ours, theirs = map(statistics.median, zip(*rounds))
        print(f"{name:10}{ours:14.3f}{theirs:16.3f}{ours / theirs:8.2f}")


if __name__ == "__main__":
    main()
