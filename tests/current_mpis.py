"""Launching today's MPIs, which scripts/deps/mpi.sh installs beside Debian's."""

from harness import BUILD, MPIRUN

MPICH, OPEN_MPI, INTEL = (BUILD / "deps" / name for name in ("mpich-5", "openmpi-5", "intel-mpi"))

HYDRA = ["env", "UCX_TLS=sm,self", MPICH / "bin/mpiexec.hydra", "-launcher", "fork"]
LAUNCHERS = {
    "mpich": MPIRUN["mpich"],
    "mpich5": HYDRA,
    "standard": HYDRA,
    "openmpi5": [
        *(OPEN_MPI / "bin/mpirun", "--allow-run-as-root", "--oversubscribe", "--bind-to", "none"),
        *("--mca", "btl", "self,sm", "--mca", "pml", "ob1", "--mca", "mpi_yield_when_idle", "1"),
        *("--mca", "coll", "^ucc,hcoll", "--mca", "osc", "^ucx"),
    ],
    # It takes the place of MPICH 5's libraries, under either interface.
    "intel": [
        *("env", f"I_MPI_ROOT={INTEL}", f"LD_LIBRARY_PATH={INTEL}/lib", "I_MPI_FABRICS=shm"),
        *("I_MPI_PIN=0", INTEL / "bin/mpiexec.hydra", "-launcher", "fork"),
    ],
}
