"""Reading a trace through hetrace's own commands."""

import json
from collections import Counter
from functools import cached_property

from commands import Abandoned, text_of

RECORDS, PAIRS = "activity records", "event pairs"


def plain(name):
    """A kernel's name without its type or arguments, which demanglers spell differently."""
    name = name.replace("(anonymous namespace)::", "")
    return name.split("<")[0].split("(")[0].strip().split(" ")[-1]


def counts(kernels):
    return dict(Counter(plain(kernel["name"]) for kernel in kernels))


def duration(work):
    return work["end_ns"] - work["begin_ns"]


class Trace:
    """`report` is what the program printed when traced, and `untraced` what it printed alone."""

    def __init__(self, run, path, recorder):
        self.run, self.path, self.recorder = run, path, recorder
        self.untraced = None

    def read(self, verb, *options, status=0):
        hetrace = self.run.machine.hetrace
        return self.run.command(verb, hetrace, verb, self.path, *options, status=status, seconds=90)

    @cached_property
    def report(self):
        return self.recorder.report()

    @cached_property
    def tallied(self):
        return self.read("tally", "--format", "json")

    @cached_property
    def tally(self):
        return json.loads(text_of(self.tallied.out))

    @cached_property
    def warnings(self):
        lines = (text_of(self.recorder.err) + "\n" + text_of(self.tallied.err)).splitlines()
        return list(
            dict.fromkeys(line[line.index("hetrace: ") :] for line in lines if "hetrace: " in line)
        )

    def rows(self, api, section="host"):
        rows = self.tally["rows"]
        return {row["name"]: row for row in rows if (row["api"], row["section"]) == (api, section)}

    def calls(self, api, *names):
        """The number of calls under any of the names."""
        return sum(row["calls"] for name, row in self.rows(api).items() if name in names)

    @cached_property
    def printed(self):
        return self.read("print", "--format", "jsonl").out

    def events(self, word):
        """The events whose text has the word. Looking for it first saves parsing all the rest."""
        with self.printed.open(errors="replace") as lines:
            return [json.loads(line) for line in lines if f'"{word}"' in line]

    def instants(self, name):
        """The fields of each `hetrace:NAME`, with its time."""
        events = (e for e in self.events(name) if (e["api"], e["name"]) == ("hetrace", name))
        return [{**event["fields"], "time_ns": event["time_ns"]} for event in events]

    @cached_property
    def work(self):
        events = (event for event in self.events("begin_ns") if event["kind"] == "device")
        found = [
            {**e["fields"], **{key: e.get(key) for key in ("name", "event", "correlation_id")}}
            for e in events
        ]
        return sorted(found, key=lambda work: work["begin_ns"])

    def kernels(self, name=None):
        kernels = (work for work in self.work if work["event"] == "kernel")
        return [kernel for kernel in kernels if name in (None, plain(kernel["name"]))]

    def bytes_moved(self):
        moved = Counter()
        for work in self.work:
            if work["event"] == "transfer":
                moved[work["name"]] += work["bytes"]
        return dict(moved)

    @cached_property
    def timings(self):
        """Each change of where CUDA's device times come from."""
        return [change for change in self.instants("device_timing") if change["api"] == "cuda"]

    @cached_property
    def marks(self):
        events = (e for e in self.events("mark") if (e["name"], e["kind"]) == ("mark", "entry"))
        return {event["fields"]["name"]: event["time_ns"] for event in events}

    def mark(self, name):
        """The time of the last NVTX mark of that name."""
        if name not in self.marks:
            raise Abandoned(f"the trace has no mark {name!r}, only {list(self.marks)}")
        return self.marks[name]

    def phase(self, name):
        """The kernels between the marks `begin NAME` and `end NAME`."""
        begin, end = self.mark(f"begin {name}"), self.mark(f"end {name}")
        return [kernel for kernel in self.kernels() if begin <= kernel["begin_ns"] <= end]
