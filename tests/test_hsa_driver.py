"""HSA on the newest runtime's stand-in, and what the kernel's driver says of pages."""

import mmap

import pytest

from correlation import check_correlation
from harness import BIN, record, record_unnoticed, run

NEWEST = BIN / "hsa_newest"
WORK = BIN / "hsa_work_6"
TIMING = {"HETRACE_HSA_TIMING": 1}
BASE, PAGE = 0x7F0000000000, mmap.PAGESIZE


def failing(what, *command):
    env = {**TIMING, "STANDIN_FAIL": what}
    trace = record(*command, env=env)
    assert trace.stdout == run(*command, env=env).stdout
    return trace


def test_described_queues_are_timed_and_keep_their_priority_and_compute_units():
    trace = record_unnoticed(NEWEST, "described", env=TIMING)
    assert trace.stdout.split() == ["0x1001", "0x1001", "1:ffffffff", "2:f0"]
    assert [e["fields"]["device"] for e in trace.events(kind="device")] == [1, 1]


@pytest.mark.parametrize(
    ("what", "kernels", "error"),
    [("priority", 1, "0x1000"), ("intercept", 0, "0x1008"), ("register", 0, "0x1007")],
)
def test_a_described_queue_that_cannot_be_replaced_stays_as_it_is(what, kernels, error):
    trace = failing(what, NEWEST, "described")
    assert len(trace.events(kind="device")) == kernels
    (line,) = trace.stderr.splitlines()
    assert f"could not be intercepted (error {error})" in line


def test_a_counted_queue_is_not_passed_over_in_silence():
    assert "counted queues are not timed" in record(NEWEST, "counted", env=TIMING).stderr
    assert record(NEWEST, "counted", output="untimed").stderr == ""


def test_a_batch_of_packets_keeps_its_order_when_the_devices_ring_is_nearly_full():
    trace = failing("one_free_slot", NEWEST, "batch").assert_whole()
    assert trace.calls("device") == {"add": 60}
    assert [f["packet_id"] for f in trace.fields("kernel_dispatch")] == list(range(60))
    check_correlation(trace.events())


def test_a_kernel_in_amds_extended_packet_has_its_grid_and_cluster():
    (kernel,) = record_unnoticed(NEWEST, "clustered", env=TIMING).events("add", "device")
    sizes = [kernel["fields"][name] for name in ("grid", "block", "cluster")]
    assert sizes == [[20, 12, 7], [64, 2, 1], [4, 2, 1]]
    assert (kernel["fields"]["shared_bytes"], kernel["fields"]["private_bytes"]) == (512, 48)


def test_each_gpu_is_described_once_by_its_number_among_gpus():
    trace = record_unnoticed(WORK, "restart", 50, env=TIMING)
    devices = [e["fields"] for e in trace.events("device", "instant", options=["--all"])]
    assert [(d["api"], d["device"], d["name"], d["address"]) for d in devices] == [
        ("hsa", 0, "Instinct", "0000:c1:00.0"),
        ("hsa", 1, "gfx2", "0001:26:03.1"),
    ]


def lasting(fields):
    return fields["end_ns"] - fields["begin_ns"]


def test_faults_evictions_and_unmaps_have_their_times_addresses_and_causes():
    trace = record_unnoticed(WORK, "migration", 1, env=TIMING)
    faults = trace.fields("page_fault", "instant")
    assert [(f["device"], f["address"], lasting(f), f["write"], f["migrated"]) for f in faults] == [
        (1, hex(BASE + PAGE), 300, 1, 1),
        (1, hex(BASE + 2 * PAGE), 50, 0, 0),
    ]
    evictions = [(lasting(f), f["trigger"]) for f in trace.fields("queue_eviction", "instant")]
    assert evictions == [(100, "migration"), (20, "host memory"), (30, "buffer move")]
    (unmap,) = trace.fields("page_unmap", "instant")
    assert (unmap["address"], unmap["size"], unmap["trigger"]) == (
        hex(BASE),
        16 * PAGE,
        "migration",
    )

    moves = {e["name"]: e["fields"] for e in trace.events(kind="device")}
    assert {name: (f["address"], f["peers"], f["trigger"]) for name, f in moves.items()} == {
        "migrate host to device": (hex(BASE), None, "prefetch"),
        "migrate device to device": (hex(BASE), [0, 1], "prefetch"),
        "migrate device to host": (hex(BASE), None, "host fault"),
    }


def test_a_superuser_gets_its_own_migrations_alone_and_keeps_its_capabilities():
    trace = record_unnoticed(WORK, "capabilities", 1, env=TIMING)
    cap_sys_admin = 1 << 21
    assert int(trace.stdout.split()[1], 16) & cap_sys_admin
    assert len(trace.events(kind="device")) == 3


def test_lines_that_the_driver_says_it_dropped_are_counted_as_lost():
    assert failing("dropped", WORK, "migration", 1).tally()["lost_events"] == 3 * 3
