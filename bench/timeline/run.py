"""Times `hetrace timeline` beside babeltrace2 merely decoding the same trace. Medians are shown."""

from __future__ import annotations

import argparse
import statistics
import subprocess
import tempfile
from pathlib import Path

ROUNDS = 5


def measure(*command: object) -> tuple[float, float]:
    """Seconds, and peak memory in MiB."""
    timed = ["/usr/bin/time", "-f", "%e %M", *map(str, command)]
    done = subprocess.run(timed, check=True, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE)
    seconds, peak = done.stderr.split()[-2:]
    return float(seconds), int(peak) / 1024


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, default=Path("build"))
    parser.add_argument("--calls", type=int, default=1_000_000)
    options = parser.parse_args()
    hetrace = options.build / "bin/hetrace"

    with tempfile.TemporaryDirectory() as folder:
        trace = Path(folder, "trace")
        loop = (options.build / "bench/set_arg", options.calls, 1)
        measure(hetrace, "record", "-o", trace, "--", *loop)
        files = {form: Path(folder, f"out.{form}") for form in ("pftrace", "json")}
        commands: dict[str, tuple[object, ...]] = {
            "babeltrace2 decodes": ("babeltrace2", trace, "-o", "dummy"),
            **{form: (hetrace, "timeline", trace, "-o", file) for form, file in files.items()},
        }
        samples: dict[str, list[tuple[float, float]]] = {name: [] for name in commands}
        for _ in range(ROUNDS):
            for name, command in commands.items():
                samples[name].append(measure(*command))

        times = {name: statistics.median(s for s, _ in each) for name, each in samples.items()}
        for name, seconds in times.items():
            ratio = times["babeltrace2 decodes"] / seconds
            peak = max(memory for _, memory in samples[name])
            line = f"{name:20} {seconds * 1e9 / options.calls:6.0f} ns a call {ratio:5.1f}x"
            size = files[name].stat().st_size / options.calls if name in files else 0
            print(f"{line} {peak:6.1f} MiB" + (f" {size:5.0f} bytes a call" if size else ""))


if __name__ == "__main__":
    main()
