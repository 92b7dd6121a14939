"""A device is known by its UUID or PCI address, whatever number each process has for it."""

import json
import random
import re
import sqlite3
from pathlib import Path
from uuid import UUID

import pytest

from harness import BIN, hetrace, record
from logs import add_logs, device_entry
from made import make_trace

ADDRESSES = ["0000:ca:00.0", "0000:17:00.0", "0001:3b:00.0", "0000:65:00.0"]


def trace_with(devices, work):
    """`work` has each process's API and device. The Nth process runs N kernels at the same time."""
    text = ""
    for index, (api, device) in enumerate(work):
        text += f"process {100 + index} {index}\n"
        text += f"{api}:kernel name=k begin_ns=1000 end_ns=2000 device={device}\n" * (index + 1)
    return add_logs(make_trace(text), devices=devices)


def kernels_by_device(trace, *keys):
    rows = [row for row in trace.tally("--by", "device")["rows"] if row["section"] == "device"]
    return sorted((row["device"], *(row[key] for key in keys), row["calls"]) for row in rows)


def ranks_on_their_own_gpus(unmasked):
    devices = [
        device_entry(index + 1, "cuda", 0, unmasked[index], f"uuid-{index}", address)
        for index, address in enumerate(ADDRESSES)
    ]
    random.Random(1).shuffle(devices)
    return trace_with(devices, [("cuda", 0)] * 4)


def test_ranks_that_each_see_one_gpu_have_the_numbers_of_their_masks():
    trace = ranks_on_their_own_gpus([3, 2, 5, 0])
    assert kernels_by_device(trace, "uuid") == [
        (0, "uuid-3", 4),
        (2, "uuid-1", 2),
        (3, "uuid-0", 1),
        (5, "uuid-2", 3),
    ]
    assert (
        "== device 5 (GPU, 0001:3b:00.0) on " in hetrace("tally", "trace", "--by", "device").stdout
    )


@pytest.mark.parametrize("cupti", [BIN / "stand-ins/libcupti.so.13", "off"])
@pytest.mark.parametrize("masks", ["2 0 3,9,1 1", "GPU-a2a2 GPU-a0a0 GPU-a3a3 GPU-a1a1"])
def test_four_processes_with_a_mask_each_are_on_four_gpus(masks, cupti):
    job = 'for m in $1; do n=$((n + 1)); CUDA_VISIBLE_DEVICES=$m "$0" only_device $n & done; wait'
    trace = record("sh", "-c", job, BIN / "cuda_program", masks, env={"HETRACE_CUPTI": cupti})
    expected = [
        (gpu, str(UUID(bytes=bytes([0xA0 + gpu] * 16))), kernels)
        for gpu, kernels in enumerate([2, 4, 1, 3])
    ]
    assert kernels_by_device(trace.assert_whole(), "uuid") == expected
    hetrace("export", "trace", "-o", "out.rpd")
    query = """SELECT gpuId, value, count(*) FROM rocpd_op
        JOIN rocpd_metadata ON tag = 'hetrace_gpu_uuid_' || gpuId GROUP BY gpuId ORDER BY gpuId"""
    assert sqlite3.connect("out.rpd").execute(query).fetchall() == expected


def test_where_no_mask_tells_them_apart_they_are_numbered_in_the_order_of_the_bus():
    numbered = kernels_by_device(ranks_on_their_own_gpus([0] * 4), "pci_address")
    assert [row[:2] for row in numbered] == list(enumerate(sorted(ADDRESSES)))


def test_every_reader_and_a_copy_of_the_trace_agree():
    ranks_on_their_own_gpus([3, 2, 5, 0])
    hetrace("export", "trace", "-o", "copy.ctf")
    hetrace("export", "copy.ctf", "-o", "out.rpd")
    query = "SELECT gpuId, count(*) FROM rocpd_op GROUP BY gpuId"
    assert dict(sqlite3.connect("out.rpd").execute(query)) == {3: 1, 2: 2, 5: 3, 0: 4}
    hetrace("timeline", "trace", "-o", "out.json")
    assert "cuda device 5 (GPU, 0001:3b:00.0), queue 1" in Path("out.json").read_text()


def test_one_gpu_is_one_row_of_the_report_under_any_number():
    devices = [
        device_entry(1, "cuda", 0, uuid="same", address=ADDRESSES[0]),
        device_entry(2, "cuda", 1, uuid="same", address=ADDRESSES[0]),
    ]
    trace = trace_with(devices, [("cuda", 0), ("cuda", 1)])
    assert kernels_by_device(trace) == [(0, 3)]
    hetrace("report", "trace", "-o", "report.html")
    text = Path("report.html").read_text()
    (row,), _ = json.JSONDecoder().raw_decode(text, re.search(r'"devices": ?(?=\[)', text).end())
    assert (row["operations"], row["first"]["shared"]) == (3, 1)


@pytest.mark.parametrize(
    ("second", "devices"),
    [
        ({"api": "hsa", "uuid": "another API's"}, 1),
        ({"api": "hip", "uuid": "a partition's"}, 2),
        ({"api": "hip", "uuid": "first", "part": "1"}, 2),
        ({"api": "hip", "uuid": "first", "address": ADDRESSES[1]}, 2),
        ({"api": "opencl", "uuid": "first", "address": ""}, 1),
        ({"api": "opencl", "address": ""}, 2),
    ],
)
def test_which_devices_are_the_same(second, devices):
    first = device_entry(1, "hip", 0, uuid="first", address=ADDRESSES[0])
    second = {"number": 0, "address": ADDRESSES[0], **second}
    trace = trace_with([first, device_entry(2, **second)], [("hip", 0), (second["api"], 0)])
    assert {row[0] for row in kernels_by_device(trace)} == set(range(devices))


def test_counters_are_put_on_the_device_with_their_address():
    text = "process 100\ncuda:kernel name=k begin_ns=1 end_ns=9 device=0\nsampler 101\n"
    for index in range(2):
        text += f'hetrace:counter source="nvml:{index}" name=busy_percent value={40 + index}\n'
    devices = [
        device_entry(0, f"nvml:{index}", index, address=ADDRESSES[index]) for index in (0, 1)
    ]
    add_logs(make_trace(text), devices=[*devices, device_entry(1, "cuda", 0, address=ADDRESSES[1])])
    hetrace("export", "trace", "-o", "out.rpd")
    query = "SELECT deviceId, value FROM rocpd_monitor"
    assert dict(sqlite3.connect("out.rpd").execute(query)) == {0: "41", 1: "40"}


def test_a_devices_name_stays_text():
    trace_with([device_entry(1, "cuda", 0, name='=\x1b[2J"')], [("cuda", 0)])
    for form in ("text", "csv"):
        options = () if form == "text" else ("--format", form)
        shown = hetrace("tally", "trace", "--by", "device", *options).stdout
        assert "\x1b" not in shown and "[2J" in shown
