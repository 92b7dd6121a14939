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
    assert parts == dict(enumerate(["", "", "0", "1", "2", "3"]))
    rows = trace.tally("--by", "device")["rows"]
    assert sorted(r["calls"] for r in rows if r["section"] == "device") == [1, 2, 3, 4, 5, 6]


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
