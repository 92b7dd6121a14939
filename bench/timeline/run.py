"""Times `hetrace timeline` beside babeltrace2 merely decoding the same trace. Medians are shown."""

from __future__ import annotations

import statistics
import sys
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parent.parent))

from common import (
    cpu_and_peak,
    parser_for,
)

ROUNDS = 5


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("--calls", type=int, default=1_000_000)
    options = parser.parse_args()
    hetrace = options.build / "bin/hetrace"

    with tempfile.TemporaryDirectory() as folder:
        trace = Path(folder, "trace")
        loop = (options.build / "bench/set_arg", options.calls, 1)
        cpu_and_peak(hetrace, "record", "-o", trace, "--", *loop)
        files = {form: Path(folder, f"out.{form}") for form in ("pftrace", "json")}
        commands: dict[str, tuple[object, ...]] = {
            "babeltrace2 decodes": ("babeltrace2", trace, "-o", "dummy"),
            **{form: (hetrace, "timeline", trace, "-o", file) for form, file in files.items()},
        }
        samples: dict[str, list[tuple[float, float]]] = {name: [] for name in commands}
        for _ in range(ROUNDS):
            for name, command in commands.items():
                samples[name].append(cpu_and_peak(*command))

        times = {name: statistics.median(s for s, _ in each) for name, each in samples.items()}
        for name, seconds in times.items():
            ratio = times["babeltrace2 decodes"] / seconds
            peak = max(memory for _, memory in samples[name])
            line = f"{name:20} {seconds * 1e9 / options.calls:6.0f} ns a call {ratio:5.1f}x"
            size = files[name].stat().st_size / options.calls if name in files else 0
            print(f"{line} {peak:6.1f} MiB" + (f" {size:5.0f} bytes a call" if size else ""))


if __name__ == "__main__":
    main()
