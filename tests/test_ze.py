"""Level Zero on the real loader and a stand-in driver: counts, arguments and device times."""

from collections import Counter
from itertools import pairwise

import pytest

from correlation import check_correlation
from harness import BIN, BUILD, record, record_unnoticed, run

WORK = BIN / "ze_work"
KERNEL_NS, COPY_NS, SLOW_NS = 5000, 2500, 300_000_000
LAUNCH, EXECUTE = "zeCommandListAppendLaunchKernel", "zeCommandQueueExecuteCommandLists"
TRANSFERS = {
    "copy host to device": 4096,
    "copy device to host": 2048,
    "copy device to device": 1000,
    "copy": 24,
    "fill": 400,
}


@pytest.fixture(autouse=True)
def stand_in(monkeypatch):
    monkeypatch.setenv("ZE_ENABLE_ALT_DRIVERS", str(BIN / "libze_stand_in.so"))


def failing(function, spare=0):
    return {"STAND_IN_FAIL": function, "STAND_IN_SPARE": spare}


def causes(trace):
    """Each device event with the entry that caused it, having checked that the two make sense."""
    events = trace.events(options=["--all"])
    entries = {
        e["correlation_id"]: e for e in events if e["kind"] == "entry" and "correlation_id" in e
    }
    pairs = [(e, entries[e["correlation_id"]]) for e in events if e["kind"] == "device"]
    for done, entry in pairs:
        assert entry["time_ns"] <= done["fields"]["begin_ns"] <= done["fields"]["end_ns"]
    return pairs


def distinct_times(trace):
    return len({e["fields"]["begin_ns"] for e in trace.events(kind="device")})


def record_with_loss(*command, lost, warning, env=None):
    """The program's output must not change, and the loss must be counted and explained once."""
    trace = record(WORK, *command, env=env)
    assert trace.stdout == run(WORK, *command).stdout
    assert trace.tally()["lost_events"] == lost
    assert trace.stderr.count(warning) == 1
    assert "device operation" not in trace.stderr
    return trace


@pytest.mark.parametrize(
    "layers",
    [
        [],
        ["ZE_ENABLE_LOADER_INTERCEPT"],
        ["ZE_ENABLE_VALIDATION_LAYER", "ZE_ENABLE_PARAMETER_VALIDATION", "ZE_ENABLE_TRACING_LAYER"],
    ],
    ids=["direct", "wrapped handles", "layers"],
)
def test_counts_are_exact_and_hold_no_call_of_ours_or_of_the_loader(layers):
    trace = record_unnoticed(WORK, "immediate", 200, env=dict.fromkeys(layers, 1))
    once = ["zeInit", "zeDriverGet", "zeDeviceGet", "zeKernelSetArgumentValue"]
    once += ["zeMemAllocHost", "zeMemAllocDevice", "zeMemAllocShared", "zeEventHostReset"]
    once += ["zeCommandListCreateImmediate", "zeCommandListDestroy", "zeEventHostSynchronize"]
    once += [f"zeCommandListAppend{x}" for x in ("MemoryFill", "MemoryCopyRegion", "SignalEvent")]
    for kind in ("Context", "Module", "Kernel", "EventPool", "Event"):
        once += [f"ze{kind}Create", f"ze{kind}Destroy"]
    assert trace.calls() == {
        **dict.fromkeys(once, 1),
        "zeKernelSetGroupSize": 2,
        "zeMemFree": 3,
        "zeCommandListAppendMemoryCopy": 3,
        LAUNCH: 201,
    }
    failed = {name: count for name, count in trace.column("failed").items() if count}
    assert failed == {"zeKernelSetGroupSize": 1, LAUNCH: 1}
    rows = trace.rows("device")
    assert {name: (r["calls"], r["bytes"], r["total_ns"]) for name, r in rows.items()} == {
        "add": (200, 0, 200 * KERNEL_NS),
        **{name: (1, size, COPY_NS) for name, size in TRANSFERS.items()},
    }


def test_work_on_an_immediate_list_belongs_to_its_append():
    pairs = causes(record(WORK, "immediate", 100))
    assert len({done["correlation_id"] for done, _ in pairs}) == len(pairs) == 105
    assert all(done["fields"]["queue"] == e["fields"]["hCommandList"] for done, e in pairs)
    kernel = pairs[0][0]["fields"]
    assert (kernel["grid"], kernel["block"]) == ([4, 3, 2], [64, 2, 1])
    assert (kernel["shared_bytes"], kernel["device"]) == (2048, 0)


