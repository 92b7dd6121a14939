"""HSA: AMD's own libraries with no device, and the device side on a stand-in runtime."""

import mmap
from collections import Counter

import pytest

from correlation import check_correlation
from harness import BIN, LIBRARY, Trace, preloaded, record, record_unnoticed, run

REAL = {"ROCm 5.2": BIN / "hsa_real", "ROCm 6.3": BIN / "hsa_real_6"}
WORK = BIN / "hsa_work_6"
TIMING = {"HETRACE_HSA_TIMING": 1}
OTHER_TOOL = {"HSA_TOOLS_LIB": BIN / "libhsa_other_tool.so", "HSA_TOOLS_ROCPROFILER_V1_TOOLS": 1}
TICK_NS = 10


def timed(*arguments, **keywords):
    return record_unnoticed(WORK, *arguments, env=TIMING, **keywords)


def failing(what, *arguments):
    env = {**TIMING, "STANDIN_FAIL": what}
    trace = record(WORK, *arguments, env=env)
    assert trace.stdout == run(WORK, *arguments, env=env).stdout
    return trace


def device_work(trace):
    rows = trace.rows("device")
    return {name: (row["calls"], row["total_ns"], row["bytes"]) for name, row in rows.items()}


@pytest.mark.parametrize("rocm", REAL)
@pytest.mark.parametrize("env", [{}, TIMING])
def test_real_library_fails_to_start_and_says_why_by_name(rocm, env):
    trace = record_unnoticed(REAL[rocm], "hsa", env=env)
    assert trace.stdout.split()[0] == "0x1008"
    assert {e["name"]: e["fields"]["result"] for e in trace.events(kind="exit")} == {
        "hsa_init": "HSA_STATUS_ERROR_OUT_OF_RESOURCES",
        "hsa_signal_create": "HSA_STATUS_ERROR_NOT_INITIALIZED",
        "hsa_amd_memory_async_copy": "HSA_STATUS_ERROR_INVALID_ARGUMENT",
        "hsa_status_string": "HSA_STATUS_SUCCESS",
        "hsa_shut_down": "HSA_STATUS_ERROR_NOT_INITIALIZED",
    }
    assert trace.fields("hsa_status_string")[0]["status"] == "HSA_STATUS_ERROR_INVALID_AGENT"
    assert trace.column("failed")["hsa_init"] == 1


@pytest.mark.parametrize("rocm", REAL)
def test_real_hip_starts_hsa_inside_its_own_call(rocm):
    events = record_unnoticed(REAL[rocm], "hip").events()
    assert [(e["name"], e["kind"]) for e in events if e["kind"] in ("entry", "exit")][:4] == [
        ("hipGetDeviceCount", "entry"),
        ("hsa_init", "entry"),
        ("hsa_init", "exit"),
        ("hipGetDeviceCount", "exit"),
    ]


def test_counts_and_times_of_kernels_are_exact():
    trace = timed("kernels", 200)
    assert device_work(trace) == {"add": (200, 200 * 100 * TICK_NS, 0)}
    assert trace.calls() == {
        **dict.fromkeys(["hsa_init", "hsa_shut_down", "hsa_iterate_agents"], 1),
        **dict.fromkeys(["hsa_executable_freeze", "hsa_executable_symbol_get_info"], 1),
        **dict.fromkeys(["hsa_queue_create", "hsa_queue_destroy"], 1),
        **dict.fromkeys(["hsa_signal_create", "hsa_signal_destroy"], 1),
        "hsa_code_object_reader_create_from_memory": 1,
        "hsa_queue_add_write_index_relaxed": 200,
        "hsa_signal_store_screlease": 204,
        "hsa_signal_wait_scacquire": 4,
        "kernel_dispatch": 200,
    }
    devices = trace.fields("device_name", "instant")
    assert [(d["device"], d["name"]) for d in devices] == [(0, "gfx1"), (1, "gfx2")]


