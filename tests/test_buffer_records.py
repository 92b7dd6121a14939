"""What the records of <hetrace/buffer.h> hold, and that tools for its first version still work."""

import mmap
import re
import sys
from collections import Counter

import pytest

from harness import BIN, LLVM_OPENMP, ROOT, hetrace, record, run
from test_buffer import TOOL, listed, records_in

WORK = BIN / "hsa_work_6"
TIMING = {"HETRACE_HSA_TIMING": 1}
BASE, PAGE = 0x7F0000000000, mmap.PAGESIZE
UNKNOWN, HOST, MANAGED = -1, -2, -3
HOST_TO_HOST, HOST_TO_DEVICE, DEVICE_TO_HOST, DEVICE_TO_DEVICE = 1, 2, 3, 4


def columns(records, kind, *keys):
    for item in records:
        item["ns"] = item["end"] - item["begin"]
    return [tuple(item[key] for key in keys) for item in records if item["kind"] == kind]


def test_a_copy_has_its_direction_and_both_agents():
    records = listed(WORK, "copies", env=TIMING)
    copies = columns(records, "MEMORY_COPY", "bytes", "direction", "source", "destination")
    assert sorted(copies) == [
        (4, HOST_TO_HOST, HOST, HOST),
        (30, DEVICE_TO_DEVICE, 1, 0),
        (200, DEVICE_TO_HOST, 1, HOST),
        (256, HOST_TO_DEVICE, HOST, 0),
        (1000, HOST_TO_DEVICE, HOST, 0),
    ]
    assert set(columns(records, "MEMORY_COPY", "operation", "api")) == {("hsa", "hsa")}


def test_a_tool_that_chooses_directions_gets_them_as_operations():
    env = {**TIMING, "DIRECTIONS": "host_to_device device_to_host"}
    assert sorted(
        columns(listed(WORK, "copies", env=env), "MEMORY_COPY", "bytes", "operation")
    ) == [
        (200, "device_to_host"),
        (256, "host_to_device"),
        (1000, "host_to_device"),
    ]
    moves = columns(listed(WORK, "migration", 1, env=env), "PAGE_MIGRATION", "operation")
    assert sorted(moves) == [("device_to_host",), ("host_to_device",)]


def test_each_dispatch_has_an_id_and_each_named_kernel_one():
    kernels = columns(listed(WORK, "names", env=TIMING), "KERNEL_DISPATCH", "dispatch", "kernel")
    assert kernels == [(1, 1), (2, 2), (3, 3), (4, 0)]
    kernels = columns(listed(BIN / "saxpy"), "KERNEL_DISPATCH", "dispatch", "kernel", "api")
    assert sorted(kernels) == [(number, 1, "opencl") for number in range(1, 101)]


def test_a_dispatch_has_its_private_segment_its_cluster_and_a_described_device():
    records = listed(BIN / "hsa_newest", "clustered", env=TIMING)
    assert columns(records, "KERNEL_DISPATCH", "private", "cluster", "hardware") == [
        (48, 4, "Instinct at 0000:c1:00.0")
    ]


def test_scratch_memory_has_its_agent_flags_and_duration():
    records = listed(WORK, "scratch", env=TIMING)
    assert columns(records, "SCRATCH_MEMORY", "operation", "agent", "flags") == [
        (operation, 1, 1) for operation in ("allocate", "free", "reclaim")
    ]
    _, free, reclaim = times = columns(records, "SCRATCH_MEMORY", "begin", "end")
    assert reclaim[0] < free[0] and free[1] < reclaim[1]
    assert all(end - begin > 900_000 for begin, end in times)