def test_each_run_of_a_regular_list_is_recorded_and_belongs_to_its_execute():
    trace = record_unnoticed(WORK, "regular", 50)
    pairs = causes(trace)
    assert trace.calls("device") == {"add": 100, "fill": 1}
    assert distinct_times(trace) == 101
    assert {entry["name"] for _, entry in pairs} == {EXECUTE}
    assert all(done["fields"]["queue"] == e["fields"]["hCommandQueue"] for done, e in pairs)
    assert list(Counter(done["correlation_id"] for done, _ in pairs).values()) == [2] * 50 + [1]
    assert [done["fields"]["block"] for done, _ in pairs[:100]] == [[64, 2, 1], [8, 1, 1]] * 50


def test_every_correlation_id_is_retired_once_after_its_work():
    events = record(WORK, "regular", 5).events(options=["--all"])
    succeeded = [
        entry["correlation_id"]
        for entry, after in pairwise(e for e in events if e["kind"] in ("entry", "exit"))
        if entry["kind"] == "entry" and "correlation_id" in entry
        if after["fields"]["result"] == "ZE_RESULT_SUCCESS"
    ]
    assert sorted(check_correlation(events)) == sorted(succeeded) and len(succeeded) == 3 + 6


def test_a_list_submitted_while_it_runs_keeps_every_run_and_nothing_waits():
    trace = record_unnoticed(WORK, "resubmitted", 0)
    assert trace.column("total_ns", "device") == {"add": 11 * KERNEL_NS, "fill": 11 * COPY_NS}
    assert distinct_times(trace) == 22
    assert list(Counter(d["correlation_id"] for d, _ in causes(trace)).values()) == [2] * 11


@pytest.mark.parametrize(
    ("command", "env", "lost"),
    [
        (["resubmitted", 1], None, 11),
        (["resubmitted", 0], failing("append_query"), 22),
        (["resubmitted", 0], failing("alloc_host", 1), 22),
        (["listed_twice"], None, 2),
    ],
)
def test_runs_that_cannot_be_told_apart_are_lost_not_guessed(command, env, lost):
    trace = record_with_loss(*command, env=env, lost=lost, warning="while still running")
    assert trace.calls("device") == {}


@pytest.mark.parametrize("kind", ["plain", "timestamps"])
def test_the_programs_event_is_signalled_and_may_be_reused_with_or_without_a_reset(kind):
    trace = record_unnoticed(WORK, "reuse", kind)
    assert trace.column("total_ns", "device") == {"add": 140 * KERNEL_NS}
    assert distinct_times(trace) == len(causes(trace)) == 140


def test_the_times_left_in_an_event_are_not_taken_for_the_next_commands():
    events = record_unnoticed(WORK, "old_times").events()
    story = [
        e["name"]
        for e in events
        if e["name"] in ("add", "zeEventHostSignal") and e["kind"] != "exit"
    ]
    assert story == ["zeEventHostSignal", "add", "add"] * 3


def test_commands_in_flight_may_share_a_plain_event():
    assert record_unnoticed(WORK, "shared_in_flight", "plain").calls("device") == {"add": 2201}


def test_commands_in_flight_that_share_a_timestamp_event_are_lost_until_it_is_reset():
    trace = record_with_loss("shared_in_flight", "timestamps", lost=200, warning="was reused")
    assert trace.calls("device") == {"add": 2001}


@pytest.mark.parametrize("kind", ["immediate", "regular"])
@pytest.mark.parametrize(("when", "lost"), [("before", 1), ("after", 1), ("earlier", 0)])
def test_a_barriers_times_are_not_taken_for_those_of_a_kernel_with_the_same_event(kind, when, lost):
    trace = record(WORK, "overwritten", kind, when)
    assert trace.column("total_ns", "device") == {"add": (2 - lost) * KERNEL_NS}
    assert (trace.tally()["lost_events"], "not timed" in trace.stderr) == (lost, lost)


def test_the_program_reads_its_own_timestamps_and_may_signal_device_only_events():
    trace = record_unnoticed(WORK, "own_timing", 0)
    assert trace.stdout == "96 ticks\n2\n"
    assert trace.column("total_ns", "device") == {"add": 2 * KERNEL_NS}


def test_a_timestamp_event_that_the_host_cannot_read_is_left_alone():
    trace = record_with_loss("own_timing", 1, lost=1, warning="cannot read or stand in")
    assert trace.calls("device") == {"add": 1}


