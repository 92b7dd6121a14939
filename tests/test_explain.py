"""What `explain` says of hangs, on traces that are written as text."""

import json

import pytest

from harness import hetrace
from made import make_trace

WORLD = "comm=MPI_COMM_WORLD"
BARRIER = f"> mpi:MPI_Barrier {WORLD} @0x10"


def explain(status=1):
    return json.loads(hetrace("explain", "trace", "--format", "json", status=status).stdout)


def text(status=1):
    return hetrace("explain", "trace", status=status).stdout


def verdicts(status=1):
    return [(f["rule"], f["rank"], f["ranks"], f["call"]) for f in explain(status)["findings"]]


def mpi_job(*ranks, head=""):
    """Each rank is its lines, or None if it left no trace."""
    lines = ["use openmpi", head]
    for rank, body in enumerate(ranks):
        if body is not None:
            lines += [f"process {100 + rank} {rank}", "= mpi:MPI_Init"]
            lines += [f"mpi:world job=1 rank={rank} size={len(ranks)}", body]
    make_trace("\n".join(lines))


def receive(source):
    return f"> mpi:MPI_Recv source={source} tag=7 {WORLD} @0x20"


def test_a_clean_run_says_so():
    mpi_job(*[f"{BARRIER}\n<\n= mpi:MPI_Finalize\nhetrace:process_end"] * 2)
    assert text(0) == "No hang and no crash in 6 calls.\n"
    state = {"complete": True, "live": False, "timed_out": False}
    assert explain(0) == {"schema": 1, "calls": 6, "findings": [], **state}


def test_ranks_that_behave_alike_share_a_line():
    mpi_job(*[BARRIER] * 3, "", *[BARRIER] * 296)
    assert verdicts() == [("missing-participant", 3, list(range(300)), "MPI_Barrier")]
    assert "rank 3 never arrived, and held up ranks 0-2,4-299" in text()
    assert len(text().splitlines()) == 4


def test_a_long_cycle_and_many_short_ones_fit_a_screen():
    ring = [receive((rank + 1) % 100) for rank in range(100)]
    mpi_job(*ring, *(receive(rank ^ 1) for rank in range(100, 200)))
    assert [(rule, len(ranks)) for rule, _, ranks, _ in verdicts()] == [("deadlock", 100)] * 2
    assert "rank 0 -> rank 1 -> rank 2 -> rank 3 -> ... -> rank 99 -> rank 0" in text()
    assert "more cycles hold ranks 102-199" in text()
    assert len(text().splitlines()) < 10


def test_blame_goes_to_the_end_of_a_chain():
    mpi_job(BARRIER, receive(2), '> marker:range name="solve" @0x30', BARRIER)
    assert verdicts() == [("missing-participant", 2, [0, 1, 2, 3], "MPI_Recv")]
    assert "inside solve" in text()


@pytest.mark.parametrize(
    ("absent", "words"),
    [
        ("> mpi:MPI_Finalize", "rank 1 went on to MPI_Finalize"),
        ("hetrace:process_end", "rank 1 exited"),
        (None, "rank 1 left nothing in the trace"),
    ],
)
def test_what_became_of_the_absent_rank_is_said(absent, words):
    mpi_job(receive(1), absent)
    assert verdicts() == [("missing-participant", 1, [0, 1], "MPI_Recv")]
    assert words in text()


def test_a_rank_that_never_finalizes_holds_up_those_that_do():
    mpi_job("> mpi:MPI_Finalize", "", "> mpi:MPI_Finalize")
    assert verdicts() == [("missing-participant", 1, [0, 1, 2], "MPI_Finalize")]


@pytest.mark.parametrize(("third", "rule"), [("", "missing-participant"), (BARRIER, "deadlock")])
def test_a_wildcard_is_deadlocked_only_if_no_rank_could_send(third, rule):
    mpi_job(receive("MPI_ANY_SOURCE"), receive(0), third)
    assert [verdict[0] for verdict in verdicts()] == [rule]
    assert "itself" not in text()