def test_migrations_faults_evictions_and_unmaps():
    records = listed(WORK, "migration", 1, env=TIMING)
    moves = columns(
        records, "PAGE_MIGRATION", "bytes", "source", "destination", "address", "trigger"
    )
    assert sorted(moves) == [
        (PAGE, 1, HOST, BASE, "host fault"),
        (2 * PAGE, 0, 1, BASE, "prefetch"),
        (16 * PAGE, HOST, 0, BASE, "prefetch"),
    ]
    assert columns(records, "PAGE_FAULT", "operation", "device", "address", "flags", "ns") == [
        ("hsa", 1, BASE + PAGE, 3, 300),
        ("hsa", 1, BASE + 2 * PAGE, 0, 50),
    ]
    assert columns(records, "QUEUE_EVICTION", "trigger", "ns") == [
        ("migration", 100),
        ("host memory", 20),
        ("buffer move", 30),
    ]
    assert columns(records, "PAGE_UNMAP", "address", "bytes", "trigger", "ns") == [
        (BASE, 16 * PAGE, "migration", 0)
    ]


def test_an_hsa_allocation_and_its_free_have_the_pools_agent_with_no_device_timing():
    records = listed(BIN / "hsa_newest", "allocations")
    assert columns(records, "MEMORY_ALLOCATION", "bytes", "agent", "hardware") == [
        (size, agent, hardware)
        for allocated, agent, hardware in [
            (100, HOST, ""),
            (200, 0, "Instinct at 0000:c1:00.0"),
            (300, 1, "gfx2 at 0001:26:03.1"),
        ]
        for size in (allocated, 0)
    ]


def test_a_free_keeps_its_record_when_another_thread_gets_the_address_before_it_returns():
    records = listed(BIN / "hsa_newest", "reused")
    assert columns(records, "MEMORY_ALLOCATION", "operation", "bytes", "agent") == [
        ("allocate", 200, 0),
        ("allocate", 100, 1),
        ("free", 0, 0),
        ("free", 0, 1),
    ]


def test_an_openmp_allocation_has_its_device():
    records = listed(BIN / "openmp_target", env={"LD_LIBRARY_PATH": LLVM_OPENMP})
    calls = [r for r in records if r["kind"] == "OMPT" and r["name"] == "target_alloc"]
    agents = dict(columns(records, "MEMORY_ALLOCATION", "id", "agent"))
    assert calls and all(agents[call["id"]] == call["arguments"]["device_num"] for call in calls)


CUDA, CUPTI = BIN / "cuda_program", {"HETRACE_CUPTI": BIN / "stand-ins/libcupti.so.13"}


@pytest.mark.parametrize("env", [CUPTI, {"HETRACE_CUPTI": "off"}])
def test_cudas_allocations_and_a_copy_between_two_devices_have_their_agents(env):
    records = listed(CUDA, "owners", env=env)
    assert columns(records, "MEMORY_ALLOCATION", "bytes", "agent", "hardware") == [
        (100, 0, "Stand-in at 0000:3b:00.0"),
        (200, 1, "Stand-in at 0000:3b:00.0"),
        (300, 0, "Stand-in at 0000:3b:00.0"),
        (400, HOST, ""),
    ]
    copies = columns(records, "MEMORY_COPY", "bytes", "direction", "source", "destination")
    assert copies == [(50, DEVICE_TO_DEVICE, 1, 0)]


def test_the_cuda_runtimes_allocation_has_the_agent_of_the_drivers_within_it():
    records = listed(CUDA, "static_runtime", env=CUPTI)
    assert columns(records, "MEMORY_ALLOCATION", "api", "agent", "hardware") == [
        (api, 1, "Stand-in at 0000:3b:00.0") for api in ("cuda", "cudart")
    ]
    assert columns(records, "KERNEL_DISPATCH", "private", "registers") == [(24, 40)]


def test_cudas_migrations_have_their_address_and_its_faults_are_counted_only_for_a_tool():
    records = listed(CUDA, "owners", env=CUPTI)
    assert columns(records, "PAGE_MIGRATION", "source", "destination", "address", "trigger") == [
        (HOST, 1, 0x5000, "prefetch")
    ]
    assert columns(records, "PAGE_FAULT", "api", "device", "address", "flags") == [
        ("cuda", 1, 0x5000, 1)
    ]
    assert record(CUDA, "owners", env=CUPTI).events("page_fault") == []


