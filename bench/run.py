"""Compares hetrace with LTTng-UST, uftrace and babeltrace2, in rounds that run them all."""

from __future__ import annotations

import json
import math
import os
import re
import shutil
import statistics
import sys
import tempfile
from collections import defaultdict
from pathlib import Path

import lttng
from common import (
    Usage,
    bytes_in,
    output_of,
    parser_for,
    run,
)

PEERS = {"lttng": "LTTng-UST", "uftrace": "uftrace", "floor": "two clock reads"}


def machine_cpu() -> float:
    user, nice, system = map(int, Path("/proc/stat").read_text().split()[1:4])
    return (user + nice + system) / os.sysconf("SC_CLK_TCK")


def seconds_for(*command: object) -> float:
    return run(*command, keep=False).seconds


class Bench:
    def __init__(self, build: Path, work: Path, calls: int) -> None:
        self.build, self.calls = build, calls
        self.hetrace = build / "bin/hetrace"
        self.ours, self.theirs = work / "ours", work / "theirs"
        self.samples: dict[str, list[float]] = defaultdict(list)

    def median(self, name: str) -> float:
        return statistics.median(self.samples[name])

    def record(self, calls: int, threads: int, *options: str) -> Usage:
        loop = (self.build / "bench/set_arg", calls, threads)
        shutil.rmtree(self.ours, ignore_errors=True)
        usage = self.run_busily(self.hetrace, "record", "-o", self.ours, *options, "--", *loop)
        tally = json.loads(output_of(self.hetrace, "tally", self.ours, "--format", "json"))
        kept = [row["calls"] for row in tally["rows"] if row["name"] == "clSetKernelArg"]
        if kept != [calls * threads] or not tally["complete"]:
            sys.exit(f"hetrace kept {kept} of {calls * threads} calls")
        return usage

    @staticmethod
    def run_busily(*command: object) -> Usage:
        """With the whole machine's processor time, as daemons and helpers do part of the work."""
        before = machine_cpu()
        return run(*command)._replace(cpu=machine_cpu() - before)

    def note(self, name: str, threads: int, usage: Usage, alone: Usage) -> None:
        self.samples[f"{name} {threads}"].append(float(usage.stdout) - float(alone.stdout))
        cpu = (usage.cpu - alone.cpu) * 1e9 / (self.calls * threads)
        self.samples[f"{name} cpu {threads}"].append(cpu)

    def measure_writing(self, threads: int, check_peer: bool) -> None:
        loop = (self.build / "bench/set_arg", self.calls, threads)
        alone = self.run_busily(*loop)

        def note(name: str, usage: Usage) -> None:
            self.note(name, threads, usage, alone)

        note("floor", run("env", f"LD_PRELOAD={self.build / 'bench/libclock_floor.so'}", *loop))
        shutil.rmtree(self.theirs, ignore_errors=True)
        arguments = "clSetKernelArg@arg1/p,arg2/u32,arg3/u64,arg4/p"
        uftrace = ("uftrace", "record", "--force", "--no-event", "-d", self.theirs)
        watched = ("-F", "clSetKernelArg", "-A", arguments, "-R", "clSetKernelArg@retval/i32")
        note("uftrace", self.run_busily(*uftrace, *watched, *loop))
        shutil.rmtree(self.theirs)

        note("ours", self.record(self.calls, threads))
        preload = f"LD_PRELOAD={self.build / 'bench/liblttng_wrapper.so'}"
        with lttng.session(self.theirs):
            note("lttng", self.run_busily("env", preload, "LTTNG_UST_ALLOW_BLOCKING=1", *loop))
        if check_peer:
            counts = output_of(
                "babeltrace2", self.theirs, "-c", "sink.utils.counter", "-p", "step=+0"
            )
            if re.findall(r"(\d+) Event messages", counts) != [str(2 * self.calls * threads)]:
                sys.exit(f"LTTng did not keep every call:\n{counts}")

    def measure_scaling(self, cores: int) -> None:
        """Takes the trace of as many threads as there are cores."""
        tally, first = (self.hetrace, "tally", self.ours), min(os.sched_getaffinity(0))
        for name, prefix in ("tally one core", ("taskset", "-c", first)), ("tally all cores", ()):
            self.samples[name].append(seconds_for(*prefix, *tally) * 1e9 / (2 * self.calls * cores))

    def measure_reading(self) -> None:
        """Takes the traces of one thread, where no reader gains from more cores."""
        for name, command in {
            "tally": (self.hetrace, "tally", self.ours),
            "decode": ("babeltrace2", self.ours, "-o", "dummy"),
            "decode lttng": ("babeltrace2", self.theirs, "-o", "dummy"),
            "print": (self.hetrace, "print", self.ours),
            "their print": ("babeltrace2", self.theirs),
        }.items():
            self.samples[name].append(seconds_for(*command) * 1e9 / (2 * self.calls))
        self.samples["our bytes"].append(bytes_in(self.ours) / self.calls)
        self.samples["their bytes"].append(bytes_in(self.theirs) / self.calls)

    def measure_compression(self) -> None:
        self.record(self.calls, 1, "--compress")
        self.samples["compressed bytes"].append(bytes_in(self.ours) / self.calls)

    def measure_start(self) -> None:
        for _ in range(20):
            self.samples["true"].append(seconds_for("/bin/true") * 1e3)
            self.samples["hetrace true"].append(seconds_for(self.hetrace, "--", "/bin/true") * 1e3)

    def measure_loading(self) -> None:
        """Processes that use no API, started from inside a traced one."""
        loop = "lambda: os.system('/bin/true;' * 200)"
        script = f"import os, timeit; print(timeit.timeit({loop}, number=1))"
        timer = (sys.executable, "-c", script)
        alone = float(output_of(*timer))
        traced = float(output_of(self.hetrace, "record", "--force", "-o", self.ours, "--", *timer))
        self.samples["unloaded"].append(alone * 1e3 / 200)
        self.samples["loaded"].append(traced * 1e3 / 200)

    def line(self, title: str, ours: str, peer: str, peer_name: str) -> None:
        ratios = [a / (b or math.nan) for a, b in zip(self.samples[ours], self.samples[peer])]
        ratio = self.median(ours) / (self.median(peer) or math.nan)
        shown = f"1/{1 / ratio:.1f}" if 0 < ratio < 0.5 else f"{ratio:.2f}"
        print(
            f"{title:<36}{self.median(ours):>8.1f}{self.median(peer):>8.1f}  {peer_name:<28}"
            f"{shown:>7}  ({min(ratios):.3f} to {max(ratios):.3f})"
        )

    @staticmethod
    def heading() -> None:
        print(f"{'':<36}{'hetrace':>8}{'peer':>8}  {'':<28}{'ratio':>7}  (range)")

    def report(self, thread_counts: list[int]) -> None:
        self.heading()
        for n in thread_counts:
            title = f"Added ns a call, {n} thread{'s' * (n > 1)}"
            for peer, name in PEERS.items():
                self.line(title, f"ours {n}", f"{peer} {n}", name)
            self.line("  and of CPU in all", f"ours cpu {n}", f"lttng cpu {n}", "LTTng-UST")
        self.line("Bytes a call", "our bytes", "their bytes", "LTTng-UST")
        self.line("  with --compress", "compressed bytes", "their bytes", "LTTng-UST")
        self.line("tally, ns an event", "tally", "decode", "babeltrace2 decoding ours")
        self.line("tally, ns an event", "tally", "decode lttng", "babeltrace2 decoding LTTng's")
        title = f"  of {thread_counts[-1]} threads, on as many cores"
        self.line(title, "tally all cores", "tally one core", "itself on one")
        self.line("print, ns an event", "print", "their print", "babeltrace2 printing LTTng's")
        self.line("hetrace -- true, ms", "hetrace true", "true", "true")
        self.line("A process that uses no API, ms", "loaded", "unloaded", "itself untraced")


