"""Beside torch.profiler: it is unharmed, the gap is marked, and hetrace takes over again."""

from traces import PAIRS, RECORDS

ORDER = 31


def sources_in(trace, phase):
    """Where device times came from as the phase began, and each change within it."""
    begin, end = trace.mark(f"begin {phase}"), trace.mark(f"end {phase}")
    before = [timing for timing in trace.timings if timing["time_ns"] <= begin]
    within = [timing for timing in trace.timings if begin < timing["time_ns"] <= end]
    return [timing["source"] for timing in before[-1:] + within]


def check_sharing(run):
    trace = run.record(run.pytorch("beside_profiler"), None, warnings="the program uses CUPTI")
    steps, seen = trace.report["steps"], trace.untraced["seen"]
    run.expect("torch.profiler's kernels, untraced", seen, {"both": steps, "host": 0, "gpu": steps})
    run.expect("torch.profiler's kernels, traced", trace.report["seen"], seen)
    for timing in trace.timings:
        since = (timing["time_ns"] - trace.mark("begin before")) / 1e9
        run.note(f"at {since:.3f} s: {timing['source']} ({timing['reason']})")

    for phase in ("before", *(f"{when} {name}" for name in seen for when in ("profile", "after"))):
        run.expect(f"kernels in '{phase}'", len(trace.phase(phase)), steps)

        # A profile of the host alone may take CUPTI or leave it.
        if phase != "profile host":
            source = PAIRS if phase.startswith("profile") else RECORDS
            run.expect(f"times in '{phase}' come from", sources_in(trace, phase), [source])
