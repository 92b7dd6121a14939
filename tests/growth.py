"""Made-up runs that keep `n` things in flight, each a way for an analysis to go quadratic."""

import random
import re

WORLD = "MPI_COMM_WORLD"
ANY_SOURCE, ANY_TAG = "MPI_ANY_SOURCE", "MPI_ANY_TAG"


def shuffled(n):
    return random.Random(n).sample(range(n), n)


def data(i):
    return f"buf={0x1000 + 4 * i} count=1 datatype=MPI_INT"


def send(i, tag, comm=WORLD):
    return f"= mpi:MPI_Send {data(i)} dest=1 tag={tag} comm={comm}"


def isend(i, tag):
    return f"= mpi:MPI_Isend {data(i)} dest=1 tag={tag} comm={WORLD} -> request={0x7000 + i}"


def irecv(i, source, tag, comm=WORLD):
    envelope = f"source={source} tag={tag} comm={comm}"
    return f"= mpi:MPI_Irecv {data(i)} {envelope} -> request={0x7000 + i}"


def wait(i, tag):
    return f"= mpi:MPI_Wait request={0x7000 + i} -> status={{MPI_SOURCE=0,MPI_TAG={tag}}}"


def job(sender, receiver, ending="= mpi:MPI_Finalize"):
    yield "use openmpi"
    for rank, calls in enumerate([sender, receiver]):
        yield from [f"process {100 + rank} {rank}", "1000 = mpi:MPI_Init"]
        yield from [f"mpi:world job=1 rank={rank} size=2", *calls, ending]


def wildcards(n, order, tag_of):
    posted = [irecv(i, ANY_SOURCE, ANY_TAG) for i in range(n)]
    return job([send(i, tag_of(i)) for i in range(n)], posted + [wait(i, tag_of(i)) for i in order])


def wildcards_awaited_last_first(n):
    return wildcards(n, reversed(range(n)), lambda i: i)


def wildcards_of_one_tag_awaited_in_any_order(n):
    return wildcards(n, shuffled(n), lambda _: 7)


def wildcards_that_never_finish(n):
    posted = [irecv(i, ANY_SOURCE, tag) for i, tag in enumerate(shuffled(n))]
    stuck = f"> mpi:MPI_Waitall count={n} array_of_requests={[0x7000 + i for i in range(n)]}"
    return job([send(i, 2 * i) for i in range(n)], posted, stuck.replace(", ", ","))


def messages_that_come_before_their_receives(n):
    sender = [isend(i, i) for i in range(n)] + [wait(i, 0) for i in shuffled(n)]
    return job(sender, [call for i in shuffled(n) for call in (irecv(i, 0, i), wait(i, i))])


def messages_and_receives_that_miss_each_other(n):
    return job([isend(i, i) for i in range(n)], [irecv(i, 0, n + i) for i in range(n)])


def communicators(n):
    def copies(rank):
        for i in range(n):
            yield f"= mpi:MPI_Comm_dup comm={WORLD} -> newcomm={0x50000 + i}"
            yield f"mpi:communicator comm={0x50000 + i} id={2**63 + i} rank={rank} size=2"

    posted = [irecv(i, ANY_SOURCE, 0, 0x50000 + i) for i in range(n)]
    sender = [*copies(0), *(send(i, 0, 0x50000 + i) for i in range(n))]
    return job(sender, [*copies(1), *posted, *(wait(i, 0) for i in shuffled(n))])


def collectives_in_flight(n):
    begun = [f"= mpi:MPI_Ibarrier comm={WORLD} -> request={0x7000 + i}" for i in range(n)]
    calls = begun + [wait(i, 0) for i in shuffled(n)]
    return job(calls, calls)


def device_memory_and_streams(n):
    def place(i):
        return 0x7000000000 + 4096 * i

    for i in shuffled(n):
        yield f"= cuda:cuMemAlloc_v2 bytesize=4096 -> dptr={place(i)}"
        yield f"= cuda:cuMemAllocHost_v2 bytesize=4096 -> pp={place(n + i)}"
        yield f"= cuda:cuMemHostRegister_v2 p={place(2 * n + i)} bytesize=4096"
        yield f"= cuda:cuStreamCreate -> phStream={0x5000 + i}"
    for i in range(n):
        sides = f"dstHost={place(2 * n + i)} srcDevice={place(i)}"
        yield f"= cuda:cuMemcpyDtoHAsync_v2 {sides} ByteCount=64 hStream={0x5000 + i}"
        yield "= cuda:cuCtxSynchronize"
    for i in range(n):
        yield f"= cuda:cuMemFree_v2 dptr={place(i)}"
        yield f"= cuda:cuMemHostUnregister p={place(2 * n + i)}"
        yield f"= cuda:cuStreamDestroy_v2 hStream={0x5000 + i}"


def commands_that_wait_for_events(n):
    for i in range(n):
        where = f"command_queue={0x30 + i % 2} buffer=0x40 size=8 ptr={0x1000 + 8 * i}"
        after = f"num_events_in_wait_list=1 event_wait_list=[{0x9000 + i - 1}]" * (i > 0)
        yield f"= opencl:clEnqueueReadBuffer {where} {after} -> event={0x9000 + i}"
    for i in shuffled(n):
        yield f"= opencl:clWaitForEvents num_events=1 event_list=[{0x9000 + i}]"
        yield f"= opencl:clReleaseEvent event={0x9000 + i}"


RUNS = [
    wildcards_awaited_last_first,
    wildcards_of_one_tag_awaited_in_any_order,
    wildcards_that_never_finish,
    messages_that_come_before_their_receives,
    messages_and_receives_that_miss_each_other,
    communicators,
    collectives_in_flight,
    device_memory_and_streams,
    commands_that_wait_for_events,
]


def all_runs(n):
    """One trace of them all, each in processes and an MPI job of its own."""
    for number, calls in enumerate(RUNS, 1):
        text = "\n".join([f"process {number}", *calls(n)])
        text = re.sub(r"(?m)^process (?=\d+ )", f"process {number}", text)
        yield text.replace(" job=1 ", f" job={number} ")
