"""How much slower real programs and the worst cases run when recorded, and their traces' sizes."""

from __future__ import annotations

import json
import math
import random
import shutil
import statistics
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

sys.path.insert(0, str(Path(__file__).parent.parent))

from common import MPIRUN, bytes_in, output_of, parser_for, run

MELT = """
units lj
lattice fcc 0.8442
region box block 0 12 0 12 0 12
create_box 1 box
create_atoms 1 box
mass 1 1.0
velocity all create 3.0 1
pair_style lj/cut 2.5
pair_coeff 1 1 1.0 1.0
fix 1 all nve
run 1000
"""
BLUR = "format=yuv420p,hwupload,avgblur_opencl,hwdownload,format=yuv420p"


class Program(NamedTuple):
    command: tuple[object, ...]
    times_itself: bool = False


def programs(build: Path, work: Path) -> dict[str, Program]:
    (work / "melt").write_text(MELT)
    ffmpeg = ("ffmpeg", "-v", "error", "-init_hw_device", "opencl=o", "-filter_hw_device", "o")
    video = ("-f", "lavfi", "-i", "testsrc=d=8:s=640x360", "-vf", BLUR, "-f", "null", "-")
    filters = ("-blur", "0x3", "-resize", "70%", "-rotate", "7", "-sharpen", "0x2")
    image = ("convert", "-size", "640x480", "gradient:red-blue", *filters, "null:")
    own = build / "bench/programs"
    return {
        "FFmpeg (OpenCL)": Program((*ffmpeg, *video)),
        "LAMMPS (MPI)": Program((*MPIRUN, "lmp", "-in", work / "melt", "-log", "none")),
        "GraphicsMagick (OpenMP)": Program(("gm", "benchmark", "-iterations", 20, *image)),
        "Empty kernels": Program((own / "empty_kernels", 50_000, 1000), True),
        "Empty kernels, each awaited": Program((own / "empty_kernels", 20_000, 1), True),
        "MPI ping-pong": Program((*MPIRUN, own / "ping_pong", 500_000), True),
    }


def interval(ratios: list[float]) -> str:
    """The median, and the ranks on either side between which it lies with 95% confidence."""
    ordered = sorted(ratio - 1 for ratio in ratios)
    outer = max(int((len(ordered) - 1.96 * math.sqrt(len(ordered))) / 2), 0)
    low, high = ordered[outer], ordered[-1 - outer]
    return f"{statistics.median(ordered):+.1%} ({low:+.1%} to {high:+.1%})"


class Bench:
    def __init__(self, build: Path, trace: Path) -> None:
        self.hetrace, self.trace = build / "bin/hetrace", trace

    def seconds(self, program: Program, options: tuple[str, ...] | None = None) -> float:
        """Untraced if there are no options at all."""
        prefix: tuple[object, ...] = ()
        if options is not None:
            shutil.rmtree(self.trace, ignore_errors=True)
            prefix = (self.hetrace, "record", "-o", self.trace, *options, "--")
        usage = run(*prefix, *program.command)
        return float(usage.stdout) if program.times_itself else usage.seconds

    def events(self) -> int:
        tally = json.loads(output_of(self.hetrace, "tally", self.trace, "--format", "json"))
        if not tally["complete"]:
            sys.exit("the trace is not complete")
        return int(tally["events"])

    def slowdown(self, program: Program, rounds: int) -> str:
        """A round is three runs in any order: one traced, and two untraced, for the noise."""
        self.seconds(program)
        times: dict[str, list[float]] = {"alone": [], "again": [], "traced": []}
        for index in range(rounds):
            for way in random.Random(index).sample(list(times), len(times)):
                times[way].append(self.seconds(program, () if way == "traced" else None))
        traced, again = (
            interval([a / b for a, b in zip(times[way], times["alone"])])
            for way in ("traced", "again")
        )
        return f"{statistics.median(times['alone']):8.2f}{self.events():11,}{traced:>30}{again:>28}"

    def sizes(self, program: Program) -> str:
        """Of the events alone, and then with the metadata, which grows with the APIs in use."""
        events, whole = [], []
        for options in ("--transport", "lttng"), (), ("--compress",):
            self.seconds(program, options)
            self.events()
            whole.append(bytes_in(self.trace))
            events.append(whole[-1] - bytes_in(self.trace, "metadata"))
        cells = (
            f"{lttng / 1e3:12,.0f}{plain / lttng:8.2f}{f'1/{lttng / packed:.1f}':>12}"
            for lttng, plain, packed in (events, whole)
        )
        return "".join(cells)


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("--rounds", type=int, default=21, help="0 for the sizes alone")
    parser.add_argument("--only", default="", help="a part of the programs' names")
    args = parser.parse_args()

    with tempfile.TemporaryDirectory() as work:
        bench = Bench(args.build, Path(work, "trace"))
        chosen = {k: v for k, v in programs(args.build, Path(work)).items() if args.only in k}
        if args.rounds:
            print(f"{'':28}{'seconds':>8}{'events':>11}{'slower (95%)':>30}{'noise':>28}")
            for name, program in chosen.items():
                print(f"{name:28}{bench.slowdown(program, args.rounds)}", flush=True)
        print(f"\n{'':28}{'LTTng, kB':>12}{'ours':>8}{'compressed':>12}  and with metadata")
        for name, program in chosen.items():
            print(f"{name:28}{bench.sizes(program)}", flush=True)


if __name__ == "__main__":
    main()
