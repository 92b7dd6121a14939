"""Which device OpenCL work ran on, and what a runtime that misbehaves costs. All on PoCL."""

from collections import Counter

import pytest

from harness import BIN, record, record_unnoticed

WORK = BIN / "opencl_devices"


def disguised(words):
    return {"OPENCL_LAYERS": BIN / "libcl_disguise.so", "DISGUISE": words}


def described(trace):
    found = trace.events("device", kind="instant", options=["--all"])
    return {e["fields"]["device"]: e["fields"] for e in found}


def test_each_sub_device_is_its_own_and_whole_devices_keep_their_numbers():
    env = {"POCL_DEVICES": "pthread pthread", "POCL_MAX_PTHREAD_COUNT": 2}
    trace = record_unnoticed(WORK, "divided", env=env)
    assert Counter(f["device"] for f in trace.fields("fill", "device")) == {
        number: number + 1 for number in range(6)
    }
    parts = {number: device["part"] for number, device in described(trace).items()}
    assert parts == dict(enumerate(["", "", "0:cu0", "0:cu1", "0:cu0", "0:cu1"]))
    rows = trace.tally("--by", "device")["rows"]
    assert sorted(r["calls"] for r in rows if r["section"] == "device") == [1, 2, 3 + 5, 4 + 6]


EQUALLY, COUNTS, NUMA, NAMES = "0x1086", "0x1087", "0x1088 1", "0x4052"


def devices_of(*processes):
    """Runs `one_part` under each list of variables. Gives each device's number, part and fills."""
    script = " && ".join(f"{variables} {WORK} one_part" for variables in processes)
    env = {"POCL_DEVICES": "pthread pthread", "POCL_MAX_PTHREAD_COUNT": 4, **disguised("none")}
    rows = record("sh", "-c", script, env=env).tally("--by", "device")["rows"]
    return [(r["device"], r["sub_device"], r["calls"]) for r in rows if r["section"] == "device"]


def test_equal_sub_devices_of_several_processes_join_and_different_ones_do_not():
    made = [
        (f"0 {EQUALLY} 1=0", "0:cu0"),
        (f"1 {EQUALLY} 1=0", "1:cu0"),
        (f"0 {EQUALLY} 2=0", "0:cu0-1"),
        (f"0 {EQUALLY} 1=3", "0:cu3"),
        (f"0 {EQUALLY} 2=1 {EQUALLY} 1=1", "0:cu3"),
        (f"0 {COUNTS} 1 2 1=2", "0:cu3"),
        (f"0 {NAMES} 1 0 -1=0", "0:cu0-1"),
        (f"0 {NUMA}=0", "0:numa0"),
        (f"0 {NUMA}=1 {EQUALLY} 1=1", "0:numa1.cu1"),
    ]
    found = devices_of(*(f"PARTS='{how}'" for how, _ in made))
    assert sorted(row[1:] for row in found) == sorted(Counter(part for _, part in made).items())

    # The whole devices did no work, and their numbers still go to no sub-device.
    assert sorted(row[0] for row in found) == list(range(2, 8))


def test_scattered_compute_units_are_one_sub_device_in_any_order():
    found = devices_of(*(f"PARTS='0 {NAMES} {units} -1=0'" for units in ("0 5", "5 0", "1 4")))
    assert sorted(calls for _, _, calls in found) == [1, 2]


def test_whole_devices_choose_their_numbers_before_sub_devices():
    found = devices_of(
        f"POCL_DEVICES=pthread DISGUISE=cl_khr_pci_bus_info PARTS='0 {EQUALLY} 1=0'", "PARTS=1"
    )

    # The sub-device wants 1. Each process also has a queue on its own device 0: those take 0 and 2.
    assert set(found) == {(1, None, 1), (3, "cu0", 1)}


@pytest.mark.parametrize("fault", ["", "no_types"])
def test_a_usm_copy_has_the_direction_of_its_pointers_and_plain_memory_is_the_hosts(fault):
    env = disguised(f"cl_intel_unified_shared_memory {fault}")
    trace = record_unnoticed(WORK, "usm_copies", env=env)
    directed = {
        "copy host to device": 1,
        "copy device to host": 2 + 3,
        "copy device to device": 4,
        "copy host to host": 5,
        "copy": 6,
    }
    assert trace.column("bytes", "device") == ({"copy": 21} if fault else directed)


@pytest.mark.parametrize(
    ("extensions", "address", "uuid", "part"),
    [
        ("cl_khr_device_uuid cl_khr_pci_bus_info", "0002:e3:1d.5", "ab02", ""),
        ("cl_khr_device_uuid intel_tile", "", "ab02", "1"),
        ("cl_nv_device_attribute_query", "0002:e3:1d.5", "", ""),
        ("cl_amd_device_attribute_query", "0000:e3:1d.5", "", ""),
        ("none", "", "", ""),
    ],
)
def test_a_device_is_known_by_whichever_extension_its_runtime_has(extensions, address, uuid, part):
    (device,) = described(record_unnoticed(WORK, "whole", env=disguised(extensions))).values()
    ends = device["uuid"][:2] + device["uuid"][-2:]
    assert (device["api"], device["address"], ends, device["part"]) == (
        "opencl",
        address,
        uuid,
        part,
    )


@pytest.mark.parametrize(
    ("fault", "warning"),
    [
        ("no_profiling", "cannot be profiled (error -35)"),
        ("no_status", "has finished (result -5)"),
        ("no_times", "times (result -7)"),
        ("no_retain", "event (result -6)"),
        ("endless", "impossible times"),
        ("backwards", "impossible times"),
    ],
)
def test_a_runtime_that_refuses_or_talks_nonsense_costs_only_times_and_one_line(fault, warning):
    trace = record(WORK, "whole", env=disguised(fault))
    assert (trace.calls("device"), trace.tally()["lost_events"]) == ({}, 4)
    assert trace.stderr.count("OpenCL:") == trace.stderr.count(warning) == 1
    assert not any(trace.column("failed").values())