def compare_builds(ours: Bench, theirs: Bench, thread_counts: list[int], rounds: int) -> None:
    """Each round runs both builds, and the one that goes first alternates."""
    for index in range(rounds):
        for threads in thread_counts:
            alone = ours.run_busily(ours.build / "bench/set_arg", ours.calls, threads)
            for bench in (ours, theirs) if index % 2 else (theirs, ours):
                bench.note("ours", threads, bench.record(bench.calls, threads), alone)
        for bench in (ours, theirs) if index % 2 else (theirs, ours):
            bench.measure_start()
            bench.measure_loading()
    ours.samples.update({f"other {name}": values for name, values in theirs.samples.items()})

    ours.heading()
    titles = {}
    for n in thread_counts:
        titles[f"ours {n}"] = f"Added ns a call, {n} thread{'s' * (n > 1)}"
        titles[f"ours cpu {n}"] = "  and of CPU in all"
    titles["hetrace true"] = "hetrace -- true, ms"
    titles["loaded"] = "A process that uses no API, ms"
    for name, title in titles.items():
        ours.line(title, name, f"other {name}", "the other build")


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("--calls", type=int, default=2_000_000, help="on each thread")
    parser.add_argument("--rounds", type=int, default=9)
    parser.add_argument(
        "--against",
        type=lambda text: Path(text).resolve(),
        metavar="BUILD",
        help="compare with another build of hetrace, in place of the other tools",
    )
    args = parser.parse_args()

    thread_counts = sorted({1, len(os.sched_getaffinity(0))})
    if args.against:
        with tempfile.TemporaryDirectory() as work:
            ours, theirs = (Bench(b, Path(work), args.calls) for b in (args.build, args.against))
            compare_builds(ours, theirs, thread_counts, args.rounds)
        return
    with tempfile.TemporaryDirectory() as work, lttng.daemon(Path(work)):
        bench = Bench(args.build, Path(work), args.calls)
        for index in range(args.rounds):
            for threads in reversed(thread_counts):
                bench.measure_writing(threads, check_peer=index == 0)
                if threads == thread_counts[-1]:
                    bench.measure_scaling(threads)
            bench.measure_reading()
            bench.measure_compression()
            bench.measure_start()
            bench.measure_loading()
    bench.report(thread_counts)


if __name__ == "__main__":
    main()
