"""Level Zero as Intel's driver has it: counter-based events, graphs, printf, `zex` and tiles."""

import pytest

from harness import BIN, BUILD, record, record_unnoticed, run
from test_ze import COPY_NS, KERNEL_NS, causes, distinct_times, failing
from verdicts import verdict_on

WORK = BIN / "ze_intel"
COUNTER_MAKERS = ["counter pool", "zeEventCounterBasedCreate", "zexCounterBasedEventCreate2"]


@pytest.fixture(autouse=True)
def stand_in(monkeypatch):
    monkeypatch.setenv("ZE_ENABLE_ALT_DRIVERS", str(BIN / "libze_stand_in.so"))
    monkeypatch.setenv("LD_LIBRARY_PATH", str(BUILD / "deps/gpu-runtimes/lib"))


def record_with_loss(*command, lost, env=None):
    trace = record(WORK, *command, env=env)
    assert trace.stdout == run(WORK, *command).stdout
    assert trace.tally()["lost_events"] == lost
    assert "device operation" not in trace.stderr
    return trace


# The stand-in ends the process where Intel's driver would spin.
@pytest.mark.parametrize(
    ("kind", "maker"),
    [("plain", "none"), ("plain", "default")]
    + [(kind, maker) for kind in ("plain", "timestamps") for maker in ["pool", *COUNTER_MAKERS]],
)
def test_an_in_order_list_is_timed_with_no_question_that_would_block(kind, maker):
    trace = record_unnoticed(WORK, "held_up", kind, maker)
    assert trace.column("total_ns", "device") == {"add": 200 * KERNEL_NS}
    assert distinct_times(trace) == len(causes(trace)) == 200


@pytest.mark.parametrize("maker", ["counter pool", "zexCounterBasedEventCreate2"])
def test_a_counter_based_event_serves_again_with_no_reset(maker):
    assert record_unnoticed(WORK, "passed_on", "plain", maker).calls("device") == {"add": 210}


@pytest.mark.parametrize("maker", ["counter pool", "zexCounterBasedEventCreate2"])
def test_timestamps_that_are_passed_on_unread_are_lost_and_our_events_are_not(maker):
    trace = record_with_loss("passed_on", "timestamps", maker, lost=200)
    assert trace.stdout == "few\n210\n"
    assert trace.column("total_ns", "device") == {"add": 10 * KERNEL_NS}


@pytest.mark.parametrize("kind", ["plain", "timestamps"])
def test_each_run_of_a_regular_list_with_a_counter_based_event_is_timed(kind):
    trace = record_unnoticed(WORK, "batched", kind)
    assert trace.column("total_ns", "device") == {"add": 5 * KERNEL_NS}
    assert distinct_times(trace) == 5


def test_a_counter_based_event_that_was_once_shared_times_later_commands():
    trace = record_with_loss("shared_once", lost=2)
    assert trace.column("total_ns", "device") == {"add": 5 * KERNEL_NS}


@pytest.mark.parametrize("spelling", ["Ext", "Exp"])
@pytest.mark.parametrize("joins", [1, 0], ids=["valid", "invalid"])
def test_a_graph_takes_in_none_of_our_events_and_timing_goes_on_after_it(spelling, joins):
    trace = record_with_loss("captured", spelling, joins, lost=3 + 2 * joins)
    assert trace.stdout == f"{3 + joins} events\n{2 + 6 * joins}\n"
    assert trace.calls("device") == {"add": 2}
    assert trace.stderr.count("the replays of a graph are not timed") == joins
    assert trace.column("failed")["zeCommandListIsGraphCaptureEnabled" + spelling] == 0


def test_a_regular_list_in_a_graph_does_not_take_a_replays_times_for_its_own():
    trace = record_with_loss("list_captured", lost=2)
    assert trace.calls("device") == {}
    assert trace.stderr.count("during a graph capture") == 1


def test_a_kernels_printf_appears_at_the_wait_for_its_event():
    trace = record_unnoticed(WORK, "talking")
    assert trace.stdout == "before the wait\nthe kernel's output\nafter the wait\n4\n"
    assert trace.calls("device") == {"talks": 1, "add": 3}


def test_the_drivers_own_copy_and_fill_are_traced_and_timed():
    trace = record_unnoticed(WORK, "with_parameters")
    assert [(e["name"], d["name"], d["fields"]["bytes"]) for d, e in causes(trace)] == [
        ("zexCommandListAppendMemoryFillWithParameters", "fill", 300),
        ("zexCommandListAppendMemoryCopyWithParameters", "copy", 200),
    ]
    assert trace.column("total_ns", "device") == {"fill": COPY_NS, "copy": COPY_NS}


@pytest.mark.parametrize(
    "command", ["passed_on plain zexCounterBasedEventCreate2", "batched plain", "with_parameters"]
)
def test_validate_finds_nothing_wrong_with_the_extensions(command):
    assert not verdict_on(WORK, *command.split()).rules


def test_a_static_loaders_own_calls_draw_no_warning():
    assert record(WORK, "tables", env={"LD_LIBRARY_PATH": ""}).stderr == ""


def test_a_driver_that_blocks_costs_only_times_and_is_marked_in_the_trace():
    env = {"STAND_IN_BLOCK_MS": 450}
    trace = record_with_loss("held_up", "plain", "none", lost=200, env=env)
    assert [line for line in trace.stderr.splitlines() if "Level Zero" in line] == [
        line for line in trace.stderr.splitlines() if "the driver blocks" in line
    ]
    assert trace.stderr.count("the driver blocks") == 1
    (mark,) = trace.events("device_timing", options=["--all"])
    assert mark["fields"] == {"api": "ze", "source": "nothing", "reason": "the driver blocks"}


@pytest.mark.parametrize("function", ["append_barrier", "append_reset"])
def test_a_refusal_of_what_we_append_costs_only_times(function):
    command = ["held_up", "timestamps", "zexCounterBasedEventCreate2"]
    trace = record_with_loss(*command, lost=200, env=failing(function))
    assert trace.stderr.count("Level Zero:") == trace.stderr.count("error 0x70000003") == 1


FIRST, SECOND = ("0001:18:00.0", "", 0), ("0001:3a:00.0", "", 0)
TILES = [("0001:3a:00.0", "0", 1), ("0001:3a:00.0", "1", 2)]


@pytest.mark.parametrize(
    ("env", "devices"),
    [
        ({}, [FIRST, SECOND, *TILES]),
        ({"ZE_ENABLE_LOADER_INTERCEPT": 1, "LD_LIBRARY_PATH": ""}, [FIRST, SECOND, *TILES]),
        ({"ZE_FLAT_DEVICE_HIERARCHY": "FLAT"}, [FIRST, *TILES]),
        ({"ZE_AFFINITY_MASK": "1.1"}, TILES[1:]),
    ],
    ids=["composite", "wrapped handles", "flat", "masked"],
)
def test_a_tile_is_a_device_of_its_own_and_the_same_however_it_is_seen(env, devices):
    trace = record_unnoticed(WORK, "everywhere", env=env)
    described = [e["fields"] for e in trace.events("device", kind="instant", options=["--all"])]
    assert {d["device"]: (d["address"], d["part"], int(d["uuid"][-2:])) for d in described} == dict(
        enumerate(devices)
    )
    assert sorted(f["device"] for f in trace.fields("add", "device")) == list(range(len(devices)))
