"""
Makes format-N.tar.xz: `record.py BUILD OUTPUT`, as root. Once format N is released, it stays.

It holds small traces, and what that release's `print` and `tally` said of each. An OUTPUT that
ends in -lttng.tar.xz gets MPI jobs that went through LTTng, which are read in another way.
"""

import subprocess
import sys
import tempfile
from pathlib import Path

# With names that say nothing of the machine.
START = """
hostname node1
mount --bind "$1" /opt
PATH=/opt/bin:/opt/tests/bin:$PATH
"""
OWN = """
hetrace record -o plain -- opencl_work kernels 2
hetrace record -o compressed --compress -- opencl_work kernels 2
hetrace record -o ring --ring 4K -- control long_run 100
hetrace record -o lossy --max-size 4K -- lifecycle calls 100
LD_PRELOAD=/opt/lib/libhetrace.so HETRACE_OUTPUT=killed control long_run 10 kill || test $? = 137
"""
LTTNG = """
mount -t tmpfs none /var/run
job() { trace=$1 && shift && hetrace record -o "$trace" --transport lttng -- "$@" ring; }
job openmpi mpirun.openmpi --allow-run-as-root --oversubscribe -n 2 mpi_openmpi
job mpich env UCX_TLS=sm,self mpirun.mpich -launcher fork -n 2 mpi_mpich
"""
END = """
for trace in *; do
    hetrace print "$trace" --format jsonl >"$trace.events"
    hetrace tally "$trace" --format json >"$trace.tally"
done
tar --create --sort=name --owner=0 --group=0 --numeric-owner --mtime=@0 -- * | xz -9e >"$2"
"""

with tempfile.TemporaryDirectory() as folder:
    paths = [str(Path(word).resolve()) for word in sys.argv[1:]]
    script = START + (LTTNG if paths[1].endswith("-lttng.tar.xz") else OWN) + END
    command = ["unshare", "--uts", "--mount", "sh", "-ec", script, "sh", *paths]
    subprocess.run(command, cwd=folder, check=True)