def test_each_kernel_lies_between_its_dispatch_and_its_report_on_a_drifting_clock():
    events = timed("kernels", 500).events()
    entries = (e for e in events if e["kind"] == "entry" and e["name"] == "kernel_dispatch")
    launches = {e["correlation_id"]: e for e in entries}
    work = [e for e in events if e["kind"] == "device"]
    assert sorted(e["correlation_id"] for e in work) == sorted(launches) and len(work) == 500
    for done in work:
        launch, fields = launches[done["correlation_id"]], done["fields"]
        # The device's clock is 1% fast, and its own distances are kept.
        latest = done["time_ns"] + 1000 + (done["time_ns"] - launch["time_ns"]) // 100
        assert launch["time_ns"] <= fields["begin_ns"] <= fields["end_ns"] <= latest
        assert fields["queue"] == launch["fields"]["queue"]
        assert (fields["grid"], fields["block"]) == ([16, 4, 3], [64, 2, 1])
        assert (fields["shared_bytes"], fields["device"]) == (512, 0)
    assert check_correlation(events) == set(launches)


def test_the_tables_of_rocm_5_serve_too():
    trace = record(BIN / "hsa_work_5", "kernels", 100, env=TIMING).assert_whole()
    assert trace.calls("device") == {"add": 100}
    assert "too old for page migration" in trace.stderr


def test_signals_are_reused_so_that_a_long_run_needs_few():
    env = {**TIMING, "STANDIN_SIGNALS": 60}
    trace = record_unnoticed(WORK, "kernels", 3000, env=env, options=["--mode", "minimal"])
    assert trace.calls("device") == {"add": 3000}


def test_threads_with_queues_that_come_and_go_on_two_devices():
    events = timed("threads").events()
    devices = Counter(e["fields"]["device"] for e in events if e["kind"] == "device")
    assert devices == {0: 400, 1: 1200}
    check_correlation(events)


def test_a_runtime_that_is_shut_down_and_started_again():
    assert timed("restart", 100).calls("device") == {"add": 200}


def test_a_kernel_keeps_its_name_when_its_address_is_reused():
    names = ["add", "void scale<float>(float*)", "k" * 3000, "unnamed kernel"]
    assert timed("names").calls("device") == dict.fromkeys(names, 1)


def test_copies_that_share_a_signal_each_have_their_direction_size_and_time():
    trace = timed("copies")
    assert device_work(trace) == {
        "copy host to device": (2, 1256 * TICK_NS, 1256),
        "copy device to host": (1, 200 * TICK_NS, 200),
        "copy device to device": (1, 30 * TICK_NS, 30),
        "copy host to host": (1, 4 * TICK_NS, 4),
    }
    events = trace.events()
    calls = {e.get("correlation_id"): e["name"] for e in events if e["kind"] == "entry"}
    work = {e["fields"]["bytes"]: e for e in events if e["kind"] == "device"}
    assert calls[work[1000]["correlation_id"]] == "hsa_amd_memory_async_copy"
    assert calls[work[256]["correlation_id"]] == "hsa_amd_memory_async_copy_rect"
    assert (work[1000]["fields"]["device"], work[200]["fields"]["device"]) == (0, 1)
    assert (work[30]["fields"]["peers"], work[200]["fields"]["peers"]) == ([1, 0], None)
    check_correlation(events)


def test_a_copy_on_a_chosen_engine():
    assert device_work(timed("one_copy")) == {"copy host to device": (1, 77 * TICK_NS, 77)}


def test_a_copy_that_fails_on_the_device_tells_the_program():
    trace = failing("copy", "one_copy").assert_whole()
    assert (trace.stdout, trace.calls("device"), trace.stderr) == ("-7\n", {}, "")


def test_refused_calls_keep_their_errors_and_fire_no_signal():
    trace = timed("refused")
    assert "0" not in trace.stdout.split()
    assert device_work(trace) == {"copy host to device": (1, 8 * TICK_NS, 8)}
    check_correlation(trace.events())


