"""MPI on Open MPI and MPICH, from one build. MPI_Init may itself ask OpenCL about devices."""

import re

import pytest

from harness import BIN, HETRACE, LIBRARY, LIMIT, MPIRUN, Trace, hetrace, record, run, wait_until

pytestmark = pytest.mark.parametrize("mpi", MPIRUN)


@pytest.fixture(autouse=True)
def hwloc_asks_opencl(workplace, monkeypatch):
    monkeypatch.delenv("HWLOC_COMPONENTS")


def job(mpi, ranks, *command):
    return [*MPIRUN[mpi], "-n", ranks, *command]


def ring(mpi):
    return [BIN / f"mpi_{mpi}", "ring"]


def ring_calls(ranks):
    once = ["MPI_Init", "MPI_Comm_rank", "MPI_Comm_size", "MPI_Allreduce", "MPI_Finalize"]
    looped = ["MPI_Isend", "MPI_Recv", "MPI_Wait"]
    return {**dict.fromkeys(once, ranks), **dict.fromkeys(looped, 10 * ranks)}


def bytes_by_rank(trace):
    table = {}
    for row in trace.tally("--by", "rank")["rows"]:
        if row["section"] == "memory":
            table.setdefault(row["name"], []).append(row["bytes"])
    return table


@pytest.mark.parametrize("where", ["outside", "inside", "preloaded"])
def test_a_job_gives_one_trace(mpi, where):
    recorder = [HETRACE, "record", "-o", "trace", "--"]
    preload = ["env", f"LD_PRELOAD={LIBRARY}", "HETRACE_OUTPUT=trace"]
    done = run(
        *{
            "outside": [*recorder, *job(mpi, 4, *ring(mpi))],
            "inside": job(mpi, 4, *recorder, *ring(mpi)),
            "preloaded": job(mpi, 4, *preload, *ring(mpi)),
        }[where]
    )
    trace = Trace().assert_whole()
    assert (done.stdout, done.stderr) == ("6\n", "")
    assert trace.calls(api="mpi") == ring_calls(4)
    assert trace.tally()["processes"] == 4
    assert bytes_by_rank(trace)["MPI_Isend"] == bytes_by_rank(trace)["MPI_Recv"] == [8000] * 4


@pytest.mark.parametrize("where", ["outside", "inside"])
def test_a_job_prints_one_tally_and_leaves_nothing(mpi, where, tmp_path):
    outside = [HETRACE, "--", *job(mpi, 4, *ring(mpi))]
    done = run(*(outside if where == "outside" else job(mpi, 4, HETRACE, "--", *ring(mpi))))
    assert done.stdout == "6\n"
    assert re.findall(r"^1 host, (\d+) processes", done.stderr, re.MULTILINE) == ["4"]
    assert re.search(r"^MPI_Isend .* 40 ", done.stderr, re.MULTILINE)
    assert not list(tmp_path.iterdir())


def test_arguments_and_wildcards_show_by_name(mpi):
    trace = record(*job(mpi, 2, *ring(mpi)))
    entry, exit_ = (
        next(e for e in trace.events("MPI_Recv", k) if e["rank"] == 0) for k in ("entry", "exit")
    )
    assert {
        key: value for key, value in entry["fields"].items() if key not in ("buf", "status")
    } == {
        "count": 4096,
        "datatype": "MPI_DOUBLE",
        "source": "MPI_ANY_SOURCE",
        "tag": "MPI_ANY_TAG",
        "comm": "MPI_COMM_WORLD",
    }
    status = exit_["fields"]["status"]
    assert (exit_["fields"]["result"], status["MPI_SOURCE"], status["MPI_TAG"]) == (
        "MPI_SUCCESS",
        1,
        7,
    )
    sent = {(e["rank"], e["fields"]["request"]) for e in trace.events("MPI_Isend", "exit")}
    assert sent == {(e["rank"], e["fields"]["request"]) for e in trace.events("MPI_Wait", "entry")}
    assert {fields["request"] for fields in trace.fields("MPI_Wait", "exit")} == {
        "MPI_REQUEST_NULL"
    }


def test_collectives_count_each_ranks_share(mpi):
    trace = record(*job(mpi, 2, BIN / f"mpi_{mpi}", "collectives")).assert_whole()
    assert bytes_by_rank(trace) == {
        "MPI_Bcast": [120, 120],
        "MPI_Gatherv": [12, 20],
        "MPI_Scatter": [8, 8],
        "MPI_Alltoall": [12, 12],
        "MPI_Alltoallw": [16, 16],
        "MPI_Reduce_scatter": [64, 64],
        "MPI_Neighbor_alltoallv": [8, 8],
    }
    counts = {e["rank"]: e["fields"]["recvcounts"] for e in trace.events("MPI_Gatherv", "exit")}
    assert counts == {0: [3, 5], 1: None}
    assert trace.fields("MPI_Alltoallw", "exit")[0]["sendtypes"] == ["MPI_INT", "MPI_INT"]


