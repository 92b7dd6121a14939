"""An exception, a longjmp or the end of a thread that leaves a traced call ends that call."""

import json
import re
from pathlib import Path

import pytest

from harness import BIN, MPIRUN, hetrace, record, record_unnoticed, run

LEFT = BIN / "left"
CALLBACK = "clSetEventCallback"
ALONE = {
    "UCX_TLS": "sm,self",
    "OMPI_MCA_btl": "self",
    "OMPI_MCA_pml": "ob1",
    "OMPI_MCA_ess_singleton_isolated": 1,
}
MPIS = ["mpich", "openmpi"]


def story(trace, *names):
    """`(` is an entry, `)` an exit, and the cause of an unwinding comes before its exit."""
    words = []
    for event in trace.events(options=["--all"]):
        if event["name"] == "unwound":
            words.append(event["fields"]["cause"])
        elif event["name"] in ("clFlush", "MPI_Wtime"):
            words += ["mark"] * (event["kind"] == "entry")
        elif event["name"] in names:
            words.append({"entry": "(", "exit": ")"}[event["kind"]])
    return " ".join(words)


def thrown(program, scenario):
    return record_unnoticed(BIN / program, scenario, options=["--mode", "full"], env=ALONE)


@pytest.mark.parametrize("program", ["thrown_mpich", "thrown_openmpi", "thrown_static"])
@pytest.mark.parametrize(
    ("scenario", "expected"),
    [
        ("through", "( ( exception ) exception ) mark ( )"),
        ("inside", "( ( exception ) ( ) ) mark ( )"),
    ],
)
def test_an_exception_ends_the_calls_that_it_leaves_and_no_other(program, scenario, expected):
    assert (
        story(thrown(program, scenario), "MPI_Reduce_local", "MPI_Send", "MPI_Barrier") == expected
    )


def test_an_exception_through_a_call_that_is_left_out_ends_none():
    options = ["--mode", "full", "--skip", "MPI_Send"]
    trace = record_unnoticed(BIN / "thrown_openmpi", "inside", options=options, env=ALONE)
    assert story(trace, "MPI_Reduce_local", "MPI_Barrier") == "( ( ) ) mark ( )"


@pytest.mark.parametrize("mpi", MPIS)
def test_each_reader_sees_a_failed_call_with_no_outputs(mpi):
    trace = thrown(f"thrown_{mpi}", "outputs")
    assert trace.fields("MPI_Cart_create", "exit") == [
        {"result": "HETRACE_UNWOUND", "comm_cart": None}
    ]
    row = trace.rows()["MPI_Cart_create"]
    assert (row["calls"], row["failed"]) == (1, 1)
    assert "HETRACE_UNWOUND" in run("babeltrace2", "trace").stdout
    assert "MPI_Cart_create did not return" in hetrace("validate", "trace", status=None).stdout
    assert "MPI_Cart_create" not in hetrace("explain", "trace").stdout


def test_the_timeline_ends_the_slice_where_the_call_was_unwound():
    thrown("thrown_openmpi", "through")
    hetrace("timeline", "trace", "-o", "timeline.json")
    text = Path("timeline.json").read_text()
    assert (text.count("HETRACE_UNWOUND"), text.count("unfinished")) == (2, 0)


def test_a_ring_keeps_no_unwound_call_as_open():
    options = ["--ring", "64K"]
    trace = record(BIN / "thrown_openmpi", "again", options=options, env=ALONE)
    assert not any(trace.column("unfinished").values())


@pytest.mark.parametrize("mpi", MPIS)
def test_a_fortran_call_is_ended_and_the_next_is_traced(mpi):
    trace = thrown(f"thrown_{mpi}", "fortran")
    assert story(trace, "MPI_Send") == "( exception ) ( exception ) mark"


@pytest.mark.parametrize("mpi", MPIS)
def test_a_job_that_goes_on_computing_is_not_taken_for_hung(mpi):
    job = [*MPIRUN[mpi], "-n", 1, BIN / f"thrown_{mpi}", "compute"]
    trace = record(*job, options=["--hang-timeout", 1]).assert_whole()
    assert trace.stdout == "caught\nfinished\n"


def test_what_a_back_end_lent_to_the_call_is_taken_back():
    trace = thrown("thrown_openmpi", "again")
    assert (trace.stdout, trace.column("failed")["MPI_Waitall"]) == ("no growth\nfinished\n", 300)


def test_a_tool_is_told_of_the_call():
    options = ["--tools", BIN / "liblisting_tool.so"]
    done = hetrace("record", *options, "--", LEFT, "threads")
    records = [json.loads(line) for line in re.findall(r'{"kind".*', done.stdout)]
    assert [r["operation"] for r in records if r["operation"] in (CALLBACK, "clFlush")] == [
        CALLBACK,
        "clFlush",
    ] * 2


@pytest.mark.parametrize("program", [LEFT, BIN / "left_fortified"])
@pytest.mark.parametrize(
    ("scenario", "expected"),
    [
        ("jumps", "( longjmp ) mark ( ( longjmp ) longjmp ) mark ( ( longjmp ) mark )"),
        ("from_a_handler", "( ( longjmp ) longjmp ) mark"),
        ("threads", "( thread exit ) mark ( thread exit ) mark"),
        ("fibers", "( ( longjmp ) mark ( longjmp ) mark )"),
    ],
)
def test_a_jump_or_the_end_of_a_thread_ends_the_calls_that_it_leaves(program, scenario, expected):
    assert story(record_unnoticed(program, scenario), CALLBACK) == expected


def test_a_jump_that_switches_fibers_ends_no_call():
    assert story(record_unnoticed(LEFT, "fibers_by_jump"), CALLBACK) == "( mark ) ( mark )"


def test_a_handler_may_jump_out_of_the_tracer_again_and_again():
    trace = record_unnoticed(LEFT, "timeouts")
    kinds = [event["kind"] for event in trace.events("clSetKernelArg")]
    assert kinds == ["entry", "exit"] * (len(kinds) // 2)
    assert trace.calls()["clFlush"] == 1