def test_a_cupti_that_refuses_to_count_faults_gives_a_warning_and_still_its_migrations():
    env = {**CUPTI, "STAND_IN_CUPTI": "no_faults"}
    done = hetrace("record", "--tools", TOOL, "--", CUDA, "owners", env=env)
    (warning,) = done.stderr.splitlines()
    assert "CUPTI refuses to count page faults" in warning and "(29)" in warning
    kinds = Counter(item["kind"] for item in records_in(done.stdout))
    assert (kinds["PAGE_MIGRATION"], kinds["PAGE_FAULT"]) == (1, 0)


@pytest.mark.parametrize("env", [{}, {"HETRACE_HIP_ACTIVITY": "off"}])
def test_hips_allocations_and_a_copy_into_another_devices_memory_have_their_agents(env):
    command = (BIN / "hip_program", "owners")
    printed = hetrace("record", "--tools", TOOL, "--", *command, env=env).stdout
    records = records_in(printed)
    allocations = columns(records, "MEMORY_ALLOCATION", "bytes", "agent", "hardware")
    assert [(size, agent, hardware.split(" at ")[0]) for size, agent, hardware in allocations] == [
        (100, 0, "Stand-in MI 0"),
        (200, 1, "Stand-in MI 1"),
        (300, HOST, ""),
        (400, MANAGED, ""),
    ]
    assert columns(records, "MEMORY_COPY", "device", "source", "destination") == [(0, 0, 1)]
    assert re.sub(r'{"kind".*\n', "", printed) == run(*command).stdout


def test_an_opencl_buffer_has_the_device_of_its_context():
    env = {"POCL_DEVICES": "pthread pthread", "POCL_MAX_PTHREAD_COUNT": 2}
    records = listed(BIN / "opencl_devices", "divided", env=env)
    # PoCL's context of a sub-device lists the whole device, whose memory it shares.
    assert [agent for (agent,) in columns(records, "MEMORY_ALLOCATION", "agent")] == [
        0,
        0,
        0,
        0,
        1,
        0,
    ]


def test_level_zeros_allocations_and_copies_have_their_agents():
    env = {"ZE_ENABLE_ALT_DRIVERS": BIN / "libze_stand_in.so"}
    records = listed(BIN / "ze_work", "immediate", 1, env=env)
    assert columns(records, "MEMORY_ALLOCATION", "bytes", "agent")[:3] == [
        (4, HOST),
        (8192, 0),
        (64, MANAGED),
    ]
    assert {
        ("copy host to device", HOST, 0),
        ("copy device to host", 0, HOST),
        ("copy device to device", 0, 0),
    } <= set(columns(records, "MEMORY_COPY", "name", "source", "destination"))


def test_markers_that_pause_and_resume():
    records = listed(BIN / "markers", "roctx")
    assert columns(records, "MARKER_CONTROL_API", "operation", "name", "arguments") == [
        (operation, operation, {"thread": 0}) for operation in ("pause", "resume")
    ]


def test_a_runtime_has_the_version_of_the_file_behind_its_link():
    records = listed(BIN / "hsa_real_6", "hip")
    assert columns(records, "RUNTIME_INITIALIZATION", "operation", "version", "instance") == [
        ("hip", "6.3.42134", 0),
        ("hsa", "1.14.0", 0),
    ]


def test_a_runtime_that_is_loaded_again_or_beside_another_version_is_a_new_instance():
    script = """import ctypes, _ctypes, sys
def use(path):
    library = ctypes.CDLL(path)
    library.hsa_shut_down(), library.hsa_agent_get_info(0, 0, 0)
    return library._handle
_ctypes.dlclose(use(sys.argv[1]))
use(sys.argv[1]), use(sys.argv[2]), use(sys.argv[1])"""
    paths = [BIN / f"rocm-{version}/libhsa-runtime64.so.1" for version in (6, 10)]
    records = listed(sys.executable, "-c", script, *paths)
    assert columns(records, "RUNTIME_INITIALIZATION", "operation", "version", "instance") == [
        ("hsa", "1", instance) for instance in range(3)
    ]


