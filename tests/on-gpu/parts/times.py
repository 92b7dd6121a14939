"""Kernels' durations against CUDA's events, and their place on the host's clock."""

from runs import Between, near
from traces import counts, duration

ORDER = 11

# Events are a few microseconds outside the kernel that they enclose, and have a clock of their own.
MARGIN_NS, MARGIN_SHARE = 30_000, 0.005
CLOCK_MARGIN_NS = 100_000


def near_ns(ns):
    return near(ns, MARGIN_NS + MARGIN_SHARE * ns)


def expect_durations(run, trace):
    """What the scenario `times` must give, whatever times it. Returns the last round's kernels."""
    rounds, events = trace.report["rounds"], trace.report["events_ns"]
    wanted = {"tick": 1, "gate": rounds, "spin": len(events) * rounds}
    run.expect("kernels", counts(trace.kernels()), wanted)
    run.expect("all were queued before the first began", trace.report["held"], 1)
    spins = trace.kernels("spin")[-len(events) :]
    run.expect("durations in ns, as events", list(map(duration, spins)), list(map(near_ns, events)))
    return spins


def check_events(run, api):
    trace = run.record(run.native(api, "times"))
    spins = expect_durations(run, trace)
    if spins:
        begin, end = spins[0]["begin_ns"], spins[-1]["end_ns"]
        run.expect("first begin to last end", end - begin, near_ns(sum(trace.report["events_ns"])))

        # The host's marks enclose the gate and the kernels, so a wrong clock puts one end outside.
        opened = trace.mark("before") + trace.report["gate_ns"]
        margin = CLOCK_MARGIN_NS + trace.report["gate_ns"] // 10_000
        run.expect("ns from the gate's earliest end to the first", begin - opened, Between(-margin))
        run.expect(
            "ns from the last to the wait's end", trace.mark("after") - end, Between(-margin)
        )
