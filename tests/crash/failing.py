"""Fails as the argument says. Under mpirun only rank 1 does, while rank 0 waits for it."""

import ctypes
import multiprocessing
import os
import signal
import sys


def fail(how):
    if how == "raise":
        raise ValueError("no such batch: π")  # here: py_raise
    if how == "segv":
        ctypes.string_at(8)  # here: py_segv
    if how == "exit":
        sys.exit(3)
    os.kill(os.getpid(), signal.SIGKILL)


def in_ranks(how):
    from mpi4py import MPI

    if MPI.COMM_WORLD.rank == 1:
        fail(how)
    MPI.COMM_WORLD.Barrier()


def in_worker(how, method):
    worker = multiprocessing.get_context(method).Process(target=fail, args=(how,))
    worker.start()
    worker.join()
    raise RuntimeError(f"the worker ended with {worker.exitcode}")


if __name__ == "__main__":
    where, *arguments = sys.argv[1:]
    {"alone": fail, "ranks": in_ranks, "worker": in_worker}[where](*arguments)