def test_markers_that_name_things():
    names = columns(
        listed(BIN / "markers", "nvtx"), "MARKER_NAME_API", "operation", "name", "arguments"
    )
    assert ("thread", "main", {"id": 7}) in names


VERSION_1 = {
    "copies": [
        "MEMORY_COPY hsa: copy device to device, device 1, 0x0 of 0, 0 0 0 30, 300 ns",
        "MEMORY_COPY hsa: copy device to host, device 1, 0x0 of 0, 0 0 0 200, 2000 ns",
        "MEMORY_COPY hsa: copy host to device, device 0, 0x0 of 0, 0 0 0 1000, 10000 ns",
        "MEMORY_COPY hsa: copy host to device, device 0, 0x0 of 0, 0 0 0 256, 2560 ns",
        "MEMORY_COPY hsa: copy host to host, device 0, 0x0 of 0, 0 0 0 4, 40 ns",
    ],
    "scratch": [
        *["KERNEL_DISPATCH hsa: add, device 1, 16x3 of 64, 0 1 512 0, 10 ns"] * 2,
        "SCRATCH_MEMORY allocate: scratch_alloc 1 6400",
    ],
    "migration": [
        f"PAGE_MIGRATION hsa: migrate {way}, device {device}, 0x0 of 0, 0 0 0 {n * PAGE}, {n}0 ns"
        for way, device, n in [
            ("host to device", 0, 16),
            ("device to device", 1, 2),
            ("device to host", 1, 1),
        ]
    ],
    "allocations": [
        f"MEMORY_ALLOCATION allocate: hsa_amd_memory_pool_allocate 1 {size}"
        for size in (100, 200, 300)
    ],
}


@pytest.mark.parametrize("header", ["then", "now"])
@pytest.mark.parametrize(
    ("scenario", "choose"),
    [("copies", "all"), ("copies", "iterated"), *[(name, "names") for name in VERSION_1]],
)
def test_a_tool_for_version_1_chooses_and_reads_its_records_as_before(header, scenario, choose):
    program = BIN / "hsa_newest" if scenario == "allocations" else WORK
    tool = BIN / f"libversion_1_tool_{header}.so"
    env = {**TIMING, "CHOOSE": choose}
    printed = hetrace("record", "--tools", tool, "--", program, scenario, 1, env=env).stdout
    start = [
        "RUNTIME_INITIALIZATION hsa: libhsa-runtime64.so.1",
        "HSA_CORE_API hsa_init: hsa_init 0 0 0 0",
    ]
    assert Counter(printed.splitlines()) == Counter(start + VERSION_1[scenario])


def test_every_constant_member_and_function_of_version_1_is_as_it_was():
    old = (ROOT / "tests/frozen/buffer-1/hetrace/buffer.h").read_text()
    old = re.sub(r"/\*.*?\*/", "", old, flags=re.DOTALL)
    constants = re.findall(r"(HETRACE_\w+) = (\d+)", old)
    checks = [f'_Static_assert({name} == {value}, "");' for name, value in constants]
    structs = re.findall(r"typedef struct (\w+) \{(.*?)\}", old, re.DOTALL)
    for name, body in structs:
        checks.append(f"struct old_{name} {{{body}}};")
        for member in re.findall(r"(\w+)(?:\[3\]|\)\(void \*data\))?[,;]", body):
            now, then = (f"((struct {prefix}{name} *)0)->{member}" for prefix in ("", "old_"))
            checks.append(
                f"_Static_assert(offsetof(struct {name}, {member}) =="
                f" offsetof(struct old_{name}, {member}) &&"
                f' __builtin_types_compatible_p(__typeof__({now}), __typeof__({then})), "");'
            )
    functions = re.findall(r"^hetrace_status_t hetrace_[^;]*;", old, re.MULTILINE)
    assert (len(constants), len(structs), len(functions)) == (39, 8, 14)
    source = "\n".join(["#include <hetrace/buffer.h>", *checks, *functions])
    run("cc", "-fsyntax-only", "-Werror", f"-I{ROOT}/include", "-xc", "-", input=source)
