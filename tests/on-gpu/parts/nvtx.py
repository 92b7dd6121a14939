"""NVTX ranges in several domains, and the work that each is charged."""

from collections import Counter

ORDER = 22


def check_domains(run, api):
    trace = run.record(run.native(api, "ranges"))
    ranges = {name: (row["calls"], row["unfinished"]) for name, row in trace.rows("marker").items()}
    wanted = dict.fromkeys(("outer", "inner", "library", "sweep"), (1, 0))
    run.expect("ranges, and those left open", ranges, wanted)
    charged = Counter(kernel["range"] or None for kernel in trace.kernels())
    wanted = {"outer": 1 + 4, "inner": 2, "sweep": 8 + 16, None: 32}
    run.expect("kernels in each", dict(charged), wanted)
