"""What a check works with: a folder, a deadline, programs to record, and verdicts."""

import csv
import re
import sys
import textwrap
import time
from contextlib import suppress

from commands import Abandoned, Command, TimedOut, last_lines, text_of, wait_until
from machine import PROGRAMS
from traces import PAIRS, RECORDS, Trace

NATIVE_SECONDS = 45
PYTORCH_SECONDS = 150


class Between:
    """Equal to any number from `least` to `most`."""

    def __init__(self, least, most=float("inf")):
        self.least, self.most = least, most

    def __eq__(self, value):
        return isinstance(value, (int, float)) and self.least <= value <= self.most

    def __repr__(self):
        unbounded = self.most == float("inf")
        return f"at least {self.least:.0f}" if unbounded else f"{self.least:.0f} to {self.most:.0f}"


def near(value, margin):
    return Between(value - margin, value + margin)


class Program:
    """A command line, with the variables and the time that it needs."""

    def __init__(self, *words, env=None, seconds=NATIVE_SECONDS):
        self.words, self.env, self.seconds = words, env or {}, seconds


class Run:
    """One check, on one API if it takes one."""

    def __init__(self, name, folder, machine, log, deadline):
        self.name, self.folder, self.machine, self.log = name, folder, machine, log
        self.deadline = deadline
        self.failures, self.commands, self.passed = [], [], 0
        folder.mkdir(parents=True)

    def expect(self, what, found, wanted):
        if wanted == found:
            self.passed += 1
            self.log.say(f"ok    {what}: {textwrap.shorten(str(found), 160)}")
        else:
            self.fail(f"{what}: {found!r}, not {wanted!r}")
        return wanted == found

    def fail(self, text):
        self.failures.append(text.splitlines()[0])
        self.log.say("FAIL  " + textwrap.indent(text[:8000], " " * 6).lstrip())

    def note(self, text):
        self.log.say(textwrap.indent(text, " " * 6))

    def seconds_left(self):
        return self.deadline - time.monotonic()

    def start(self, label, *words, env=None, seconds=NATIVE_SECONDS):
        if self.seconds_left() <= 0:
            raise TimedOut(f"no time is left to run {label}")
        stem = self.folder / f"{len(self.commands) + 1:02}-{label}"
        self.commands.append(Command(words, stem, env or {}, min(seconds, self.seconds_left())))
        return self.commands[-1]

    def command(self, label, *words, status=0, **options):
        return self.start(label, *words, **options).finish(status)

    def close(self):
        for command in self.commands:
            if command.status is None:
                command.end()

    def gpus(self, *fields):
        """What nvidia-smi says of each GPU, with no units."""
        query = (f"--query-gpu={','.join(fields)}", "--format=csv,noheader,nounits")
        lines = text_of(self.command("nvidia-smi", "nvidia-smi", *query).out).splitlines()
        return [dict(zip(fields, row)) for row in csv.reader(lines, skipinitialspace=True) if row]

    def native(self, api, *words, **building):
        """A scenario of scenarios.c, or another `source` in programs/ with its `libraries`."""
        path = self.machine.program(self, api, **building)
        return Program(path, *words, env=dict(self.machine.native_env))

    def pytorch(self, *words, script="pytorch.py"):
        return Program(sys.executable, PROGRAMS / script, *words, seconds=PYTORCH_SECONDS)

    def alone(self, program, *more, under=(), status=0):
        """Runs a program without hetrace, with `more` arguments, or `under` another tool."""
        words = (*under, *program.words, *more)
        options = {"env": program.env, "seconds": program.seconds, "status": status}
        return self.command("untraced", *words, **options).report()

    def start_recording(self, program, *options, source=RECORDS):
        path = self.folder / f"{len(self.commands) + 1:02}-trace"
        words = (self.machine.hetrace, "record", "-o", path, *options, "--", *program.words)
        env = {**program.env, **({"HETRACE_CUPTI": "off"} if source == PAIRS else {})}
        return Trace(self, path, self.start("traced", *words, env=env, seconds=program.seconds))

    def watch(self, trace, condition, seconds):
        """Waits until the condition holds of a live trace, the program ends, or time is up."""
        until = min(time.monotonic() + seconds, trace.recorder.deadline - 10)
        while trace.recorder.status is None and time.monotonic() < until:
            time.sleep(0.5)
            with suppress(Abandoned):
                if condition(Trace(self, trace.path, trace.recorder)):
                    return

    def finish_recording(self, trace, status=0):
        try:
            trace.recorder.finish(status)
        except Abandoned as error:
            # What hetrace itself makes of the crash or the hang is the best lead that there is.
            with suppress(Abandoned):
                trace.read("repair", status=None)
                explanation = text_of(trace.read("explain", status=None).out)
                error.args = (f"{error}\n{last_lines(explanation, 40)}",)
            raise
        wait_until((trace.path / ".finished").exists, 10)
        return trace

    def expect_source(self, trace, source):
        """A fallback, for however short a time, fails the check that it stood in for."""
        others = [(t["source"], t["reason"]) for t in trace.timings if t["source"] != source]
        sources = others or sorted({timing["source"] for timing in trace.timings})
        return self.expect("device times come from", sources, [source])

    def expect_whole(self, trace, warnings=None):
        """`warnings` is a pattern for those that the check has brought about."""
        others = [line for line in trace.warnings if not (warnings and re.search(warnings, line))]
        found = {key: trace.tally[key] for key in ("complete", "lost_events")}
        wanted = {"complete": True, "lost_events": 0, "warnings": []}
        return self.expect("the trace", {**found, "warnings": others}, wanted)

    def record(self, program, source=RECORDS, warnings=None, untraced=None):
        """Runs a program alone and then traced, and checks what must hold of every trace.

        A `source` of None leaves that to the caller, as `untraced` does the run without hetrace.
        """
        untraced = untraced or self.alone(program)
        trace = self.finish_recording(self.start_recording(program, source=source))
        trace.untraced = untraced
        self.expect("the result, as untraced", trace.report["result"], untraced["result"])
        self.expect_whole(trace, warnings)
        if source:
            self.expect_source(trace, source)
        return trace
