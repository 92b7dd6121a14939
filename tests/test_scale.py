"""Reading large traces: with the ranks of an MPI job, and with many streams at once."""

import shutil

import pytest

from harness import HETRACE, MPIRUN, hetrace, run
from made import make_trace


def varied(hosts, ranks):
    lines = []
    for rank in range(ranks):
        lines += [f"host n{rank % hosts}", f"process {100 + rank} {rank}"]
        for thread in range(3):
            lines += [f"thread {1000 + 10 * rank + thread}"]
            lines += [f"> opencl:clFinish\n{10**6 * (3 * rank + thread + 1)} <"]
        lines += [f'opencl:kernel name="_Z1kPf" device={rank % 2} begin_ns=5 end_ns={9 + rank}']
        lines += [f"lose {rank}", "> opencl:clFlush"] * (rank == 2)
    return make_trace("\n".join(lines))


@pytest.mark.parametrize(
    "mpi, hosts, options",
    [
        ("openmpi", 7, []),
        ("openmpi", 2, ["--by", "thread", "--format", "json"]),
        ("mpich", 1, ["--format", "json"]),
        ("mpich", 5, ["--by", "device", "--format", "csv"]),
    ],
)
def test_a_shared_tally_is_the_serial_one(mpi, hosts, options):
    damaged = varied(hosts, 9).path / "n0/stream-2-0"
    damaged.write_bytes(damaged.read_bytes()[:-3])
    alone = hetrace("tally", "trace", *options)
    together = run(*MPIRUN[mpi], "-n", 3, HETRACE, "tally", "trace", *options)
    assert together.stdout == alone.stdout and "clFlush" in alone.stdout
    assert sorted(together.stderr.splitlines()) == sorted(alone.stderr.splitlines())


def test_with_no_mpi_library_rank_zero_reads_alone():
    varied(2, 4)
    job = [*MPIRUN["mpich"], "-n", 3, HETRACE, "tally", "trace"]
    done = run(*job, env={"HETRACE_MPI_LIBRARY": "/nonexistent/libmpi.so"})
    assert done.stdout == hetrace("tally", "trace").stdout
    assert done.stderr.count("rank 0 reads alone") == 1


def test_a_trace_that_is_missing_is_reported_once():
    done = run(*MPIRUN["mpich"], "-n", 3, HETRACE, "tally", "trace", status=2)
    assert done.stderr.count("cannot read trace") == 1


@pytest.mark.parametrize("mpi", MPIRUN)
@pytest.mark.parametrize("how", ["", "exec"])
def test_a_tally_in_one_ranks_script_waits_for_no_one(mpi, how):
    varied(1, 2)
    script = f'if [ "$PMI_RANK$OMPI_COMM_WORLD_RANK" = 1 ]; then {how} "$0" tally trace; fi; true'
    done = run(*MPIRUN[mpi], "-n", 2, "sh", "-c", script, HETRACE, env={"NO_COLOR": 1})
    assert (done.stdout, done.stderr) == (hetrace("tally", "trace").stdout, "")


def test_many_streams_read_in_pieces_as_few_do_whole():
    names = ["x" * length for length in (1, 50, 3000, 8100, 20000, 7) * 8]
    long = "".join(f"= marker:mark name={name}\n= opencl:clFinish\n" for name in names)
    others = "".join(f"thread {tid}\n1 = opencl:clFlush\n" for tid in range(1000, 1600))
    few = make_trace(f"1 = opencl:clFinish\n{long}", "few").events()
    many = make_trace(f"1 = opencl:clFinish\n{long}{others}", "many").events()
    assert [event for event in many if event["name"] != "clFlush"] == few
    assert len(few) == 4 * len(names) + 2
    shutil.rmtree("many")
