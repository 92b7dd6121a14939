"""What tracing adds to a launch, beside torch.profiler and nsys. The aim is half of either."""

import shutil
import statistics
import time

from commands import Abandoned, TimedOut
from traces import PAIRS, RECORDS

ORDER = 40
LAUNCHES, ROUNDS = 30_000, 5
NSYS = (
    "profile",
    "--trace=cuda,nvtx",
    "--sample=none",
    "--cpuctxsw=none",
    "--force-overwrite=true",
)


def under_hetrace(run, program, source):
    """A run that fell back or lost kernels has the cost of something else, so gives no figure."""
    trace = run.finish_recording(run.start_recording(program, source=source))
    rows = trace.rows("cuda", "device")
    kernels = sum(row["calls"] for row in rows.values() if not row["bytes"])
    sources = {timing["source"] for timing in trace.timings}
    if (kernels, sources) != (LAUNCHES + LAUNCHES // 10, {source}):
        run.expect_source(trace, source)
        run.expect_whole(trace)
        raise Abandoned(
            f"{kernels} of {LAUNCHES + LAUNCHES // 10} kernels, timed by {sorted(sources)}"
        )
    trace.printed.unlink()
    shutil.rmtree(trace.path)
    return trace.report


def under_nsys(run, program):
    """One that cannot turn its recording into a report ends badly, but has borne the cost."""
    report = run.alone(program, under=(run.machine.nsys, *NSYS, "-o", "nsys"), status=None)
    recordings = list(run.folder.glob("nsys.*"))
    if not recordings:
        raise Abandoned(run.commands[-1].describe("nsys recorded nothing"))
    for path in recordings:
        path.unlink()
    return report


def measure(run, tools):
    """Each tool's reports. The tools take turns, and each round begins with another."""
    reports, longest = {name: [] for name in tools}, 0
    for number in range(ROUNDS):
        began, names = time.monotonic(), list(reports)
        if run.seconds_left() < 1.2 * longest or "untraced" not in names:
            break
        for name in names[number % len(names) :] + names[: number % len(names)]:
            try:
                reports[name].append(tools[name]())
            except Abandoned as error:
                (run.note if name == "nsys" else run.fail)(f"no figure for {name}: {error}")
                del reports[name]
                if isinstance(error, TimedOut) and name != "nsys":
                    return reports
        longest = max(longest, time.monotonic() - began)
    return reports


def verdict(ours, theirs):
    if theirs <= 0:
        return "its cost is lost in the noise"
    return (
        f"hetrace adds {ours / theirs:.2f} of that: aim {'met' if ours <= theirs / 2 else 'MISSED'}"
    )


def table(title, times):
    """`times` has each tool's nanoseconds a launch, in each round."""
    medians = {name: statistics.median(values) for name, values in times.items()}
    added = {name: median - medians["untraced"] for name, median in medians.items()}
    lines = [
        f"{title}: ns a launch",
        f"{'':28}{'median':>8}{'least':>8}{'most':>8}{'added':>8}  runs",
    ]
    for name, values in times.items():
        figures = (medians[name], min(values), max(values), added[name])
        line = f"{name:28}" + "".join(f"{figure:8.0f}" for figure in figures) + f"{len(values):6}"
        if "hetrace" in added and not name.startswith(("untraced", "hetrace")):
            line += f"  {verdict(added['hetrace'], added[name])}"
        lines.append(line)
    return "\n".join(lines)


def compare(run, title, program, others):
    tools = {
        "untraced": lambda: run.alone(program),
        "hetrace": lambda: under_hetrace(run, program, RECORDS),
        **others,
    }
    if run.machine.nsys:
        tools["nsys"] = lambda: under_nsys(run, program)
    reports = {name: each for name, each in measure(run, tools).items() if each}
    if "untraced" in reports:
        results = {report["result"] for each in reports.values() for report in each}
        run.expect("every run's result", results, {reports["untraced"][0]["result"]})
        times = {name: [report["launch_ns"] for report in each] for name, each in reports.items()}
        run.log.figures.append(table(title, times))
        run.note(run.log.figures[-1])


def native(run, api):
    program = run.native(api, "launches", LAUNCHES)
    pairs = {"hetrace, event pairs": lambda: under_hetrace(run, program, PAIRS)}
    compare(run, f"A kernel of one thread, {api} program", program, pairs)


def check_pytorch(run):
    program = run.pytorch("launches", LAUNCHES)
    program.seconds = 60
    profilers = {
        "torch.profiler": lambda: run.alone(program, "both"),
        "torch.profiler, CUDA only": lambda: run.alone(program, "gpu"),
    }
    compare(run, "PyTorch's add_", program, profilers)


def check_driver(run):
    native(run, "driver")


def check_runtime(run):
    native(run, "static")
