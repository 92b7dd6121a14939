"""torch.compile, with Triton's kernels and with CUDA graphs, against torch.profiler's counts."""

from parts.torch_eager import expect_kernels
from runs import Between

ORDER = 32


def compiled(run, mode):
    """Each run has caches of its own, so the compilers too are traced. Returns the kernels."""
    program = run.pytorch("compiled", mode)

    def cache_in(name):
        folder = run.folder / name
        program.env.update(TORCHINDUCTOR_CACHE_DIR=folder, TRITON_CACHE_DIR=folder / "triton")

    cache_in("untraced-cache")
    untraced = run.alone(program, "profile")
    cache_in("traced-cache")
    trace = run.record(program, untraced=untraced)
    expect_kernels(run, trace)
    return trace.phase("steps")


def check_triton(run):
    kernels = compiled(run, "default")
    run.expect("Triton's kernels", sum("triton" in k["name"] for k in kernels), Between(50))


def check_graphs(run):
    kernels = compiled(run, "reduce-overhead")
    run.expect("kernels in graphs", sum(bool(k["graph"]) for k in kernels), Between(100))