def test_ranks_in_different_collectives_wait_for_each_other():
    mpi_job(BARRIER, BARRIER, f"> mpi:MPI_Allreduce {WORLD} @0x40")
    assert verdicts() == [("deadlock", 0, [0, 1, 2], "MPI_Barrier")]
    assert "for ranks 0-1 (MPI_COMM_WORLD) in MPI_Allreduce" in text()


def test_a_message_that_is_on_its_way_blames_no_one():
    mpi_job(receive(1), f"= mpi:MPI_Send dest=0 tag=7 {WORLD}\n{receive(0)}")
    assert "deadlock" not in [verdict[0] for verdict in verdicts()]


def test_with_calls_dropped_a_pending_pair_is_not_blamed():
    def exchange(*peers):
        posts = [
            f"= mpi:MPI_I{verb} {role}={peer} tag=1 {WORLD} -> request={0x100 * (2 * n + k + 1)}"
            for n, peer in enumerate(peers)
            for k, (verb, role) in enumerate([("recv", "source"), ("send", "dest")])
        ]
        handles = ",".join(str(0x100 * (i + 1)) for i in range(len(posts)))
        return "\n".join([*posts, f"> mpi:MPI_Waitall array_of_requests=[{handles}]"])

    mpi_job(exchange(1, 2), exchange(0, 2), "", head="host node trimmed")
    assert verdicts() == [("missing-participant", 2, [0, 1, 2], "MPI_Waitall")]


def nccl_job(api, *ranks, head=""):
    """Each rank has the communicators 0xa and 0xb, and waits for stream 5 after its lines."""
    lines = [head]
    for rank, body in enumerate(ranks):
        lines.append(f"process {100 + rank} {rank}")
        for comm in "ab":
            arguments = f'nranks={len(ranks)} rank={rank} commId={{internal="{comm}"}}'
            lines.append(f"= nccl:ncclCommInitRank {arguments} -> comm=0x{comm}")
        lines.append(body)
    sync = {"nccl": "cudart:cudaStreamSynchronize", "rccl": "hip:hipStreamSynchronize"}[api]
    script = "\n".join(lines).replace("SYNC", f"{sync} stream=5").replace("nccl:", f"{api}:")
    make_trace(script)


def reduce(comm="a", stream=5, count=8):
    return f"= nccl:ncclAllReduce comm=0x{comm} stream={stream} count={count} @0x50\n"


@pytest.mark.parametrize("api", ["nccl", "rccl"])
@pytest.mark.parametrize("head", ["", "host node trimmed"])
def test_the_rank_that_skips_a_gpu_collective_is_named(api, head):
    ahead = reduce() + "= SYNC\n" + reduce() + "> SYNC"
    nccl_job(api, ahead, reduce() + "= SYNC", ahead, head=head)
    assert [verdict[:3] for verdict in verdicts()] == [("missing-participant", 1, [0, 1, 2])]
    assert "to take part in ncclAllReduce" in text()


def test_a_gpu_collective_is_found_behind_an_event():
    linked = "= cudart:cudaEventRecord event=9 stream=6\n"
    linked += "= cudart:cudaStreamWaitEvent event=9 stream=5\n"
    nccl_job("nccl", reduce(stream=6) * 2 + linked + "> SYNC", reduce(stream=6))
    assert [verdict[:2] for verdict in verdicts()] == [("missing-participant", 1)]


def p2p(first, second, peer):
    return "".join(f"= nccl:nccl{verb} comm=0xa stream=5 peer={peer}\n" for verb in (first, second))


@pytest.mark.parametrize(
    "ranks",
    [
        (reduce("a") + reduce("b"), reduce("b") + reduce("a")),
        (reduce(count=8), reduce(count=9)),
        (p2p("Recv", "Send", 1), p2p("Recv", "Send", 0)),
    ],
    ids=["order", "counts", "messages"],
)
def test_gpu_operations_that_do_not_fit_are_a_deadlock(ranks):
    nccl_job("nccl", *(body + "> SYNC" for body in ranks))
    assert [verdict[:3] for verdict in verdicts()] == [("deadlock", 0, [0, 1])]


