"""The bytes that MPI sends count once each, under a title of their own."""

import pytest

from harness import BIN, MPIRUN, hetrace, record

SENT_BY_RANK = {
    "MPI_Send": [100] * 3,
    "MPI_Irecv": [0] * 3,
    "MPI_Sendrecv": [200] * 3,
    "MPI_Sendrecv_replace": [300] * 3,
    "MPI_Startall": [800] * 3,
    "MPI_Bcast": [0, 50, 0],
    "MPI_Scatter": [0, 0, 30],
    "MPI_Scatterv": [7, 0, 0],
    "MPI_Allreduce": [8] * 3,
    "MPI_Alloc_mem": [0] * 3,
}


def tables(*command):
    """The words of each table's rows, by the first two of its title."""
    split = [table.splitlines() for table in hetrace(*command).stdout.split("\n\n")[1:]]
    return {" ".join(lines[0].split()[:2]): [row.split() for row in lines[1:]] for lines in split}


@pytest.mark.parametrize("mpi", MPIRUN)
def test_each_byte_counts_at_the_rank_that_sends_it(mpi):
    trace = record(*MPIRUN[mpi], "-n", 3, BIN / f"volumes_{mpi}")
    sent = {}
    for row in trace.tally("--by", "rank")["rows"]:
        if row["section"] == "memory":
            sent.setdefault(row["name"], []).append(row["sent_bytes"])
    assert sent == SENT_BY_RANK

    total = sum(map(sum, SENT_BY_RANK.values()))
    by_line = trace.tally("--by", "line")["rows"]
    assert sum(row["sent_bytes"] for row in by_line if row["section"] == "memory") == total
    for shown in (tables("tally", "trace"), tables("diff", "trace", "trace")):
        *rows, last = shown["Bytes sent"]
        assert {row[0] for row in rows} == {name for name in sent if any(sent[name])}
        assert last[:3] == ["Total", f"{total / 1024:.2f}", "KiB"]
        assert [row[0] for row in shown["Memory traffic"]] == ["MPI_Alloc_mem"]


def test_a_real_program_sends_what_open_mpi_itself_counts(tmp_path):
    monitoring = {"enable": 2, "enable_output": 3, "filename": tmp_path / "counted"}
    env = {f"OMPI_MCA_pml_monitoring_{key}": value for key, value in monitoring.items()}
    mpirun = ["ob1,monitoring" if word == "ob1" else word for word in MPIRUN["openmpi"]]
    trace = record(*mpirun, "-n", 2, "NPopenmpi", "-u", 4096, "-n", 5, "-p", 0, "-a", env=env)

    # Lines that begin with E are the program's own messages, and not those inside collectives.
    lines = [line.split() for file in tmp_path.glob("counted.*") for line in file.open()]
    counted = sum(int(line[3]) for line in lines if line[0] == "E")
    assert sum(trace.column("sent_bytes", "memory").values()) == counted > 100_000
