"""--transport lttng against compiled tracepoints, and reading its trace against babeltrace2."""

from __future__ import annotations

import json
import shutil
import statistics
import sys
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parent.parent))

import lttng
from common import (
    parser_for,
    run_with_peak,
)


def measure(*command: object) -> tuple[str, float, float]:
    """Its output, its time in ns, and its peak memory in MiB."""
    usage, peak = run_with_peak(*command, keep=True)
    return usage.stdout, usage.seconds * 1e9, peak


def one_round(build: Path, work: Path, calls: int) -> dict[str, tuple[float, float]]:
    hetrace, ours, theirs = build / "bin/hetrace", work / "ours", work / "theirs"
    record = (hetrace, "record", "--force", "-o", ours, "--transport", "lttng", "--")
    loop = (build / "bench/set_arg", calls, 1)
    measure(*record, build / "bench/set_arg", calls // 10, 1)
    small = measure(hetrace, "tally", ours)[2]

    alone, through = float(measure(*loop)[0]), float(measure(*record, *loop)[0])
    shutil.rmtree(theirs, ignore_errors=True)
    preload = f"LD_PRELOAD={build / 'bench/liblttng_wrapper.so'}"
    with lttng.session(theirs):
        peer = float(measure("env", preload, "LTTNG_UST_ALLOW_BLOCKING=1", *loop)[0])

    text, tally_ns, memory = measure(hetrace, "tally", ours, "--format", "json")
    tally = json.loads(text)
    if not tally["complete"] or tally["events"] < 2 * calls:
        sys.exit(f"hetrace kept {tally['events']} events of {calls} calls")
    plugins = ("--plugin-path", build / "lib/babeltrace2/plugins")
    sink_ns = measure("babeltrace2", *plugins, ours, "-c", "sink.hetrace.tally")[1]
    decode_ns = measure("babeltrace2", ours, "-o", "dummy")[1] / (2 * calls)
    return {
        "Added ns a call; compiled tracepoints": (through - alone, peer - alone),
        "tally, ns an event; babeltrace2 decoding": (tally_ns / (2 * calls), decode_ns),
        "The tally sink; babeltrace2 decoding": (sink_ns / (2 * calls), decode_ns),
        "tally, MiB; a tenth of the events": (memory, small),
    }


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("--calls", type=int, default=1_000_000)
    parser.add_argument("--rounds", type=int, default=5)
    args = parser.parse_args()

    with tempfile.TemporaryDirectory() as work, lttng.daemon(Path(work)):
        rounds = [one_round(args.build, Path(work), args.calls) for _ in range(args.rounds)]
    print(f"{'Measure; peer':<44}{'hetrace':>8}{'peer':>8}{'ratio':>8}")
    for title in rounds[0]:
        ours, peer = (statistics.median(each[title][side] for each in rounds) for side in (0, 1))
        print(f"{title:<44}{ours:>8.1f}{peer:>8.1f}{ours / peer:>8.2f}")


if __name__ == "__main__":
    main()
