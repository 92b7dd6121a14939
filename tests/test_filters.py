"""A filter that matches nothing is named once, and so is a misspelt item among good ones."""

import re
import sys

import pytest

from harness import BIN, HETRACE, MPIRUN, hetrace, record, run

SAXPY = BIN / "saxpy"


def unmatched(stderr):
    found = re.findall(r"(?m)^hetrace: (--\S+) '(.*?)' matches no ", stderr)
    assert len(found) == stderr.count("hetrace: "), stderr
    return [" ".join(pair) for pair in found]


@pytest.mark.parametrize(
    ("options", "named"),
    [
        (["--only", "clSetKernelArg,clEnq*", "--skip", "clEnqueueND*"], []),
        (["--only", "cl*,clSetKernelArg,cuLaunch*", "--only", "x"], ["--only x"]),
        (["--only", "cuLaunch*"], ["--only cuLaunch*"]),
        (["--only", "clSet*", "--skip", "clEnq*,clenq*"], ["--skip clenq*"]),
        (["--skip", "MPI_Send"], ["--skip MPI_Send"]),
        (["--ranks", "0"], ["--ranks 0"]),
        (["--dump", "buffers", "--dump-kernels", "sax*,daxpy"], ["--dump-kernels daxpy"]),
        (["--dump", "buffers", "--dump-launches", "100,101-200"], ["--dump-launches 101-200"]),
    ],
)
def test_each_item_that_matches_nothing_is_named(options, named):
    assert unmatched(record(SAXPY, options=options).stderr) == named


def test_a_misspelt_function_gets_its_right_name_after_the_tally():
    said = hetrace("--only", "clFinsh", "--", SAXPY).stderr
    assert said.endswith("(did you mean 'clFinish'?)\n")


def test_python_functions_count_as_matches():
    options = ["--python", "calls", "--only", "work,wrok"]
    trace = record(sys.executable, "-c", "def work(): pass\nwork()", options=options)
    assert unmatched(trace.stderr) == ["--only wrok"]


@pytest.mark.parametrize("inside", [True, False])
def test_a_match_on_any_rank_counts_and_the_job_speaks_once(inside):
    recorder = [HETRACE, "record", "-o", "trace", "--ranks", "1-5,9", "--only", "clSet*,x", "--"]
    mpirun = [*MPIRUN["mpich"], "-n", 3]
    launchers = [*mpirun, *recorder] if inside else [*recorder, *mpirun]
    done = run(*launchers, BIN / "lifecycle", "calls", 2)
    assert unmatched(done.stderr) == ["--only x", "--ranks 9"]


def test_tally_names_an_api_that_the_trace_lacks():
    record(BIN / "lifecycle", "calls", 2)
    assert unmatched(hetrace("tally", "trace", "--api", "OpenCL,all,mpi").stderr) == ["--api mpi"]
