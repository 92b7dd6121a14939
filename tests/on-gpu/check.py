"""Checks a build against a real NVIDIA GPU. scripts/gpu-check runs it. It needs only Python."""

import importlib.util
import itertools
import json
import os
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

HETRACE, KNOWN = sys.argv[1:3]
TRAINING = [sys.executable, str(Path(__file__).with_name("training.py"))]
SOURCES = {"CUPTI": {}, "event pairs": {"HETRACE_CUPTI": "off"}}
PATIENCE = 120
failures = []


def output(*command, env=None):
    environment = {**os.environ, **(env or {})}
    return subprocess.run(
        command, env=environment, check=True, stdout=subprocess.PIPE, text=True, timeout=PATIENCE
    ).stdout


def report_of(*command, env=None):
    """The JSON that a program ends with. Its libraries may print before it."""
    return json.loads(output(*command, env=env).splitlines()[-1])


def cupti_for_a_static_runtime():
    """A toolkit may have been installed without CUPTI, which PyTorch always brings."""
    home = Path(os.environ.get("CUDA_HOME", "/usr/local/cuda"))
    if "HETRACE_CUPTI" in os.environ or any(
        (home / folder / "libcupti.so").exists()
        for folder in ("extras/CUPTI/lib64", "lib64", "lib")
    ):
        return {}
    found = [
        path for folder in sys.path for path in Path(folder).glob("nvidia/*/lib/libcupti.so.*")
    ]
    return {"HETRACE_CUPTI": str(found[0])} if found else {}


def expect(what, found, wanted):
    good = wanted(found) if callable(wanted) else found == wanted
    print(
        f"{'ok  ' if good else 'FAIL'}  {what}: {found}"
        + ("" if good or callable(wanted) else f", not {wanted}")
    )
    failures.extend([what] * (not good))


def measure(title, command, trace, env):
    """Records the command, compares its result with an untraced run's, and prints the overhead."""
    recorder = (HETRACE, "record", "--force", "-o", trace, "--")
    runs = [[report_of(*prefix, *command, env=env) for prefix in ((), recorder)] for _ in range(3)]
    alone, traced = (statistics.median(run[i]["seconds"] for run in runs) for i in (0, 1))
    print(f"\n{title}: {alone:.4f} s alone, {traced:.4f} s traced ({traced / alone - 1:+.1%})")
    expect("the program's result", runs[-1][1]["result"], runs[-1][0]["result"])
    tally = json.loads(output(HETRACE, "tally", trace, "--format", "json", "--by", "range"))
    expect("complete, and events lost", (tally["complete"], tally["lost_events"]), (True, 0))
    return tally["rows"]


def check_known(source, trace):
    rows = measure(
        f"nvcc program, {source}", [KNOWN], trace, SOURCES[source] or cupti_for_a_static_runtime()
    )
    device = {row["name"].split("(")[0]: row for row in rows if row["section"] == "device"}
    wanted = {"increment": 20000, "spin": 5, "copy host to device": 1, "copy device to host": 1}
    wanted.update({"in_graph": 30} if source == "CUPTI" else {"graph": 10})
    expect("device work", {name: row["calls"] for name, row in device.items()}, wanted)
    spin = device.get("spin", {})
    expect(
        "the shortest of five 10 ms kernels, in ns",
        spin.get("min_ns", 0),
        lambda ns: 9.9e6 < ns < 11e6,
    )
    expect("their range", spin.get("range"), "spinning")
    if source == "CUPTI":
        calls = {row["name"]: row["calls"] for row in rows if row["api"] == "cudart"}
        expect("the static runtime's cudaGraphLaunch", calls.get("cudaGraphLaunch"), 10)


def check_training(source, trace):
    kernels = report_of(*TRAINING, "profile")["kernels"]
    measure(f"PyTorch, {source}", TRAINING, trace, SOURCES[source])
    events = [
        json.loads(line)
        for line in output(HETRACE, "print", trace, "--format", "jsonl").splitlines()
    ]
    marks = {
        e["fields"]["name"]: e["time_ns"]
        for e in events
        if (e["name"], e["kind"]) == ("mark", "entry")
    }
    begins = [e["fields"]["begin_ns"] for e in events if e.get("event") == "kernel"]
    counted = sum(marks.get("begin", 0) <= begin <= marks.get("end", 0) for begin in begins)
    expect("kernels, as PyTorch's profiler counts them", counted, kernels)
    expect("there are kernels to count", kernels, lambda count: count >= 200)


checks = [check_known]
if importlib.util.find_spec("torch"):
    checks.append(check_training)
else:
    expect("PyTorch is installed", False, True)
for check, name in itertools.product(checks, SOURCES):
    with tempfile.TemporaryDirectory() as folder:
        try:
            check(name, f"{folder}/trace")
        except subprocess.SubprocessError as error:
            expect(f"{check.__name__} with {name} ends well", error, None)
sys.exit(f"\n{len(failures)} checks failed" if failures else 0)
