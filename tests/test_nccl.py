"""NCCL on a stand-in that follows its source, and what `explain` makes of its communicators."""

import json

import pytest

from harness import BIN, hetrace, record_unnoticed
from test_explain import nccl_job, reduce, verdicts

PROGRAM = BIN / "nccl_program"


def test_each_byte_is_sent_once_by_the_rank_whose_buffer_it_leaves():
    trace = record_unnoticed(PROGRAM, "collectives")
    share = 10 * 4
    assert {name: n for name, n in trace.column("sent_bytes").items() if n} == {
        "ncclBroadcast": share,
        "ncclScatter": 4 * share,
        "ncclGather": 4 * share,
        "ncclReduce": 4 * share,
        "ncclAllGather": 4 * share,
        "ncclAllReduceConfig": 4 * share,
        "ncclReduceScatter": 4 * 4 * share,
        "ncclAlltoAll": 4 * 4 * share,
    }
    assert [f["sent_bytes"] for f in trace.fields("ncclBroadcast", "exit")] == [0, 0, share, 0]
    assert "ncclCommUserRank" not in trace.calls()


def test_a_struct_is_read_only_as_far_as_the_programs_version_has_it():
    trace = record_unnoticed(PROGRAM, "collectives")
    older = trace.fields("ncclCommInitRankConfig")[0]["config"]
    assert (older["blocking"], older["maxCTAs"], older["splitShare"]) == (1, -(2**31), 0)
    assert trace.fields("ncclAllReduceConfig")[0]["config"]["forceAlgSelection"] == 1


@pytest.mark.parametrize("scenario", ["split_in_group", "split_without_blocking"])
def test_a_handle_that_comes_after_its_call_is_recorded_before_its_use(scenario):
    trace = record_unnoticed(PROGRAM, scenario)
    assert [f["newcomm"] for f in trace.fields("ncclCommSplit", "exit")] == ["0x0"] * 3
    variables = [f["newcomm"] for f in trace.fields("ncclCommSplit")[1:]]
    handles = [f["comm"] for f in trace.fields("ncclBroadcast")]
    events = trace.events(options=["--all"])
    late = [
        (e["fields"]["newcomm"], e["fields"]["comm"]) for e in events if e["name"] == "late_comm"
    ]
    assert late == list(zip(variables, handles))
    assert [e["name"] for e in events if e["name"] in ("late_comm", "ncclBroadcast")][:3] == [
        *("late_comm", "late_comm", "ncclBroadcast")
    ]
    assert [f["sent_bytes"] for f in trace.fields("ncclBroadcast", "exit")] == [0, 2]

    # One of them has the address of a communicator that was destroyed.
    assert json.loads(hetrace("validate", "trace", "--format", "json").stdout)["findings"] == []


def call(name, arguments=""):
    return f"= nccl:nccl{name} comm=0xa stream=5 {arguments}\n"


def group(*lines, end="="):
    return f"= nccl:ncclGroupStart\n{''.join(lines)}{end} nccl:ncclGroupEnd\n"


def split(color, variable):
    return f"= nccl:ncclCommSplit comm=0xa color={color} newcomm={variable} -> newcomm=0\n"


def late(variable, comm):
    return f"nccl:late_comm newcomm={variable} comm=0x{comm}\n"


def test_explain_follows_communicators_that_were_split_in_a_group():
    def made(color):
        return group(split(0, 8), split(color, 16)) + late(16, "d") + late(8, "c")

    nccl_job("nccl", made(0) + reduce("d") + "> SYNC", made(1), made(0))
    assert [verdict[:3] for verdict in verdicts()] == [("missing-participant", 2, [0, 2])]


def test_a_collective_that_came_before_the_handle_was_seen_blames_nobody():
    seen, unseen = (
        split(0, 8) + late(8, "c") + reduce("c"),
        split(0, 8) + reduce("c") + late(8, "c"),
    )
    nccl_job("nccl", *(first + "= SYNC\n" + reduce("c") + "> SYNC" for first in (seen, unseen)))
    assert [verdict[0] for verdict in verdicts(0)] == ["unfinished-call"]


def test_a_group_waits_for_each_communicator_that_it_joins():
    def join(name, rank):
        return f'= nccl:ncclCommInitRank nranks=2 rank={rank} commId={{internal="{name}"}}\n'

    nccl_job("nccl", group(join("c", 0), join("d", 0), end=">"), join("d", 1))
    assert verdicts() == [("missing-participant", 1, [0, 1], "ncclGroupEnd")]


def test_a_shrinking_waits_for_the_ranks_that_it_keeps_and_no_other():
    shrink = "> nccl:ncclCommShrink comm=0xa excludeRanksList=[{}] excludeRanksCount=2"
    nccl_job("nccl", shrink.format("1,2"), "", "", "", shrink.format("2,1"))
    assert [verdict[:3] for verdict in verdicts()] == [("missing-participant", 3, [0, 3, 4])]


@pytest.mark.parametrize(
    ("one", "other"),
    [
        (call("Bcast", "count=8"), call("BroadcastConfig", "count=8")),
        (reduce(count=0) + reduce(), reduce()),
        (call("PutSignal", "count=8 peer=1") + call("Signal", "peer=1"), call("WaitSignal")),
        ("= nccl:ncclCommGrow comm=0xa nRanks=3 -> newcomm=0xb\n" + call("Send", "peer=2"),) * 2,
    ],
    ids=["spellings", "empty", "one-sided", "grown"],
)
def test_calls_that_fit_though_they_differ_are_no_fault(one, other):
    lines = (text.replace("Send comm=0xa", "Send comm=0xb") for text in (one, other))
    nccl_job("nccl", *(text + "> SYNC" for text in lines))
    assert [verdict[0] for verdict in verdicts(0)] == ["unfinished-call"]
