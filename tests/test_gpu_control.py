"""Starting late, and modes and filters together, on each GPU stack's stand-in."""

import pytest

from correlation import check_correlation
from harness import BIN, record, record_unnoticed

CUPTI = {"HETRACE_CUPTI": BIN / "stand-ins/libcupti.so.13"}
ZE = {"ZE_ENABLE_ALT_DRIVERS": BIN / "libze_stand_in.so"}
SCALE = "scale(float*, int)"
LATE = ["--no-tracing-from-start"]

# Each program's `late` makes its objects, launches one kernel, calls hetrace_start, launches two,
# calls hetrace_stop and launches one more. Then the launch, the kernel, its device and an object.
STACKS = {
    "cupti": ("cuda_program", CUPTI, "cuLaunchKernel", SCALE, 1, "cuModuleGetFunction"),
    "pairs": (
        "cuda_program",
        {"HETRACE_CUPTI": "off"},
        "cuLaunchKernel",
        SCALE,
        1,
        "cuCtxCreate_v4",
    ),
    "hip": ("hip_program", {}, "hipModuleLaunchKernel", "loaded", 0, "hipModuleGetFunction"),
    "hsa": (
        "hsa_work_6",
        {"HETRACE_HSA_TIMING": 1},
        "kernel_dispatch",
        "add",
        1,
        "hsa_queue_create",
    ),
    "ze": ("ze_work", ZE, "zeCommandListAppendLaunchKernel", "add", 0, "zeKernelCreate"),
}


@pytest.mark.parametrize("stack", STACKS)
def test_what_was_loaded_before_the_start_has_its_name_and_device_after_it(stack):
    program, env, launch, kernel, device, maker = STACKS[stack]
    trace = record_unnoticed(BIN / program, "late", options=LATE, env=env)
    assert trace.calls("device") == {kernel: 2}
    assert trace.calls()[launch] == 2 and maker not in trace.calls()
    events = trace.events(options=["--all"])
    assert {e["fields"]["device"] for e in events if e["kind"] == "device"} == {device}
    assert [e["kind"] for e in events if e["name"] == maker] == ["entry", "exit"]
    assert len(check_correlation(events)) == 2


@pytest.mark.parametrize("stack", STACKS)
@pytest.mark.parametrize(
    ("options", "launches", "kernels"),
    [
        ("--mode minimal --skip *Sync*,*wait*", 3, 3),
        ("--mode minimal --only {launch},{maker} --no-tracing-from-start", 2, 2),
        ("--mode full --only {launch} --no-device", 3, 0),
        ("--mode minimal --skip {launch},{maker}", 0, 0),
    ],
)
def test_modes_filters_and_no_device_combine(stack, options, launches, kernels):
    program, env, launch, kernel, _, maker = STACKS[stack]
    words = options.format(launch=launch, maker=maker).split()
    if stack == "hsa" and "--no-device" in words:
        launches = 0  # Dispatches are seen only on the queues that timing intercepts.
        trace = record(BIN / program, "late", options=words, env=env).assert_whole()
        assert trace.stderr.endswith(f"--only '{launch}' matches no call that the program made\n")
    else:
        trace = record_unnoticed(BIN / program, "late", options=words, env=env)
    assert trace.calls() == ({launch: launches} if launches else {})
    assert trace.calls("device") == ({kernel: kernels} if kernels else {})


@pytest.mark.parametrize("options", [LATE, [*LATE, "--mode", "minimal", "--skip", "*Profiler*"]])
@pytest.mark.parametrize(
    ("stack", "scenario"),
    [
        ("cupti", "profiled"),
        ("pairs", "profiled"),
        ("cupti", "static_profiled"),
        ("hip", "profiled"),
    ],
)
def test_the_vendors_profiler_calls_start_and_stop_tracing(stack, scenario, options):
    program, env, _, kernel, _, _ = STACKS[stack]
    trace = record(BIN / program, scenario, options=options, env=env).assert_whole()
    assert trace.calls("device") == {kernel: 2}


def test_so_do_those_of_the_real_cuda_runtime():
    options = [*LATE, "--only", "cudaRuntime*"]
    trace = record_unnoticed(BIN / "no_device", "profiled", options=options)
    assert trace.calls() == {"cudaRuntimeGetVersion": 2}
