"""Every reading command's processor time and memory, on a run and on one ten times as long."""

from __future__ import annotations

import shutil
import statistics
import sys
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parent.parent))

from common import MPIRUN, cpu_and_peak, parser_for, run

# Each has the trace put after its first word. OUT is a file, and TRACE the trace again.
COMMANDS = (
    "tally",
    "tally --by line",
    "print",
    "timeline -o OUT.pftrace",
    "timeline -o OUT.json",
    "validate",
    "explain",
    "advise",
    "flame -o OUT.svg",
    "export -o OUT.rpd",
    "export -o OUT.pstats",
    "export -o OUT.ctf",
    "report -o OUT.html",
    "diff TRACE",
    "repair",
)
RECURSION = "f = lambda n: n and f(n - 1)\nfor _ in range({}): f(9)"


def cost(hetrace: Path, command: str, trace: Path) -> tuple[float, float]:
    output = trace.with_name("output")
    output.mkdir()
    verb, *rest = command.split()
    words = (word.replace("OUT", str(output / "x")).replace("TRACE", str(trace)) for word in rest)
    taken = cpu_and_peak(hetrace, verb, trace, *words)
    shutil.rmtree(output)
    return taken


def applies(command: str, workload: str) -> bool:
    needs = {"pstats": "Python", "flame": "kernels"}
    return all(word not in command or workload == wanted for word, wanted in needs.items())


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("--size", type=int, default=50_000, help="steps of the shorter run")
    parser.add_argument("--rounds", type=int, default=3)
    args = parser.parse_args()
    hetrace, own = args.build / "bin/hetrace", args.build / "bench/programs"

    def workloads(size: int) -> dict[str, tuple[object, ...]]:
        python = ("/usr/bin/python3", "-c", RECURSION.format(size // 3))
        return {
            "kernels": ("--", own / "empty_kernels", size, 10),
            "messages": ("--", *MPIRUN, own / "ping_pong", size),
            "Python": ("--python", "calls", "--", *python),
        }

    print(f"{'':34}{'seconds':>8}{'at 10x':>8}{'ratio':>7}{'MiB':>8}{'at 10x':>8}{'ratio':>7}")
    for workload in workloads(0):
        with tempfile.TemporaryDirectory() as work:
            traces = [Path(work, "short"), Path(work, "long")]
            for trace, scale in zip(traces, (1, 10)):
                run(hetrace, "record", "-o", trace, *workloads(args.size * scale)[workload])
            for command in (each for each in COMMANDS if applies(each, workload)):
                rounds = [[cost(hetrace, command, t) for t in traces] for _ in range(args.rounds)]
                (short, few), (long, many) = (
                    map(statistics.median, zip(*costs)) for costs in zip(*rounds)
                )
                print(
                    f"{workload:10}{command:24}{short:8.3f}{long:8.3f}{long / short:7.1f}"
                    f"{few:8.1f}{many:8.1f}{many / few:7.2f}",
                    flush=True,
                )


if __name__ == "__main__":
    main()
