"""Real jobs on three hosts, each with its own name, network, pids, /tmp, /dev/shm and clock."""

import json
import os
import re
import shutil
import signal
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest

from cluster import CLOCKS, Cluster, children
from harness import (
    BIN,
    HETRACE,
    LIMIT,
    MPIRUN,
    ROOT,
    Trace,
    hetrace,
    record,
    run,
    start,
    wait_until,
)
from sampling import line_of
from test_stacks import find, whole_stacks

RECORD = [HETRACE, "record", "-o", "trace", "--"]


@pytest.fixture
def cluster():
    hosts = Cluster()
    yield hosts
    hosts.close()

    # Comparing four hosts with babeltrace2 takes long, so only a trace of another name is left.
    shutil.rmtree("trace", ignore_errors=True)


def program(mpi, *arguments):
    return [BIN / f"hosts_job_{mpi}", *arguments]


def ring_calls(ranks, rounds):
    once = [
        f"MPI_{n}" for n in ["Init", "Comm_rank", "Comm_size", "Allreduce", "Alltoall", "Finalize"]
    ]
    return {**dict.fromkeys(once, ranks), "MPI_Send": ranks * rounds, "MPI_Recv": ranks * rounds}


def flights(events, ranks):
    """How long each message of the ring took, in nanoseconds."""
    sent, tags, taken = {}, {}, {}
    for event in events:
        rank, step = event["rank"], (event["name"], event["kind"])
        if step == ("MPI_Send", "entry"):
            sent[(rank + 1) % ranks, event["fields"]["tag"]] = event["time_ns"]
        elif step == ("MPI_Recv", "entry"):
            tags[rank] = event["fields"]["tag"]
        elif step == ("MPI_Recv", "exit"):
            taken[rank, tags[rank]] = event["time_ns"]
    return [taken[message] - sent[message] for message in sent]


def cancel(job):
    """As a scheduler does. nsenter itself would pass no signal on."""
    with suppress(OSError):
        for pid in children(job):
            os.kill(pid, signal.SIGTERM)


@contextmanager
def running(*command, **options):
    job = start(*command, **options)
    try:
        yield job
    finally:
        cancel(job)
        job.communicate(timeout=60)


def hear(job, word, count):
    assert [job.stdout.readline() for _ in range(count)] == [f"{word}\n"] * count


@pytest.mark.parametrize("mpi", MPIRUN)
def test_hetrace_around_mpirun_gives_one_trace_on_one_clock(cluster, mpi):
    greeting = ["-x", "GREETING=hello"] if mpi == "openmpi" else ["-genv", "GREETING", "hello"]
    output = "it's a trace!" if mpi == "openmpi" else "trace"
    job = [*cluster.mpirun(mpi, 2), *greeting, *program(mpi, "ring", 10)]
    done = run(*cluster.on("login"), HETRACE, "-o", output, "--skip", "MPI_Comm_size", "--", *job)
    trace = Trace(output).assert_whole()
    assert done.stdout == "hello\n" and "hetrace:" not in done.stderr
    assert re.findall(r"^4 hosts, (\d+) processes", done.stderr, re.MULTILINE) == ["6"]
    assert {**trace.calls(api="mpi"), "MPI_Comm_size": 6} == ring_calls(6, 10)
    assert "MPI_Comm_size" not in trace.calls() and not cluster.memory_in_use()

    apart = [event for host in CLOCKS for event in Trace(trace.path / host).events()]
    assert min(flights(apart, 6)) < -39 * 10**9
    aligned = flights(trace.events(), 6)
    assert len(aligned) == 60 and min(aligned) > 0 and max(aligned) < 5 * 10**9
    assert hetrace("timeline", output, "-o", "out.json").stderr.count("no arrow") == 0
    assert json.loads(hetrace("validate", output, "--format", "json").stdout)["findings"] == []

    together = run(*cluster.on("login"), *cluster.mpirun(mpi), HETRACE, "tally", output)
    assert (together.stdout, together.stderr) == (hetrace("tally", output).stdout, "")


def test_hetrace_inside_mpirun_prints_one_tally_though_a_host_is_late(cluster):
    late = ["sh", "-c", '"$@" && if [ "$(hostname)" = birch ]; then sleep 3; fi', "sh"]
    job = [*cluster.mpirun("openmpi"), HETRACE, "--", *late, *program("openmpi", "ring", 2)]
    done = run(*cluster.on("login"), *job)
    assert re.findall(r"^(\d+) hosts?, (\d+) proc", done.stderr, re.MULTILINE) == [("3", "3")]
    assert re.search(r"^MPI_Send .* 6 ", done.stderr, re.MULTILINE)
    assert "hetrace:" not in done.stderr
    assert not list(Path().glob(".hetrace-*")) and not cluster.memory_in_use()