@pytest.mark.parametrize("io", ["ompio", "romio321"])
def test_the_runtimes_own_calls_are_not_the_programs(mpi, io):
    command = job(mpi, 2, BIN / f"mpi_{mpi}", "others")
    trace = record(*command, options=["--mode", "full"], env={"OMPI_MCA_io": io}).assert_whole()
    once = """Init Comm_rank Comm_size Send_init Recv_init Send Iprobe Win_create Put Win_free
        File_open File_set_view File_write_at_all File_close Comm_set_name Comm_set_errhandler Ssend
        Bsend Barrier Pcontrol Finalize"""
    each = {"Startall": 3, "Waitall": 3, "Request_free": 2, "Win_fence": 2, "Wtick": 2}
    each.update(dict.fromkeys(once.split(), 1))
    assert trace.calls(api="mpi") == {f"MPI_{name}": 2 * count for name, count in each.items()}
    moved = {name: sizes[0] for name, sizes in bytes_by_rank(trace).items() if sizes[0]}
    assert moved == {"MPI_Startall": 1200, "MPI_Put": 88, "MPI_File_write_at_all": 100}
    assert {name for name, n in trace.column("failed", api="mpi").items() if n} == {
        "MPI_Ssend",
        "MPI_Bsend",
    }
    modes = trace.fields("MPI_File_open")[0]["amode"].split("|")
    assert sorted(modes) == ["MPI_MODE_CREATE", "MPI_MODE_RDWR"]


@pytest.mark.parametrize("binding", ["f90", "f08", "pmpi"])
def test_fortran_calls_are_counted_once_with_their_arguments(mpi, binding):
    command = job(mpi, 2, BIN / f"mpi_{binding}_{mpi}")
    trace = record(*command).assert_whole()
    assert trace.stdout == run(*command).stdout
    both = "Init Comm_rank Allgatherv Allreduce Comm_get_attr Comm_set_name Wtick Finalize"
    assert trace.calls(api="mpi") == {
        **{f"MPI_{name}": 2 for name in both.split()},
        "MPI_Send": 3,
        "MPI_Recv": 3,
    }
    send = trace.fields("MPI_Send")[0]
    assert (send["datatype"], send["tag"], send["comm"]) == ("MPI_INTEGER", 9, "MPI_COMM_WORLD")
    assert trace.column("bytes")["MPI_Recv"] == 120
    assert trace.fields("MPI_Comm_set_name")[0]["comm_name"] == "from Fortran"


def test_another_profiling_tool_still_works(mpi):
    tool = {"LD_PRELOAD": BIN / f"libmpi_tool_{mpi}.so"}
    trace = record(*job(mpi, 2, *ring(mpi)), env=tool)
    assert trace.stdout.count("the tool saw it") == 2
    assert trace.calls(api="mpi") == ring_calls(2)


@pytest.mark.parametrize("where", ["outside", "inside"])
def test_after_an_abort_the_open_calls_show(mpi, where):
    recorder, program = [HETRACE, "record", "-o", "trace", "--"], [BIN / f"mpi_{mpi}", "aborts"]
    outside = [*recorder, *LIMIT, *job(mpi, 2, *program)]
    assert run(
        *(outside if where == "outside" else LIMIT + job(mpi, 2, *recorder, *program)), status=None
    ).returncode
    wait_until(lambda: Trace().tally()["complete"])
    rows = Trace().tally("--by", "rank")["rows"]
    still_open = {(r["rank"], r["name"]) for r in rows if r["unfinished"]}
    assert still_open == {(0, "MPI_Abort"), (1, "MPI_Sendrecv")}
    assert Trace().fields("MPI_Sendrecv")[0]["recvtag"] == 123


def test_only_chosen_ranks_are_traced(mpi):
    trace = record(*job(mpi, 4, *ring(mpi)), options=["--ranks", "0, 2-3"])
    assert {row["rank"] for row in trace.tally("--by", "rank")["rows"]} == {0, 2, 3}


def test_one_rank_alone_under_hetrace_still_gets_its_tally(mpi):
    done = run(*job(mpi, 1, *ring(mpi), ":", "-n", 1, HETRACE, "-o", "trace", "--", *ring(mpi)))
    assert done.stderr.count("1 host, 1 process,") == 1
    assert {row["rank"] for row in Trace().tally("--by", "rank")["rows"]} == {1}


def test_a_second_job_needs_force_and_then_replaces_the_first(mpi):
    def attempt(ranks, *options, status=0):
        recorder = [HETRACE, "record", "-o", "trace", *options, "--"]
        return run(*LIMIT, *job(mpi, ranks, *recorder, *ring(mpi)), status=status)

    attempt(3)
    refused = attempt(2, status=None)
    assert refused.returncode and "another run's trace" in refused.stderr
    assert Trace().calls(api="mpi") == ring_calls(3)
    attempt(4, "--force")
    assert Trace().assert_whole().calls(api="mpi") == ring_calls(4)


def test_a_program_started_with_no_launcher_is_rank_zero(mpi):
    trace = record(*ring(mpi), env={"UCX_TLS": "sm,self", "OMPI_MCA_ess_singleton_isolated": 1})
    assert {row["rank"] for row in trace.tally("--by", "rank")["rows"]} == {0}
    assert "rank 0" in hetrace("tally", "trace", "--by", "rank").stdout
