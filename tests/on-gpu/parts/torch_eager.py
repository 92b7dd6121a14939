"""Training steps in PyTorch, against the kernels that torch.profiler counts untraced."""

from collections import Counter

from runs import Between
from traces import PAIRS, RECORDS, counts, plain

ORDER = 30


def expect_kernels(run, trace):
    theirs = Counter()
    for name, count in trace.untraced["kernels"].items():
        theirs[plain(name)] += count
    run.expect("kernels that torch.profiler counts", sum(theirs.values()), Between(100))
    run.expect("kernels, as it counts them", counts(trace.phase("steps")), dict(theirs))


def steps(run, source):
    program = run.pytorch("eager")
    expect_kernels(run, run.record(program, source, untraced=run.alone(program, "profile")))


def check_steps(run):
    steps(run, RECORDS)


def check_pairs(run):
    steps(run, PAIRS)