@pytest.mark.parametrize("wrap_ms", [200, 550, 100000], ids=["before", "during", "never"])
def test_a_wrapping_clock_keeps_durations_and_distances(wrap_ms):
    trace = record_unnoticed(WORK, "long_kernel", env={"STAND_IN_WRAP_MS": wrap_ms})
    assert trace.column("total_ns", "device") == {"slow": SLOW_NS, "add": KERNEL_NS}
    (slow, launch), (add, _) = causes(trace)
    # The gate stays shut for 400 ms or more, so a kernel put at its launch would be far too early.
    assert slow["fields"]["begin_ns"] - launch["time_ns"] > 200_000_000
    assert add["fields"]["begin_ns"] > slow["fields"]["begin_ns"] + SLOW_NS // 2


@pytest.mark.parametrize("failure", [{}, failing("global_timestamps")], ids=["anchored", "not"])
def test_work_that_outlasts_a_turn_of_the_clock_is_lost_not_shortened(failure):
    env = {**failure, "STAND_IN_BITS": 22}  # a turn is 218 ms
    trace = record_with_loss("long_kernel", lost=2, warning="longer than the device's", env=env)
    assert not trace.calls("device")


def test_a_driver_that_will_not_tell_its_clock_still_gives_durations():
    env = {**failing("global_timestamps"), "STAND_IN_WRAP_MS": 150}
    trace = record_unnoticed(WORK, "long_kernel", env=env)
    assert trace.column("total_ns", "device") == {"slow": SLOW_NS, "add": KERNEL_NS}
    assert len(causes(trace)) == 2


def test_a_program_that_never_waits_or_tears_down_is_drained_with_few_events():
    trace = record(WORK, "never_waiting").assert_whole()
    assert trace.calls("device") == {"add": 5003}
    assert 0 < int(trace.stdout) <= 100 + 64


def test_a_kernel_that_never_ends_does_not_block_exit_and_is_mentioned():
    trace = record(WORK, "endless_kernel")
    assert "1 device operation" in trace.stderr
    assert trace.calls("device") == {}


def test_recycled_handles_take_their_new_meaning_and_a_tile_has_a_number_of_its_own():
    trace = record_unnoticed(WORK, "recycled")
    work = Counter((e["name"], e["fields"]["device"]) for e in trace.events(kind="device"))
    assert work == {("k0", 0): 1, ("k1", 1): 2, ("k2", 2): 3}
    names = [e["fields"] for e in trace.events("device_name", options=["--all"])]
    assert [(n["device"], n["name"][-1]) for n in names] == [(0, "0"), (1, "1"), (2, "2")]


def test_threads_share_our_events():
    trace = record_unnoticed(WORK, "threads")
    assert trace.column("total_ns", "device") == {"add": 2000 * KERNEL_NS}


def test_a_loader_that_a_private_library_brings_in_is_timed():
    trace = record_unnoticed(BIN / "ze_opener", "plugin", BIN / "libplugin_ze.so")
    assert (trace.calls()[LAUNCH], trace.calls("device")) == (3, {"add": 3})


def test_extension_functions_are_traced_and_timed_and_missing_ones_stay_missing():
    trace = record_unnoticed(WORK, "extensions")
    calls, pairs = trace.calls(), causes(trace)
    assert (calls["zeCommandListHostSynchronize"], calls[LAUNCH + "WithArguments"]) == (3, 1)
    assert [(e["name"], d["fields"]["grid"], d["fields"]["block"]) for d, e in pairs] == [
        ("zeCommandListImmediateAppendCommandListsExp", [1, 2, 3], [4, 5, 6])
    ] * 3


def test_other_launches_are_timed_but_editable_lists_are_left_alone():
    trace = record_with_loss("special", lost=2, warning="graphs, and mutable")
    assert [f["grid"] for f in trace.fields("add", "device")] == [[7, 1, 1], [0, 0, 0]]


def test_chained_structs_sysman_and_tools():
    trace = record_unnoticed(WORK, "structs")
    (limits,) = trace.fields("ze_relaxed_allocation_limits_exp_desc_t", "instant")
    assert limits["value"]["flags"] == "ZE_RELAXED_ALLOCATION_LIMITS_EXP_FLAG_MAX_SIZE"
    assert len(trace.fields("unknown_struct", "instant")) == 1
    assert trace.fields("ze_eu_count_ext_t", "instant")[-1]["value"]["numTotalEUs"] == 448
    (device,) = trace.fields("zeDeviceGetProperties", "exit")
    assert device["pDeviceProperties"]["name"] == "Stand-in 0"
    (state,) = trace.fields("zesDeviceGetState", "exit")
    assert state["pState"]["repaired"] == "ZES_REPAIR_STATUS_PERFORMED"
    assert trace.column("failed")["zetMetricGroupGet"] == 1


