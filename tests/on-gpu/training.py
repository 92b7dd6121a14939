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


step()
torch.cuda.synchronize()
profiling = sys.argv[1:] == ["profile"]
activities = [torch.profiler.ProfilerActivity.CUDA]
with (
    torch.profiler.profile(activities=activities) if profiling else contextlib.nullcontext()
) as seen:
    start = time.perf_counter()
    torch.cuda.nvtx.mark("begin")
    for _ in range(STEPS):
        step()
    torch.cuda.synchronize()
    torch.cuda.nvtx.mark("end")
    seconds = time.perf_counter() - start

on_device = [e.name for e in seen.events() if e.device_type.name == "CUDA"] if profiling else []
kernels = sum(not name.startswith(("Memcpy", "Memset")) for name in on_device)
print(json.dumps({"result": weights.grad.sum().item(), "seconds": seconds, "kernels": kernels}))
