"""Aligning hosts' clocks, on made-up jobs whose true times are known."""

import random
import shutil

import pytest

from harness import hetrace
from made import make_trace

EPOCH = 10**18
DATA = "count=1 datatype=MPI_INT comm=MPI_COMM_WORLD"


class Job:
    """One rank a host. A clock turns true time into the host's own."""

    def __init__(self, *clocks):
        self.clocks = clocks
        self.lines = [[] for _ in clocks]
        self.truth = [[] for _ in clocks]
        self.messages = []
        for rank in range(len(clocks)):
            self.call(rank, 0, 10, "MPI_Init")
            self.lines[rank].append(f"mpi:world job=1 rank={rank} size={len(clocks)}")

    def call(self, rank, begin, end, text):
        first, last = (EPOCH + int(self.clocks[rank](time)) for time in (begin, end))
        self.lines[rank].append(f"{first} > mpi:{text}\n{last} < result=0")
        self.truth[rank] += [begin, end]
        return rank, len(self.truth[rank]) - 2

    def message(self, sender, receiver, time, flight):
        sent = self.call(sender, time, time + 100, f"MPI_Send dest={receiver} {DATA}")
        taken = self.call(receiver, time - 100, time + flight, f"MPI_Recv source={sender} {DATA}")
        self.messages.append((sent, taken))

    def read(self, complete=True):
        """Each rank's times, less the epoch, and what was said on stderr."""
        hosts = (f"host n{r}\nprocess 7 {r}\n" + "\n".join(ls) for r, ls in enumerate(self.lines))
        trace = make_trace("use openmpi\n" + "\n".join(hosts))
        times = [[] for _ in self.clocks]
        for event in trace.events():
            if event["kind"] != "instant":
                times[event["rank"]].append(event["time_ns"] - EPOCH)
        said = hetrace("print", "trace").stderr
        assert (hetrace("tally", "trace").stderr == "") == complete
        shutil.rmtree("trace")
        return times, said

    def flights(self, times):
        return [times[b][j + 1] - times[a][i] for (a, i), (b, j) in self.messages]


def wandering(generator):
    """Up to an hour off, and drifting at a rate that changes halfway."""
    offset = generator.randrange(-3600 * 10**9, 3600 * 10**9)
    early, late = (generator.uniform(-1e-4, 1e-4) for _ in range(2))
    return lambda time: offset + time + early * min(time, 10**10) + late * max(time - 10**10, 0)


@pytest.mark.parametrize("seed", range(6))
def test_no_message_arrives_before_it_is_sent(seed):
    generator = random.Random(seed)
    count = generator.randrange(2, 12)
    job = Job(lambda time: time, *(wandering(generator) for _ in range(count - 1)))
    time = 10**6
    for turn in range(1500):
        ring = turn % count, (turn + 1) % count
        pair = ring if seed % 2 else generator.sample(range(count), 2)
        flight = 1000 + int(generator.expovariate(1 / 5000))
        job.message(*pair, time, flight)
        time += flight + generator.choice([1000, 10**5, 4 * 10**7])
    times, said = job.read()
    assert said == "" and min(job.flights(times)) > 0
    assert times[0] == job.truth[0]
    errors = [abs(a - b) for pair in zip(times, job.truth) for a, b in zip(*pair)]
    assert sorted(errors)[len(errors) // 2] < 50_000 and max(errors) < 10**6


def test_clocks_that_could_be_right_are_left_alone():
    job = Job(lambda time: time, lambda time: time + 300)
    job.message(0, 1, 1000, 10**6)
    job.message(1, 0, 10**7, 500)
    assert job.read() == ([job.truth[0], [time + 300 for time in job.truth[1]]], "")


def test_equal_flights_each_way_give_the_true_offset():
    job = Job(lambda time: time, lambda time: time - 10**9)
    job.message(0, 1, 10**6, 3000)
    job.message(1, 0, 10**7, 3000)
    assert job.read() == (job.truth, "")


@pytest.mark.parametrize(
    "call, binds",
    [
        ("MPI_Barrier comm=MPI_COMM_WORLD", True),
        (f"MPI_Allreduce sendbuf=8 recvbuf=64 op=MPI_SUM {DATA}", True),
        (f"MPI_Bcast root=0 {DATA}", True),
        (f"MPI_Bcast root=0 {DATA.replace('count=1', 'count=0')}", False),
        (f"MPI_Reduce sendbuf=8 recvbuf=64 op=MPI_SUM root=0 {DATA}", False),
    ],
)
def test_a_collective_binds_clocks_only_if_it_must_wait(call, binds):
    job = Job(lambda time: time, lambda time: time - 10**9)
    for rank in range(2):
        job.call(rank, 10**6, 10**6 + 5000, call)
    (first, second), _ = job.read()
    assert (second[-1] > first[-2]) == binds


def test_with_calls_missing_clocks_are_aligned_by_the_start_of_the_job():
    job = Job(lambda time: time, lambda time: time + 10**9)
    job.message(0, 1, 10**6, 3000)
    job.lines[1].append("lose 1")
    job.call(1, 10**7, 10**7 + 5, "MPI_Barrier comm=MPI_COMM_WORLD")
    job.lines[0].insert(2, "lose 1")
    times, said = job.read(complete=False)
    assert times == job.truth and "clocks" not in said


def test_clocks_that_nothing_links_or_that_jump_are_taken_as_they_are():
    job = Job(lambda time: time, lambda time: time + 5, lambda time: time + 7)
    assert "since no MPI message links them" in job.read()[1]
    job.message(0, 1, 1000, 500)
    assert "no MPI message links n2 to the other hosts" in job.read()[1]

    job = Job(lambda time: time, lambda time: time + (10**9 if time > 10**7 else 0))
    job.message(0, 1, 10**6, 500)
    job.message(1, 0, 10**8, 500)
    times, said = job.read()
    assert "no steady drift fits" in said and times[1][-1] == job.truth[1][-1] + 10**9