@pytest.mark.parametrize(
    ("command", "env", "lost", "warning"),
    [
        (["regular", 3], failing("pool_create"), 7, "cannot create an event"),
        (["regular", 3], failing("event_create"), 7, "cannot create an event"),
        (["regular", 3], failing("event_create", 1), 3, "cannot create an event"),
        (["regular", 3], failing("event_reset"), 1, "cannot reset an event"),
        (["regular", 3], failing("append_reset"), 7, "cannot append"),
        (["immediate", 3], failing("event_times"), 8, "cannot read a command's times"),
        (["immediate", 3], failing("device_properties"), 8, "does not describe its clock"),
        (["regular", 3], {"STAND_IN_NO_TIMES": 1}, 7, " lost"),
        (["immediate", 3], failing("event_status"), 8, "times (error 0x70000003)"),
        (["immediate", 3], {"STAND_IN_SWAPPED": 1}, 8, "impossible times"),
        (["immediate", 3], {"STAND_IN_REFUSE": 1}, 8, "events (error 0x7800000b)"),
        (["regular", 3], {"STAND_IN_REFUSE": 1}, 7, "refuses hetrace's events"),
    ],
)
def test_the_program_runs_on_when_something_of_ours_fails(command, env, lost, warning):
    trace = record_with_loss(*command, env=env, lost=lost, warning=warning)
    assert sum(trace.calls("device").values()) == {"regular": 7, "immediate": 8}[command[0]] - lost


def test_the_programs_event_is_signalled_even_if_our_barrier_is_refused():
    trace = record_unnoticed(WORK, "reuse", "plain", env=failing("append_barrier"))
    assert trace.calls("device") == {"add": 140}


def test_no_device_makes_no_events_and_leaves_the_calls():
    trace = record_unnoticed(WORK, "never_waiting", options=["--no-device"])
    assert (trace.stdout, trace.calls("device"), trace.calls()[LAUNCH]) == ("0\n", {}, 5003)


def test_minimal_mode_still_knows_names_and_group_sizes():
    trace = record_unnoticed(WORK, "immediate", 5, options=["--mode", "minimal"])
    assert not any(name.startswith("zeKernel") for name in trace.calls())
    assert [f["block"] for f in trace.fields("add", "device")] == [[64, 2, 1]] * 5
    assert all(e["bookkeeping"] for e in trace.events("zeKernelSetGroupSize", options=["--all"]))


@pytest.mark.parametrize(
    ("scenario", "options", "work"),
    [
        ("immediate", ["--skip", "*MemoryCopy*"], {"add": 5, "fill": 1}),
        ("regular", ["--only", EXECUTE], {"add": 10, "fill": 1}),
        ("regular", ["--skip", EXECUTE], {}),
    ],
)
def test_filters_choose_device_work_by_the_call_that_submits_it(scenario, options, work):
    assert record_unnoticed(WORK, scenario, 5, options=options).calls("device") == work


def test_image_copies_have_their_times_and_bytes():
    rows = record_unnoticed(WORK, "images").rows("device")
    assert {name: (row["calls"], row["bytes"], row["max_ns"]) for name, row in rows.items()} == {
        "copy host to device": (1, 320, COPY_NS),
        "copy device to device": (2, 320 + 96, COPY_NS),
        "copy device to host": (1, 96, COPY_NS),
    }


def test_runs_that_are_waited_for_by_fences():
    trace = record_unnoticed(WORK, "fences")
    assert trace.column("total_ns", "device") == {"add": 10 * KERNEL_NS}
    assert distinct_times(trace) == len(causes(trace)) == 10


def test_a_list_that_was_filled_before_the_start_is_timed_after_it():
    trace = record_unnoticed(WORK, "late_list", options=["--no-tracing-from-start"])
    assert trace.calls("device") == {"add": 2}


def test_a_loader_that_is_newer_than_the_model():
    libraries = BUILD / "deps/gpu-runtimes/lib"
    trace = record_unnoticed(WORK, "immediate", 20, env={"LD_LIBRARY_PATH": libraries})
    assert trace.fields("runtime", "instant")[0]["path"].startswith(str(libraries))
    assert trace.calls("device") == {"add": 20, **dict.fromkeys(TRANSFERS, 1)}
