"""Rank 1 is late, so the others wait for it at a known line."""

import time

from mpi4py import MPI

world = MPI.COMM_WORLD


def exchange():
    if world.rank == 1:
        time.sleep(0.3)
    world.Barrier()  # barrier
    for _ in range(2):
        world.Allreduce(MPI.IN_PLACE, [bytearray(8), MPI.INT])  # reduce


exchange()