def test_ctl_stacks_and_explain_reach_every_host_of_a_live_job(cluster):
    def states():
        hosts = json.loads(hetrace("ctl", "status", "trace", "--format", "json").stdout)["hosts"]
        return [host["state"] for host in hosts]

    job = [*LIMIT, *cluster.mpirun("openmpi"), *program("openmpi", "stuck")]
    with running(*cluster.on("login"), *RECORD, *job) as live:
        hear(live, "ready", 3)
        healthy = json.loads(hetrace("explain", "trace", "--format", "json").stdout)
        assert (healthy["live"], healthy["findings"]) == (True, [])
        hetrace("ctl", "stop", "trace")
        assert states() == ["stopped"] * 4
        hetrace("ctl", "start", "trace")
        assert states() == ["tracing"] * 4
        Path("go").touch()
        hear(live, "stuck", 3)
        wait_until(lambda: Trace().column("unfinished").get("MPI_Recv") == 3)
        assert Trace().calls()["MPI_Send"] == 15

        tree = whole_stacks()
        (node,) = find(tree, "stuck")
        assert (node["ranks"], tree["hosts"]) == ([0, 1, 2], 4)
        explained = hetrace("explain", "trace", "--format", "json", status=1)
    (found,) = (f for f in json.loads(explained.stdout)["findings"] if f["severity"] == "error")
    assert (found["rule"], found["call"], found["ranks"]) == ("deadlock", "MPI_Recv", [0, 1, 2])
    assert found["line"] == line_of(ROOT / "tests/hosts/job.c", "MPI_Recv(&size")
    assert Trace().tally()["complete"] and not cluster.memory_in_use()


@pytest.mark.parametrize("mpi", MPIRUN)
def test_the_hang_timeout_explains_and_ends_a_job_on_three_hosts(cluster, mpi):
    Path("go").touch()
    job = [*cluster.mpirun(mpi), *program(mpi, "stuck")]
    recorder = [*RECORD[:-1], "--hang-timeout", 2, "--"]
    done = run(*cluster.on("login"), *recorder, *job, status=124)
    assert "rank 0 -> rank 1 -> rank 2 -> rank 0 [deadlock]" in done.stderr
    assert Trace().column("unfinished")["MPI_Recv"] == 3


def test_a_dead_host_is_named_and_costs_only_its_own_events(cluster):
    job = [*LIMIT, *cluster.mpirun("openmpi"), *program("openmpi", "stuck")]
    with running(*cluster.on("login"), HETRACE, "-o", "trace", "--", *job) as live:
        hear(live, "ready", 3)
        cluster.cut_power("birch")
        cancel(live)
        errors = live.stderr.read()
    assert "host birch has stopped answering" in errors
    assert re.search(r"^MPI_Send .* 4 ", errors, re.MULTILINE)
    later = hetrace("tally", "trace", "--by", "rank", "--format", "json")
    assert {row["rank"] for row in json.loads(later.stdout)["rows"]} == {0, 2}
    assert not json.loads(later.stdout)["complete"]
    assert re.findall(r"host (\w+) did not finish", later.stderr) == ["birch"]


def slurm_task(cluster, host, rank, *command):
    step = ["SLURM_JOB_ID=7", "SLURM_STEP_ID=0", "SLURM_STEP_NUM_TASKS=2", f"SLURM_PROCID={rank}"]
    return [*cluster.on(host), *step, *command]


def test_the_last_rank_prints_the_tally_though_another_host_has_died(cluster):
    recorder = [HETRACE, "-o", "trace", "--", "sh", "-c", "echo ready; cat"]
    tasks = [
        start(*slurm_task(cluster, host, r, *recorder)) for r, host in enumerate(["alder", "birch"])
    ]
    for task in tasks:
        hear(task, "ready", 1)
    cluster.cut_power("birch")
    errors = tasks[0].communicate("", timeout=60)[1]
    tasks[1].communicate()
    assert "host birch has stopped answering" in errors and "\n2 hosts" in errors


def test_a_host_loses_nothing_when_its_scheduler_kills_all_that_is_left(cluster):
    # As srun does, this gives the task our variables, and starts it from a daemon that has none.
    keep = "env | grep -e ^HETRACE_ -e ^LD_PRELOAD >variables; echo ready; cat"
    with running(*cluster.on("login"), *RECORD, "sh", "-c", keep) as live:
        hear(live, "ready", 1)
        variables = Path("variables").read_text().splitlines()
        script = ["sh", "-c", '"$0" >/dev/null && echo ready && cat', BIN / "saxpy"]
        with running(*slurm_task(cluster, "cedar", 1, *variables, *script)) as task:
            hear(task, "ready", 1)
            assert "cedar: tracing; 1 process" in hetrace("ctl", "status", "trace").stdout
            cluster.cut_power("cedar")
    assert Trace().assert_whole().calls() == record(BIN / "saxpy", output="alone").calls()


def test_a_host_that_cannot_see_the_trace_says_so_and_runs_the_job(cluster):
    job = [*cluster.mpirun("openmpi"), *program("openmpi", "ring", 1)]
    done = run(*cluster.on("login"), HETRACE, "record", "-o", "/dev/shm/trace", "--", *job)
    assert done.stdout == "done\n"
    assert sorted(re.findall(r"(\w+) cannot see /dev/shm/trace", done.stderr)) == list(CLOCKS)


def test_sixty_four_ranks_on_one_host():
    job = [*MPIRUN["openmpi"], "-n", 64, *RECORD, *program("openmpi", "ring", 2)]
    run(*job, env={"HETRACE_API": "mpi"})
    trace = Trace().assert_whole()
    assert trace.calls(api="mpi") == ring_calls(64, 2) and trace.tally()["processes"] == 64


def test_other_hosts_are_sampled_too(cluster):
    job = [*cluster.mpirun("openmpi"), *program("openmpi", "ring", 5)]
    done = run(*cluster.on("login"), *RECORD[:-1], "--sample", 200, "--telemetry", "--", *job)
    rows = Trace().tally("--by", "rank")["rows"]
    assert {row["rank"] for row in rows if row["section"] == "waiting"} >= {0, 1, 2}
    sources = {(event["host"], event["fields"]["source"]) for event in Trace().events("counter")}
    assert sources >= {(host, f"rank:{rank}") for rank, host in enumerate(CLOCKS)}
    assert "hetrace:" not in done.stderr
