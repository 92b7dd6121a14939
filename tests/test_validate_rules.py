"""validate on traces written as text: what no stand-in does, damage, and random programs."""

import json
import random
import re
import shutil

import pytest

from harness import BIN, HETRACE, ROOT, hetrace, run
from made import make_trace
from verdicts import Verdict

END = "\nhetrace:process_end\n"
FULL = "hetrace:process mode=2 device=1\n"


def judge(text):
    verdict = Verdict(make_trace(text).path)
    shutil.rmtree("trace")
    return verdict


def calls(api, text):
    """One call a line, without the API's name. Each succeeds unless it says otherwise."""
    lines = [line.strip() for line in text.strip().splitlines()]
    return "".join(f"= {api}:{line}{'' if '->' in line else ' ->'}\n" for line in lines)


def cuda(text):
    return FULL + calls("cudart", text) + END


ALLOCATE = "cudaMalloc size=4096 -> devPtr=0x7000 bytes=4096\n"
FREE = "cudaFree devPtr=0x7000\n"
PINNED = "cudaMallocHost -> ptr=0x9000 bytes=64\n"
READ = "cudaMemcpyAsync dst=0x9000 src=0x7000 count=64 kind=cudaMemcpyDeviceToHost stream=0x50\n"
WRITE = "cudaMemcpy dst=0x7100 src=0x100 count=64 kind=cudaMemcpyHostToDevice\n"
PITCHED = "cudaMemcpy2D dst=0x7000 dpitch=512 width=512 height={} kind=cudaMemcpyHostToDevice\n"
CAPTURE = """cudaStreamBeginCapture stream=0x50
cudaMallocAsync size=64 hStream=0x50 -> devPtr=0x7000 bytes=64
cudaStreamEndCapture stream=0x50
"""
JOIN = """cudaEventRecord event=0x60 stream=0x50
cudaStreamWaitEvent stream=0x58 event=0x60
cudaStreamSynchronize stream=0x58
"""


@pytest.mark.parametrize(
    ("text", "rules"),
    [
        (ALLOCATE + WRITE + FREE, []),
        (ALLOCATE + FREE + WRITE, ["use-after-release"]),
        (ALLOCATE + FREE + FREE, ["double-release"]),
        (ALLOCATE + FREE + ALLOCATE + WRITE + FREE, []),
        ("cudaFree devPtr=0\n" * 2, []),
        (ALLOCATE, ["leak"]),
        (ALLOCATE + "cudaDeviceReset", []),
        (ALLOCATE + "cudaFree devPtr=0x7000 -> result=1\n" + FREE, ["failed-call"]),
        (ALLOCATE + PITCHED.format(8) + FREE, []),
        (ALLOCATE + PITCHED.format(9) + FREE, ["out-of-bounds"]),
        (
            ALLOCATE + "cudaMemset devPtr=0x7001 count=0xffffffffffffffff\n" + FREE,
            ["out-of-bounds"],
        ),
        # The addresses may have come back, as the program's own memory or in another way.
        (ALLOCATE + FREE + "cudaMemcpy src=0x7000 count=8 kind=cudaMemcpyHostToDevice", []),
        (ALLOCATE + FREE + "cudaMalloc3D\n" + WRITE + FREE, []),
        (ALLOCATE + FREE + "cudaGetSymbolAddress -> devPtr=0x6000\n" + WRITE, []),
        (CAPTURE + "cudaGraphLaunch\ncudaFree devPtr=0x7000\n" * 2, []),
    ],
)
def test_cuda_memory(text, rules):
    assert judge(cuda(text)).rules == rules


@pytest.mark.parametrize(
    ("text", "waited"),
    [
        ("cudaStreamSynchronize stream=0x50", True),
        ("cudaStreamSynchronize stream=0x58", False),
        ("cudaStreamSynchronize stream=0", True),
        ("cudaStreamQuery stream=0x50 -> result=cudaErrorNotReady", False),
        ("cudaStreamQuery stream=0x50", True),
        ("cudaDeviceSynchronize", True),
        (JOIN, True),
    ],
)
def test_ways_of_waiting_for_a_cuda_read(text, waited):
    assert ("unwaited-read" not in judge(cuda(PINNED + READ + text)).rules) == waited


