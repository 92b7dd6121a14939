"""Streams fed by several threads, and kernels that run side by side."""

from collections import Counter

from traces import counts

ORDER = 20


def expect_queues(run, trace):
    queues = Counter(kernel["queue"] for kernel in trace.kernels())
    run.expect("kernels in each queue", sorted(queues.values()), [100, 200, 300, 400])


def check_threads(run, api):
    expect_queues(run, run.record(run.native(api, "threads")))


def check_overlap(run, api):
    trace = run.record(run.native(api, "overlap"))
    rounds = trace.report["rounds"]
    held = [trace.untraced["held"], trace.report["held"]]
    run.expect("one stream passed the other, untraced and traced", held, [1, 1])
    if run.expect("kernels", counts(trace.kernels()), {"tick": 1, "gate": rounds, "spin": rounds}):
        gate, spin = trace.kernels("gate")[-1], trace.kernels("spin")[-1]
        run.expect("the trace shows it pass", spin["end_ns"] < gate["end_ns"], True)