def test_the_program_still_reads_its_own_times_from_its_own_signals():
    trace = timed("own_timing")
    assert trace.stdout.split() == ["1234", "1", "0x1000", "0", "300", "0"]
    assert device_work(trace) == {
        "add": (101, (1234 + 100 * 100) * TICK_NS, 0),
        "copy host to device": (2, 600 * TICK_NS, 600),
    }


def test_work_is_reported_once_at_an_exit_with_no_teardown_after_a_fork():
    assert timed("polls").calls("device") == {"add": 1}


def test_work_that_was_waited_for_survives_a_kill():
    trace = record(WORK, "killed", env=TIMING, status=None)
    assert trace.calls("device") == {"add": 100}


def test_a_kernel_that_never_ends_holds_up_nothing_and_is_mentioned():
    trace = record(WORK, "stuck", 0, env=TIMING)
    assert trace.calls("device") == {"add": 50}
    assert "no times for 1 device operation" in trace.stderr


def test_a_kernel_in_a_destroyed_queue_is_counted_as_lost():
    trace = record(WORK, "stuck", 1, env=TIMING)
    assert (trace.calls("device"), trace.tally()["lost_events"]) == ({"add": 50}, 1)
    check_correlation(trace.events())


@pytest.mark.parametrize(
    ("env", "options"), [({}, []), ({"HETRACE_HSA_TIMING": 0}, []), (TIMING, ["--no-device"])]
)
def test_nothing_is_rewritten_unless_asked_for(env, options):
    # The program needs both signals, so any of ours would be counted as a loss.
    env = {**env, "STANDIN_SIGNALS": 2}
    trace = record_unnoticed(WORK, "kernels", 50, env=env, options=options)
    assert trace.calls("device") == {} and "kernel_dispatch" not in trace.calls()
    shown = record("env", env=env, options=options, output="second").stdout
    assert "HSA_TOOLS" not in shown