def test_a_read_into_pageable_memory_needs_no_wait():
    assert judge(cuda(READ)).findings == []


def test_one_of_cudas_interfaces_may_release_or_reuse_what_the_other_made():
    freed = calls("cudart", ALLOCATE) + calls("cuda", "cuMemFree_v2 dptr=0x7000")
    assert judge(freed + END).findings == []
    reused = (
        calls("cudart", "cudaStreamCreate -> pStream=0x50\ncudaStreamDestroy stream=0x50")
        + calls("cuda", "cuStreamCreate -> phStream=0x50")
        + calls("cudart", "cudaStreamSynchronize stream=0x50\ncudaStreamDestroy stream=0x50")
    )
    assert judge(reused + END).findings == []


def test_what_a_runtime_does_inside_its_own_call_is_not_the_programs():
    inner = calls("hsa", "hsa_signal_create -> signal={handle=5}\nhsa_init -> result=4096")
    assert judge(f"> hip:hipInit\n{inner}<" + END).findings == []
    assert judge(inner + END).rules == ["failed-call", "leak"]


def test_level_zero_knows_how_many_arguments_a_kernel_has_if_the_program_asks():
    text = """zeKernelCreate desc={stype=ZE_STRUCTURE_TYPE_KERNEL_DESC} -> phKernel=0x10
        zeKernelGetProperties hKernel=0x10 pKernelProperties_stype=ZE_STRUCTURE_TYPE_KERNEL_PROPERTIES -> pKernelProperties={numKernelArgs=2}
        zeKernelSetArgumentValue hKernel=0x10 argIndex=0
        zeCommandListAppendLaunchKernel hCommandList=0x20 hKernel=0x10"""  # noqa: E501
    assert "argument 1 unset" in judge(calls("ze", text)).only("unset-kernel-arg")["message"]


@pytest.mark.parametrize(
    ("end_ns", "rule"), [(2_000_000, "release-without-wait"), (9_000_000, "release-in-use")]
)
def test_the_devices_times_decide_how_grave_an_early_free_is(end_ns, rule):
    verdict = judge(f"""
        = opencl:clSVMAlloc -> result=0x7000 bytes=64
        = opencl:clEnqueueSVMMemFill command_queue=0x10 svm_ptr=0x7000 size=64 $fill ->
        5000000 = opencl:clSVMFree svm_pointer=0x7000 ->
        9500000 opencl:transfer name="fill" begin_ns=1000 end_ns={end_ns} correlation_id=$fill
        hetrace:retire correlation_id=$fill""")
    assert verdict.rules == [rule]


BUFFER = "= opencl:clCreateBuffer -> result=0x10 bytes=8\n"
RELEASE = "= opencl:clReleaseMemObject memobj=0x10 ->\n"


@pytest.mark.parametrize(
    "text",
    [
        BUFFER + "lose 2\n= opencl:clFinish ->" + END,
        BUFFER + RELEASE + "lose 2\n" + RELEASE + END,
        # That the other thread has lost a retain shows only after the second release.
        f"thread 2\n= opencl:clFinish ->\nlose 2\nthread 1\n{BUFFER}{RELEASE}{RELEASE}"
        "thread 2\n= opencl:clFinish ->" + END,
    ],
)
def test_lost_events_draw_nothing_and_are_owned_up_to(text):
    verdict = Verdict(make_trace(text).path)
    assert verdict.findings == [] and verdict.document["complete"] is False
    assert verdict.stood_down["leak"] == verdict.stood_down["double-release"] == "events were lost"

    said = hetrace("validate", "trace").stdout
    assert re.match("Not checked in full, because events were lost:\n    use-after-release, ", said)
    assert said.endswith("; the trace is incomplete\n")
    shutil.rmtree("trace")


