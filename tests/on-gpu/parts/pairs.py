"""The fallback, event pairs, under HETRACE_CUPTI=off."""

from parts.counts import expect_work
from parts.streams import expect_queues
from parts.times import expect_durations
from traces import PAIRS, counts

ORDER = 24


def check_work(run, api):
    expect_work(run, run.record(run.native(api, "work"), PAIRS))


def check_times(run, api):
    expect_durations(run, run.record(run.native(api, "times"), PAIRS))


def check_threads(run, api):
    expect_queues(run, run.record(run.native(api, "threads"), PAIRS))


def check_graph(run, api):
    trace = run.record(run.native(api, "graph"), PAIRS)
    run.expect("kernels, with a graph as one", counts(trace.kernels()), {"tick": 1, "graph": 10})
