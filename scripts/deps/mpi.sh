# shellcheck shell=bash disable=SC2154
# Today's MPIs, beside Debian's older two. MPICH and Intel MPI also have the standard ABI.
from_conda mpich-5 mpich=5.0.2
from_conda openmpi-5 openmpi=5.0.11

# Intel's libraries are the wheel's data files, which pip keeps only under a prefix.
if [ ! -d "$build/deps/intel-mpi" ]; then
    "$build/deps/pip/bin/pip" install --quiet --no-deps --ignore-installed \
        --prefix "$build/deps/intel-mpi.new" impi-rt==2021.19.3
    mv "$build/deps/intel-mpi.new" "$build/deps/intel-mpi"
fi
