"""A few steps of PyTorch. With `profile`, PyTorch's own profiler counts their kernels."""

import contextlib
import json
import sys
import time

import torch

STEPS = 200

torch.manual_seed(0)
weights = torch.randn(512, 512, device="cuda", requires_grad=True)
inputs = torch.randn(256, 512, device="cuda")


def step():
    (inputs @ weights).relu().sum().backward()


def mark(name):
    """Far from any kernel, so that the count does not turn on how well two clocks agree."""
    time.sleep(0.02)
    torch.cuda.nvtx.mark(name)
    time.sleep(0.02)


step()
torch.cuda.synchronize()
profiling = sys.argv[1:] == ["profile"]
activities = [torch.profiler.ProfilerActivity.CUDA]
with (
    torch.profiler.profile(activities=activities) if profiling else contextlib.nullcontext()
) as seen:
    mark("begin")
    start = time.perf_counter()
    for _ in range(STEPS):
        step()
    torch.cuda.synchronize()
    seconds = time.perf_counter() - start
    mark("end")

on_device = [e.name for e in seen.events() if e.device_type.name == "CUDA"] if profiling else []
kernels = sum(not name.startswith(("Memcpy", "Memset")) for name in on_device)
print(json.dumps({"result": weights.grad.sum().item(), "seconds": seconds, "kernels": kernels}))
