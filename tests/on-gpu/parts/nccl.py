"""NCCL on one rank, from C and from torch.distributed."""

from collections import Counter

from traces import plain

ORDER = 35
SETTINGS = {"NCCL_SOCKET_IFNAME": "lo", "NCCL_IB_DISABLE": "1", "NCCL_DEBUG": "WARN"}


def check_c(run):
    program = run.native("shared", source="one_rank.c", libraries=["nccl"])
    program.env.update(SETTINGS)
    trace = run.record(program)
    rows, size = trace.rows("nccl"), trace.report["bytes"]
    wanted = {
        "ncclAllReduce": (10, 10 * size),
        "ncclSend": (5, 5 * size),
        "ncclRecv": (5, 5 * size),
    }
    found = {name: (row["calls"], row["bytes"]) for name, row in rows.items() if name in wanted}
    run.expect("calls and bytes", found, wanted)

    # Each kernel belongs to the user's range, and not to the one that NCCL pushes inside it.
    names = ((k["range"] or None, plain(k["name"]).split("_")[0]) for k in trace.kernels())
    charged = Counter(name for name in names if name[0] != "joining")
    wanted = {
        ("reducing", "oneRankReduce"): 10,
        ("exchanging", "ncclDevKernel"): 5,
        (None, "tick"): 1,
    }
    run.expect("kernels in each range", dict(charged), wanted)
    left_open = [name for name, row in trace.rows("marker").items() if row["unfinished"]]
    run.expect("ranges left open", left_open, [])


def check_pytorch(run):
    program = run.pytorch("one_rank")
    program.env.update(SETTINGS)
    trace = run.record(program)
    run.expect(
        "calls of ncclAllReduce", trace.calls("nccl", "ncclAllReduce"), trace.report["steps"]
    )