def test_a_group_begins_all_its_operations_together():
    group = "= nccl:ncclGroupStart\n{}= nccl:ncclGroupEnd\n> SYNC"
    nccl_job("nccl", *(group.format(p2p("Recv", "Send", peer)) for peer in (1, 0)))
    assert [verdict[0] for verdict in verdicts(0)] == ["unfinished-call"]


def test_a_split_communicator_has_its_own_members():
    split = "= nccl:ncclCommSplit comm=0xa color={} -> newcomm=0xc\n"
    nccl_job("nccl", split.format(0) + reduce("c") + "> SYNC", split.format(1), split.format(0))
    assert [verdict[:3] for verdict in verdicts()] == [("missing-participant", 2, [0, 2])]


def test_the_rank_that_never_joins_a_communicator_is_named():
    join = '> nccl:ncclCommInitRank nranks=2 rank=0 commId={internal="c"}'
    nccl_job("nccl", join, "")
    assert verdicts() == [("missing-participant", 1, [0, 1], "ncclCommInitRank")]


def test_a_refused_gpu_collective_does_not_count_as_taking_part():
    refused = reduce().replace("\n", " -> result=4\n")
    nccl_job("nccl", reduce() + "> SYNC", refused)
    assert [verdict[:2] for verdict in verdicts()] == [("missing-participant", 1)]


def test_a_refused_launch_holds_up_nothing():
    make_trace("""
        = opencl:clCreateUserEvent -> result=0x30
        = opencl:clCreateKernel kernel_name=refused -> result=0x20
        = opencl:clCreateKernel kernel_name=taken -> result=0x21
        = opencl:clEnqueueTask command_queue=1 kernel=0x20 event_wait_list=[0x30] -> result=-52
        = opencl:clEnqueueTask command_queue=1 kernel=0x21
        > opencl:clFinish command_queue=1""")
    assert "kernel taken" in text(0) and "refused" not in text(0) and "never set" not in text(0)


@pytest.mark.parametrize(
    ("lookup", "launch"),
    [
        ("cuda:cuModuleGetFunction name=_Z4stepPf -> hfunc=0x20", "cuda:cuLaunchKernel f"),
        (
            "cuda:cuLibraryGetKernel name=_Z4stepPf -> pKernel=0x10\n"
            "= cuda:cuKernelGetFunction kernel=0x10 -> pFunc=0x20",
            "cuda:cuLaunchKernelEx f",
        ),
        (
            "hip:hipModuleGetFunction kname=_Z4stepPf -> function=0x20",
            "hip:hipModuleLaunchKernel f",
        ),
        (
            "hip:__hipRegisterFunction hostFunction=0x20 deviceName=_Z4stepPf",
            "hip:hipLaunchKernel function_address",
        ),
    ],
)
@pytest.mark.parametrize(
    "ending", ["hetrace:signal number=11 code=1 address=8", "> hip:hipDeviceSynchronize"]
)
def test_a_gpu_kernel_that_is_in_flight_is_named(lookup, launch, ending):
    make_trace(f"hetrace:process mode=1 device=1\n= {lookup}\n= {launch}=0x20\n{ending}")
    assert "kernel step(float*)" in text(None)


def test_a_kernels_name_stays_text():
    make_trace(
        '= opencl:clCreateKernel kernel_name="a\x1b[2J" -> result=0x20\n'
        "= opencl:clEnqueueTask command_queue=1 kernel=0x20\n> opencl:clFinish command_queue=1"
    )
    assert "kernel a\x1b[2J, from" in explain(0)["findings"][0]["details"][1]["text"]
    assert "\x1b" not in text(0)


def test_an_unreadable_trace_is_bad_usage():
    assert "nowhere" in hetrace("explain", "nowhere", status=2).stderr