def test_work_has_the_range_that_launched_it_and_is_left_out_while_paused():
    work = [event["fields"] for event in timed("marked").events(kind="device")]
    seen = Counter((w["range"], (w["end_ns"] - w["begin_ns"]) // TICK_NS) for w in work)
    assert seen == {("step", 1): 2, (None, 3): 2}


def test_skipped_dispatches_are_not_timed():
    trace = timed("kernels", 50, options=["--skip", "kernel_dispatch"])
    assert trace.calls("device") == {}


def test_one_api_alone_and_no_launcher():
    assert timed("kernels", 50, options=["--api", "hsa"]).calls("device") == {"add": 50}
    run(WORK, "kernels", 50, env={**TIMING, **preloaded("second")})
    assert Trace("second").calls("device") == {"add": 50}


def test_the_tool_takes_no_name_from_the_program_and_is_inert_without_the_tracer():
    assert timed("idle").stdout == "no OnLoad\n"
    tool = LIBRARY.parent / "hetrace/libhetrace-hsa-tool.so"
    env = {**TIMING, "HSA_TOOLS_LIB": tool, "HSA_TOOLS_ROCPROFILER_V1_TOOLS": 1}
    assert tool.exists() and run(WORK, "kernels", 50, env=env).stderr == ""


@pytest.mark.parametrize(
    ("what", "warning"),
    [
        ("tools", "did not load libhetrace-hsa-tool.so"),
        ("table_version", "of a version that hetrace does not know"),
        ("table_size", "of a version that hetrace does not know"),
        ("profile_copies", "refused to profile copies (error 0x1000)"),
        ("intercept", "could not be intercepted (error 0x1008)"),
        ("register", "could not be intercepted (error 0x1007)"),
    ],
)
def test_a_runtime_that_cannot_be_timed_gives_one_warning(what, warning):
    trace = failing(what, "restart", 50).assert_whole()
    assert trace.stderr.count(warning) == 1 and len(trace.stderr.splitlines()) == 1
    assert trace.calls("device") == {}


def test_a_runtime_that_hides_its_agents_gives_a_warning():
    assert "did not describe its agents" in failing("agents", "idle").stderr


def test_a_cooperative_queue_is_left_alone():
    trace = record(WORK, "cooperative", env=TIMING)
    assert "cooperative" in trace.stderr and trace.calls("device") == {}


@pytest.mark.parametrize(
    ("what", "scenario", "kept", "lost"),
    [
        ("times", ["kernels", 50], 0, 50),
        ("later_stamps", ["kernels", 100], 1, 99),
        ("times", ["copies"], 0, 5),
        ("handler", ["copies"], 0, 5),
    ],
)
def test_work_without_times_is_counted_as_lost(what, scenario, kept, lost):
    trace = failing(what, *scenario)
    assert (sum(trace.calls("device").values()), trace.tally()["lost_events"]) == (kept, lost)
    assert trace.stderr.count("the HSA runtime refused") == (what != "later_stamps")


def test_kernels_run_untimed_when_signals_run_out():
    trace = record(WORK, "kernels", 50, env={**TIMING, "STANDIN_SIGNALS": 2})
    assert (trace.calls("device"), trace.tally()["lost_events"]) == ({}, 50)
    assert trace.stderr.count("refused to make a signal (error 0x1008)") == 1


def test_scratch_memory_reaches_the_trace_and_the_users_own_tool():
    trace = record_unnoticed(WORK, "scratch", env={**TIMING, **OTHER_TOOL})
    assert trace.stdout == "other tool: loaded\nother tool: 6400 bytes of scratch\n"
    event = {"queue": trace.fields("kernel_dispatch")[0]["queue"], "flags": 1, "device": 1}
    allocation = {**event, "packet_id": 1, "size": 6400, "slots": 32}
    (alloc,), (free,), (reclaim,) = (
        trace.fields(f"scratch_{name}", "instant") for name in ("alloc", "free", "reclaim")
    )
    # The stand-in sleeps for a millisecond after each event, and frees within the reclaim.
    durations = [fields.pop("duration_ns") for fields in (alloc, free, reclaim)]
    assert min(durations) > 900_000 and durations[2] > durations[1] + 1_800_000
    assert (alloc, free, reclaim) == (allocation, event, event)


@pytest.mark.parametrize(("kind", "kernels"), [("intercepting", {"add": 50}), ("plain", {})])
def test_a_tool_that_makes_the_queues_keeps_them(kind, kernels):
    trace = record(WORK, "kernels", 50, env={**TIMING, **OTHER_TOOL, "OTHER_TOOL_QUEUES": kind})
    assert trace.stdout == "other tool: loaded\nother tool: a queue\n"
    assert trace.calls("device") == kernels
    assert ("could not be intercepted" in trace.stderr) == (not kernels)


def test_page_migration_has_its_direction_size_and_time():
    trace = timed("migration", 2)
    assert device_work(trace) == {
        "migrate host to device": (2, 320, 32 * mmap.PAGESIZE),
        "migrate device to device": (2, 40, 4 * mmap.PAGESIZE),
        "migrate device to host": (2, 20, 2 * mmap.PAGESIZE),
    }
    begun = trace.events("hsa_init", "entry")[0]["time_ns"]
    for event in trace.events(kind="device"):
        assert begun < event["fields"]["begin_ns"] < event["time_ns"]
        assert event["fields"]["device"] == (event["name"] != "migrate host to device")


def test_a_migration_that_failed_is_left_out():
    assert failing("migration", "migration", 1).assert_whole().calls("device") == {}


@pytest.mark.parametrize(
    ("what", "warning"), [("kfd", "/dev/kfd: Permission denied"), ("lines", "does not know")]
)
def test_a_driver_that_cannot_be_followed_gives_a_warning(what, warning):
    trace = failing(what, "migration", 1)
    assert trace.stderr.count(warning) == 1 and trace.calls("device") == {}


@pytest.mark.parametrize("what", ["flood", "old_flood"])
def test_a_full_buffer_of_migrations_gives_a_warning(what):
    assert "some may be missing" in failing(what, "migration", 1).stderr


def test_a_file_that_takes_the_number_of_our_descriptor_is_not_read():
    trace = record(WORK, "descriptors", env=TIMING)
    assert trace.stdout == "0\n" and "later page migration is not traced" in trace.stderr
