"""Compares hetrace with LTTng-UST and babeltrace2. Each round runs them all; medians are shown."""

from __future__ import annotations

import argparse
import json
import os
import re
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from pathlib import Path

import lttng


def output_of(*command: object) -> str:
    return subprocess.run(
        list(map(str, command)), check=True, stdout=subprocess.PIPE
    ).stdout.decode()


def seconds_for(*command: object) -> float:
    start = time.perf_counter()
    quiet = subprocess.DEVNULL
    subprocess.run(list(map(str, command)), check=True, stdout=quiet, stderr=quiet)
    return time.perf_counter() - start


def bytes_in(trace: Path) -> int:
    return sum(path.stat().st_size for path in trace.rglob("*") if path.is_file())


class Bench:
    def __init__(self, build: Path, work: Path, calls: int) -> None:
        self.build, self.calls = build, calls
        self.hetrace = build / "bin/hetrace"
        self.ours, self.theirs = work / "ours", work / "theirs"
        self.samples: dict[str, list[float]] = defaultdict(list)

    def median(self, name: str) -> float:
        return statistics.median(self.samples[name])

    def record(self, calls: int, threads: int) -> float:
        loop = (self.build / "bench/set_arg", calls, threads)
        taken = float(output_of(self.hetrace, "record", "--force", "-o", self.ours, "--", *loop))
        tally = json.loads(output_of(self.hetrace, "tally", self.ours, "--format", "json"))
        kept = [row["calls"] for row in tally["rows"] if row["name"] == "clSetKernelArg"]
        if kept != [calls * threads] or not tally["complete"]:
            sys.exit(f"hetrace kept {kept} of {calls * threads} calls")
        return taken

    def measure_writing(self, threads: int, check_peer: bool) -> None:
        loop = (self.build / "bench/set_arg", self.calls, threads)
        alone = float(output_of(*loop))
        self.samples[f"ours {threads}"].append(self.record(self.calls, threads) - alone)

        shutil.rmtree(self.theirs, ignore_errors=True)
        preload = f"LD_PRELOAD={self.build / 'bench/liblttng_wrapper.so'}"
        with lttng.session(self.theirs):
            traced = float(output_of("env", preload, "LTTNG_UST_ALLOW_BLOCKING=1", *loop))
        self.samples[f"lttng {threads}"].append(traced - alone)
        if check_peer:
            counts = output_of(
                "babeltrace2", self.theirs, "-c", "sink.utils.counter", "-p", "step=+0"
            )
            if re.findall(r"(\d+) Event messages", counts) != [str(2 * self.calls * threads)]:
                sys.exit(f"LTTng did not keep every call:\n{counts}")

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

    def measure_memory(self) -> None:
        for scale in (1, 10):
            self.record(self.calls * scale, 1)
            for command in ("tally", "print"):
                script = '/usr/bin/time -f %M "$@" 2>&1 >/dev/null'
                peak = output_of("sh", "-c", script, "sh", self.hetrace, command, self.ours)
                self.samples[f"{command} memory {scale}"].append(int(peak) / 1024)

    def line(self, title: str, ours: str, peer: str, peer_name: str) -> None:
        ratios = [a / b for a, b in zip(self.samples[ours], self.samples[peer])]
        ratio = self.median(ours) / self.median(peer)
        shown = f"1/{1 / ratio:.1f}" if ratio < 0.5 else f"{ratio:.2f}"
        print(
            f"{title:<36}{self.median(ours):>8.1f}{self.median(peer):>8.1f}  {peer_name:<28}"
            f"{shown:>7}  ({min(ratios):.3f} to {max(ratios):.3f})"
        )

    def report(self, thread_counts: list[int]) -> None:
        print(f"{'':<36}{'hetrace':>8}{'peer':>8}  {'':<28}{'ratio':>7}  (range)")
        for n in thread_counts:
            title = f"Added ns a call, {n} thread{'s' * (n > 1)}"
            self.line(title, f"ours {n}", f"lttng {n}", "LTTng-UST")
        self.line("Bytes a call", "our bytes", "their bytes", "LTTng-UST")
        self.line("tally, ns an event", "tally", "decode", "babeltrace2 decoding ours")
        self.line("tally, ns an event", "tally", "decode lttng", "babeltrace2 decoding LTTng's")
        self.line("print, ns an event", "print", "their print", "babeltrace2 printing LTTng's")
        for command in ("tally", "print"):
            title = f"{command}, MiB at ten times the events"
            self.line(title, f"{command} memory 10", f"{command} memory 1", "itself at one time")
        self.line("hetrace -- true, ms", "hetrace true", "true", "true")
        self.line("A process that uses no API, ms", "loaded", "unloaded", "itself untraced")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, default=Path("build"))
    parser.add_argument("--calls", type=int, default=2_000_000, help="on each thread")
    parser.add_argument("--rounds", type=int, default=9)
    args = parser.parse_args()

    thread_counts = sorted({1, len(os.sched_getaffinity(0))})
    with tempfile.TemporaryDirectory() as work, lttng.daemon(Path(work)):
        bench = Bench(args.build.resolve(), Path(work), args.calls)
        for index in range(args.rounds):
            for threads in reversed(thread_counts):
                bench.measure_writing(threads, check_peer=index == 0)
            bench.measure_reading()
            bench.measure_start()
            bench.measure_loading()
        bench.measure_memory()
    bench.report(thread_counts)


if __name__ == "__main__":
    main()
