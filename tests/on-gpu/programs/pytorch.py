"""Known work in PyTorch. Usage: pytorch.py SCENARIO [ARGUMENT...]

The last line of output is a JSON object, whose `result` must be the same traced and untraced.
GPU_CHECK_DEVICE=cpu tries a scenario where there is no GPU.
"""

import contextlib
import json
import os
import sys
import tempfile
import time
from collections import Counter

import torch
from torch.profiler import ProfilerActivity

DEVICE = os.environ.get("GPU_CHECK_DEVICE", "cuda")
ON_GPU = DEVICE == "cuda"
HOST = [ProfilerActivity.CPU]
GPU = [ProfilerActivity.CUDA] if ON_GPU else HOST
STEPS = 50


def wait():
    if ON_GPU:
        torch.cuda.synchronize()


def mark(name):
    """Far from any kernel, so that a count does not turn on how well two clocks agree."""
    wait()
    time.sleep(0.05)
    torch.cuda.nvtx.mark(name)
    time.sleep(0.05)


@contextlib.contextmanager
def phase(name):
    mark(f"begin {name}")
    yield
    mark(f"end {name}")


def profiler(activities):
    return torch.profiler.profile(activities=set(activities))


def kernels_of(profile):
    """How often torch.profiler saw each kernel take some time."""
    with tempfile.TemporaryDirectory() as folder:
        profile.export_chrome_trace(f"{folder}/profile.json")
        with open(f"{folder}/profile.json") as file:
            events = json.load(file)["traceEvents"]
    return Counter(e["name"] for e in events if e.get("cat") == "kernel" and e["dur"] > 0)


def run_steps(step, counter):
    """Warms up, then runs the phase `steps`. With "profile", torch.profiler counts its kernels."""
    for _ in range(4):
        step()
    wait()
    counting = counter == "profile"
    with profiler(GPU) if counting else contextlib.nullcontext() as profile, phase("steps"):
        for _ in range(STEPS):
            step()
    return kernels_of(profile) if counting else None


def whole_numbers(*shape):
    """Small enough that sums are exact, in whatever order a tuned kernel adds them."""
    return torch.randint(-2, 3, shape).float()


def eager(counter=None):
    weights = whole_numbers(256, 256).to(DEVICE).requires_grad_()
    rows = whole_numbers(128, 256)

    # The loader's workers are forked after CUDA has started, and end by _exit.
    loader = torch.utils.data.DataLoader(rows, batch_size=32, num_workers=2, pin_memory=ON_GPU)
    inputs = torch.cat([batch.to(DEVICE) for batch in loader])
    kernels = run_steps(lambda: (inputs @ weights).relu().sum().backward(), counter)
    return {"result": weights.grad.double().abs().sum().item(), "kernels": kernels}


def compiled(mode, counter=None):
    weights, inputs = whole_numbers(256, 256).to(DEVICE), whole_numbers(128, 256).to(DEVICE)
    total = torch.zeros(128, device=DEVICE)
    model = torch.compile(lambda x, w: ((x @ w).relu() + 1).sum(1), mode=mode)

    def step():
        torch.compiler.cudagraph_mark_step_begin()
        total.add_(model(inputs, weights))

    kernels = run_steps(step, counter)
    return {"result": total.double().sum().item(), "kernels": kernels}


def beside_profiler():
    """Each phase has STEPS kernels. Every other one is under torch.profiler."""
    value = torch.zeros(1024, device=DEVICE)
    seen = {}

    def add(name):
        with phase(name):
            for _ in range(STEPS):
                value.add_(1)

    add("before")
    for name, activities in (("both", HOST + GPU), ("host", HOST), ("gpu", GPU)):
        with profiler(activities) as profile:
            add(f"profile {name}")
        seen[name] = sum(kernels_of(profile).values())

        # CUPTI is given back in the background, and at a later call into CUDA.
        for _ in range(10):
            value.add_(1)
            wait()
            time.sleep(0.1)
        add(f"after {name}")
    return {"result": value.sum().item(), "steps": STEPS, "seen": seen}


def one_rank():
    value = torch.ones(4096, device=DEVICE)
    with tempfile.TemporaryDirectory() as folder:
        torch.distributed.init_process_group(
            "nccl" if ON_GPU else "gloo", f"file://{folder}/store", world_size=1, rank=0
        )
        for _ in range(STEPS):
            torch.distributed.all_reduce(value.add_(1))
        result = value.sum().item()
        torch.distributed.destroy_process_group()
    return {"result": result, "steps": STEPS}


def launches(count, profiled=None):
    """Times `count` launches, after a tenth as many. `profiled` is "both" or "gpu"."""
    count = int(count)
    value = torch.zeros(1024).to(DEVICE)

    def add(times):
        start = time.perf_counter_ns()
        for _ in range(times):
            value.add_(1)
        wait()
        return (time.perf_counter_ns() - start) / times

    activities = {None: None, "both": HOST + GPU, "gpu": GPU}[profiled]
    with profiler(activities) if activities else contextlib.nullcontext():
        add(count // 10)
        launch_ns = add(count)
    return {"result": value.cpu().double().sum().item(), "launch_ns": launch_ns}


if __name__ == "__main__":
    torch.manual_seed(0)
    scenarios = (eager, compiled, beside_profiler, one_rank, launches)
    scenario = {function.__name__: function for function in scenarios}[sys.argv[1]]
    print(json.dumps(scenario(*sys.argv[2:])), flush=True)
