"""Runs that a real MPI on one machine cannot be made to give, as traces written in text."""

import json
import shutil

import pytest

from harness import hetrace
from made import make_trace

WORLD = "comm=MPI_COMM_WORLD"


def send(to, datatype="MPI_INT", tag=0):
    data = f"buf=0x100 count=1 datatype={datatype}"
    return f"= mpi:MPI_Send {data} dest={to} tag={tag} {WORLD} -> result=0"


def receive(source, datatype="MPI_INT", tag=0, given=None):
    return (
        f"= mpi:MPI_Recv buf=0x200 count=1 datatype={datatype} source={given or source} tag={tag} "
        f"{WORLD} -> result=0 status={{MPI_SOURCE={source},MPI_TAG={tag}}}"
    )


def barrier(comm="MPI_COMM_WORLD"):
    return f"= mpi:MPI_Barrier comm={comm} -> result=0"


def rules(ranks, starts=None, ending="= mpi:MPI_Finalize -> result=0"):
    """With `starts`, each rank has a host of its own, whose clock reads that at MPI_Init."""
    lines = ["use openmpi"]
    for rank, calls in enumerate(ranks):
        lines += [f"host node{rank}"] * bool(starts) + [f"process {100 + rank} {rank}"]
        lines += [f"{starts[rank] if starts else 1000} = mpi:MPI_Init -> result=0"]
        lines += [f"mpi:world job=1 rank={rank} size={len(ranks)}", *calls, ending]
    make_trace("\n".join(lines))
    document = json.loads(hetrace("validate", "trace", "--format", "json", status=None).stdout)
    shutil.rmtree("trace")
    return [(finding["rule"], finding["ranks"]) for finding in document["findings"]]


@pytest.mark.parametrize("starts", [(1000, 1000), (1000, 10**12), (10**12, 1000)])
@pytest.mark.parametrize("second", ["MPI_DOUBLE", "MPI_FLOAT"])
def test_the_verdict_does_not_depend_on_the_hosts_clocks(starts, second):
    def in_a_copy(rank):
        return [
            f"= mpi:MPI_Comm_dup {WORLD} newcomm=0x300 -> result=0 newcomm=0x500{rank}",
            f"mpi:communicator comm=0x500{rank} id=0x8000000000000007 rank={rank} size=2",
            barrier(f"0x500{rank}"),
            f"= mpi:MPI_Comm_free comm=0x500{rank} -> result=0",
        ]

    first = [send(1), send(1, "MPI_DOUBLE"), *in_a_copy(0), receive(1), barrier()]
    other = [
        receive(0, given="MPI_ANY_SOURCE"),
        receive(0, second),
        *in_a_copy(1),
        send(0),
        barrier(),
    ]
    assert rules([first, other], starts) == [("mpi-type-mismatch", [0, 1])] * (
        second == "MPI_FLOAT"
    )


@pytest.mark.parametrize("given", [None, "MPI_ANY_SOURCE"])
def test_a_wildcard_that_could_have_chosen_otherwise_hides_no_deadlock(given):
    ranks = [[receive(2, given=given), receive(1)], [send(0), send(2)], [receive(1), send(0)]]
    assert rules(ranks) == [("potential-deadlock", [0, 1, 2])] * (not given)


def test_collectives_in_opposite_orders_on_two_communicators():
    def calls(rank):
        made = f"mpi:communicator comm=0x5000 id=0x8000000000000007 rank={rank} size=2"
        return [made, *[barrier(), barrier("0x5000")][:: 1 - 2 * rank]]

    assert rules([calls(0), calls(1)]) == [("potential-deadlock", [0, 1])]


@pytest.mark.parametrize("at_work", [False, True])
def test_wildcards_are_a_deadlock_only_if_no_rank_is_left_to_send(at_work):
    waiting = [f"> mpi:MPI_Recv buf=0x200 count=1 datatype=MPI_INT source=MPI_ANY_SOURCE {WORLD}"]
    found = rules([waiting, waiting, [] if at_work else waiting], ending="")
    assert [rule for rule, _ in found] == ["mpi-deadlock"] * (not at_work)


def test_a_ring_of_a_thousand_ranks_is_one_finding():
    size = 1000
    ranks = [[send((r + 1) % size), receive((r - 1) % size), barrier()] for r in range(size)]
    assert rules(ranks) == [("potential-deadlock", list(range(size)))]


def test_nothing_is_concluded_after_events_were_lost():
    assert rules([[send(1), send(1, "MPI_DOUBLE")], ["lose 2", receive(0, "MPI_DOUBLE")]]) == []