def test_repeats_are_grouped_across_ranks_and_processes_do_not_share_handles():
    text = "".join(f"process {100 + r} {r}\n{BUFFER}{RELEASE * (1 + r % 2)}" for r in range(6))
    finding = judge(text).only("double-release")
    assert (finding["rank"], finding["ranks"], finding["count"]) == (1, [1, 3, 5], 3)


@pytest.mark.parametrize("seed", range(8))
def test_random_programs_agree_with_a_count_of_references(seed):
    chance, live, text = random.Random(seed), {}, ""
    expected = dict.fromkeys(("use-after-release", "double-release", "out-of-bounds", "leak"), 0)
    for _ in range(500):
        handle, size = chance.randrange(1, 12) << 4, chance.randrange(1, 100)
        references, room = live.get(handle, (None, 0))
        action = chance.choice(("create", "retain", "release", "release", "write"))
        text += f"thread {chance.randrange(1, 4)}\n"
        if action == "create" and not references:
            text += f"= opencl:clCreateBuffer -> result={handle} bytes={size}\n"
            live[handle] = (1, size)
        elif action == "retain" and references:
            text += f"= opencl:clRetainMemObject memobj={handle} ->\n"
            live[handle] = (references + 1, room)
        elif action == "release" and references is not None:
            text += f"= opencl:clReleaseMemObject memobj={handle} ->\n"
            expected["double-release"] += not references
            live[handle] = (max(references - 1, 0), room)
        elif action == "write":
            text += f"= opencl:clEnqueueWriteBuffer buffer={handle} size={size} ->\n"
            expected["use-after-release"] += references == 0
            expected["out-of-bounds"] += bool(references) and size > room
    expected["leak"] = sum(references > 0 for references, _ in live.values())
    found = {finding["rule"]: finding["count"] for finding in judge(text + END).findings}
    assert found == {rule: count for rule, count in expected.items() if count}


def test_memory_does_not_follow_the_number_of_objects_ever_made():
    def peak(count):
        text = "".join(
            f"= hip:hipMalloc -> ptr={n << 8} bytes=64\n= hip:hipFree ptr={n << 8} ->\n"
            for n in range(1, count)
        )
        done = run("/usr/bin/time", "-f", "%M", HETRACE, "validate", make_trace(text).path)
        shutil.rmtree("trace")
        return int(done.stderr)

    assert peak(210_000) < 1.1 * peak(70_000)


def test_the_allocation_in_or_near_an_address():
    text = calls("hsa", "hsa_memory_allocate -> ptr=0x7000 bytes=8192") + calls(
        "hip",
        """hipMalloc -> ptr=0x7000 bytes=256
        hipHostMalloc -> ptr=0xa000 bytes=16
        hipHostFree ptr=0xa000""",
    )
    addresses = ("0x70ff", "0x7100", "0xa00f", "0xa04f", "0xa050", "0x6fc0", "0")
    assert run(BIN / "nearest", make_trace(text).path, *addresses).stdout.splitlines() == [
        "live device memory 0x7000 (256 B)",
        "live device memory 0x7000 (8.00 KiB)",
        "released host memory 0xa000 (16 B)",
        "released host memory 0xa000 (16 B)",
        "none",
        "live device memory 0x7000 (256 B)",
        "none",
    ]


def test_the_manual_lists_the_rules_that_there_are():
    rules = json.loads(hetrace("rules", "--format", "json").stdout)["rules"]
    pages = "".join(page.read_text() for page in (ROOT / "docs").glob("validate*.md"))
    tables = "".join(re.findall(r"(?m)^\| (?:Rule|Error|Warning) \|.*\n((?:\|.*\n)+)", pages))
    listed = re.findall(r"(?m)^\| `([a-z][a-z-]+)` \|(?: (error|warning) \|)?", tables)
    severities = {rule["rule"]: rule["severity"] for rule in rules}
    assert sorted(name for name, _ in listed) == sorted(severities)
    assert all(severity in ("", severities[name]) for name, severity in listed)
    assert all(f"  {rule['rule']} " in hetrace("rules").stdout for rule in rules)
