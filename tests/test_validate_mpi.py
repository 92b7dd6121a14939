"""MPI's rules on Open MPI and MPICH. The programs mark each line that must draw a finding."""

import json
import re
import shutil
import time

import pytest

from harness import BIN, HETRACE, LIMIT, MPIRUN, ROOT, hetrace, record, start, wait_until

ABORTS = [
    "truncated",
    "no_such_sum",
    "no_such_rank",
    "negative_length",
    "no_epoch",
    "past_window",
    "too_late",
]

each_mpi = pytest.mark.parametrize("mpi", MPIRUN)


@pytest.fixture(autouse=True)
def no_cross_check(request, workplace):
    """Comparing with babeltrace2 takes longer than these tests do, so one kind of trace serves."""
    yield
    if "right_twins" not in request.node.name or "all" not in request.node.name:
        shutil.rmtree("trace")


def job(mpi, ranks, program, *arguments):
    return [*MPIRUN[mpi], "-n", ranks, BIN / f"mpi_{program}_{mpi}", *arguments]


def verdict(path="trace"):
    done = hetrace("validate", path, "--format", "json", status=None)
    document = json.loads(done.stdout)
    assert done.returncode == any(f["severity"] == "error" for f in document["findings"])
    return document


def drawn(document):
    return {(f["rule"], f["line"]) for f in document["findings"] if f["severity"] != "note"}


def marked(source, function=None):
    marks, inside = set(), function is None
    for number, line in enumerate((ROOT / "tests/mpi" / source).read_text().splitlines(), 1):
        if function and re.match(r"\w.*\(", line):
            inside = f" {function}(" in line
        marks |= {(rule, number) for rule in re.findall(r"draws ([\w-]+)", line) if inside}
    return marks


def stood_down(document):
    return {(item["rule"], item["reason"]) for item in document["stood_down"]}


@each_mpi
@pytest.mark.parametrize("mode", ["minimal", "full"])
def test_each_mistake_is_found_at_its_line(mpi, mode):
    record(*job(mpi, 3, "mistakes", "all", "wrong"), options=["--mode", mode])
    document = verdict()
    assert drawn(document) == marked("mistakes.c")
    (lost,) = (f for f in document["findings"] if f["rule"] == "mpi-unmatched-message")
    assert (lost["call"], lost["rank"], lost["ranks"]) == ("MPI_Send", 1, [1, 2])
    assert "1 MPI_INT to rank 2 with tag 21 on MPI_COMM_WORLD" in lost["message"]


@each_mpi
@pytest.mark.parametrize(
    "program", [(3, "mistakes", "all"), (2, "endings", "each"), (2, "mistakes_f08")], ids=str
)
def test_the_right_twins_draw_nothing(mpi, program):
    record(*job(mpi, *program, "right"))
    document = verdict()
    assert (document["findings"], document["stood_down"]) == ([], [])


@each_mpi
def test_mistakes_in_fortran(mpi):
    record(*job(mpi, 2, "mistakes_f08", "wrong"))
    assert drawn(verdict()) == marked("mistakes.f90")


# Open MPI takes a second to end an aborted job, so MPICH has most of these.
@pytest.mark.parametrize(
    ("mpi", "scenario"),
    [("openmpi", "truncated"), ("openmpi", "uncommitted")]
    + [("mpich", scenario) for scenario in ABORTS],
)
def test_an_abort_gives_its_cause_alone(mpi, scenario):
    record(*LIMIT, *job(mpi, 2, "endings", scenario, "wrong"), status=None)
    assert drawn(verdict()) == marked("endings.c", scenario)


def hang(mpi, scenario, *calls):
    """Ends the job as a time limit would, once its ranks have made these calls."""

    def reached():
        lines = hetrace("print", "trace", "--format", "jsonl", status=None).stdout.splitlines()
        time.sleep(0.05)
        return set(calls) <= {(event["rank"], event["name"]) for event in map(json.loads, lines)}

    command = job(mpi, 2, "endings", scenario, "wrong")
    with start(HETRACE, "record", "-o", "trace", "--", *LIMIT, *command) as recorder:
        try:
            wait_until(reached)
        finally:
            recorder.terminate()
            recorder.communicate()
    return verdict()


