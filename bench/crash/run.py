"""Compares a fault that the program recovers from, traced and alone, in alternate runs."""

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


def measure(*command: object) -> float:
    return float(output_of(*command))


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("--rounds", type=int, default=11)
    args = parser.parse_args()
    program = args.build / "bench/crash/recovered_faults"

    with tempfile.TemporaryDirectory() as work:
        record = (args.build / "bin/hetrace", "record", "--force", "-o", Path(work, "trace"), "--")
        pairs = [(measure(program), measure(*record, program)) for _ in range(args.rounds)]
    alone, traced = (statistics.median(times) for times in zip(*pairs))
    ratio = statistics.median(second / first for first, second in pairs)
    print(f"A recovered fault: {alone:.0f} ns alone, {traced:.0f} ns traced, {ratio:.2f} times")


if __name__ == "__main__":
    main()