@pytest.mark.parametrize(
    ("mpi", "scenario", "first", "second"),
    [
        ("openmpi", "both_receive", "MPI_Recv", "MPI_Recv"),
        ("mpich", "both_receive", "MPI_Recv", "MPI_Recv"),
        ("mpich", "other_order", "MPI_Barrier", "MPI_Bcast"),
        ("mpich", "other_root", "MPI_Bcast", "MPI_Bcast"),
        ("openmpi", "lone_fence", "MPI_Win_free", "MPI_Win_fence"),
        ("mpich", "slow", "MPI_Irecv", "MPI_Wait"),
    ],
)
def test_a_hang_gives_its_cause_alone(mpi, scenario, first, second):
    assert drawn(hang(mpi, scenario, (0, first), (1, second))) == marked("endings.c", scenario)


def test_the_rank_that_never_came_is_the_one_at_fault():
    document = hang("mpich", "absent", (0, "MPI_Barrier"), (1, "MPI_Finalize"))
    assert drawn(document) == marked("endings.c", "absent")
    assert [(f["rank"], f["ranks"]) for f in document["findings"]] == [(1, [0, 1])]


def test_a_receive_that_hangs_is_shown_the_send_that_nearly_matched():
    document = hang("mpich", "other_tag", (0, "MPI_Finalize"), (1, "MPI_Recv"))
    assert drawn(document) == marked("endings.c", "other_tag")
    assert "a send to rank 1 with tag 0" in hetrace("validate", "trace", status=1).stdout


def test_an_exit_without_finalize():
    record(*job("mpich", 1, "endings", "early_exit", "wrong"), status=None)
    assert [f["rule"] for f in verdict()["findings"]] == ["mpi-missing-finalize"]


@pytest.mark.parametrize(
    ("options", "reason"),
    [
        (["--skip", "MPI_Recv"], "--only or --skip left calls out"),
        (["--skip", "MPI_Test*"], "--only or --skip left calls out"),
        (["--ranks", "0,2"], "some ranks were not traced"),
        (["--no-tracing-from-start"], "tracing was stopped for a time"),
    ],
)
def test_rules_stand_down_where_calls_are_missing(options, reason):
    record(*job("openmpi", 3, "mistakes", "all", "right"), options=options)
    document = verdict()
    assert not drawn(document)
    assert ("mpi-unmatched-message", reason) in stood_down(document)


def test_traced_ranks_are_still_checked_against_each_other():
    record(*job("openmpi", 3, "mistakes", "all", "wrong"), options=["--ranks", "0,2"])
    found = drawn(verdict())
    assert found < marked("mistakes.c")
    assert {"mpi-type-mismatch", "mpi-collective-mismatch"} <= {rule for rule, _ in found}


def test_threads_draw_nothing_and_the_replay_stands_down():
    record(*job("openmpi", 2, "mistakes", "threads", "right"))
    document = verdict()
    assert not drawn(document)
    assert ("potential-deadlock", "several threads communicate") in stood_down(document)


@each_mpi
def test_two_jobs_in_one_trace_are_kept_apart(mpi):
    record("sh", "-c", '"$@" wrong && "$@" right', "sh", *job(mpi, 2, "mistakes_f08"))
    assert drawn(verdict()) == marked("mistakes.f90")


@each_mpi
def test_a_poll_leaves_an_instant_only_when_it_completes_a_request(mpi):
    trace = record(*job(mpi, 2, "mistakes_f08", "right"))
    (request,) = (fields["request"] for fields in trace.fields("MPI_Irecv", "exit"))
    (completed,) = trace.fields("completed", "instant")
    assert (completed["request"], completed["status"]["MPI_TAG"]) == (request, 9)
    assert "MPI_Test" not in trace.calls()
