"""HIP: device times on a stand-in that follows ROCm's clr, and real libraries with no device."""

import re
from pathlib import Path

import pytest

from correlation import check_correlation
from harness import (
    BIN,
    BUILD,
    HETRACE,
    LIBRARY,
    ROOT,
    Trace,
    record,
    record_unnoticed,
    run,
    start,
    wait_until,
)

HIP = BIN / "hip_program"
ADD = "add(int*)"
RECORDS, PAIRS = "activity records", "event pairs"
SOURCES = {RECORDS: {}, PAIRS: {"HETRACE_HIP_ACTIVITY": "off"}}

each_source = pytest.mark.parametrize("source", SOURCES)


def env(source=RECORDS, version="7.2", fault=""):
    return {**SOURCES[source], "STAND_IN_HIP": version, "STAND_IN_HIP_FAULT": fault}


def device_work(trace):
    return {name: (row["calls"], row["bytes"]) for name, row in trace.rows("device").items()}


def described(trace, name):
    return [e["fields"] for e in trace.events(options=["--all"]) if e["name"] == name]


def timing_marks(trace):
    return [(mark["source"], mark["reason"]) for mark in described(trace, "device_timing")]


def warnings(trace):
    return [line for line in trace.stderr.splitlines() if "HIP" in line]


@each_source
@pytest.mark.parametrize("version", ["5.7", "6.3", "7.2"])
def test_kernels_copies_and_fills_leave_the_last_error_as_it_was(source, version):
    trace = record_unnoticed(HIP, "work", env=env(source, version))
    assert device_work(trace) == {
        ADD: (200, 0),
        "loaded": (101, 0),
        "copy host to device": (1, 5000),
        "copy device to host": (1, 3000),
        "fill": (1, 800),
    }
    kernel = trace.fields(ADD, "device")[0]
    assert (kernel["grid"], kernel["block"], kernel["shared_bytes"]) == ([2, 2, 3], [64, 4, 1], 512)
    assert [mark for mark, _ in timing_marks(trace)] == [source]
    assert not any(name.startswith("hipEvent") for name in trace.calls())
    assert len(check_correlation(trace.events())) == 304
    if source == RECORDS:
        assert {trace.rows("device")[ADD][key] for key in ("min_ns", "max_ns")} == {200000}


@pytest.mark.parametrize("version", ["5.7", "6.3", "7.2"])
def test_a_graph_shows_its_kernels_by_name(version):
    trace = record_unnoticed(HIP, "graph", env=env(version=version))
    assert device_work(trace) == {ADD: (5, 0), "loaded": (5, 0), "copy": (5, 2000)}
    assert trace.rows("device")[ADD]["total_ns"] == 5 * 700000
    events = trace.events()
    assert (
        sorted(e["fields"]["graph"] for e in events if e["kind"] == "device") == [1] * 9 + [2] * 6
    )
    launches = {e["correlation_id"] for e in events if e["name"] == "hipGraphLaunch"}
    assert check_correlation(events) == launches
    assert {e["correlation_id"] for e in events if e["kind"] == "device"} == launches


def test_with_event_pairs_a_graph_is_one_row():
    assert device_work(record_unnoticed(HIP, "graph", env=env(PAIRS))) == {"graph": (5, 0)}


def test_a_graph_retires_while_the_program_runs():
    command = (HETRACE, "record", "-o", "trace", "--", HIP, "graph_then_work")
    process = start(*command, env=env())

    def has_retired():
        process.stdin.write("\n")
        process.stdin.flush()
        events = Trace().events() if any(Path().glob("trace/[!.]*")) else []
        graphs = {e["correlation_id"] for e in events if e["name"] == "hipGraphLaunch"}
        return any(
            e["name"] == "retire" and e["fields"]["correlation_id"] in graphs for e in events
        )

    wait_until(has_retired)
    process.communicate()
    check_correlation(Trace().assert_whole().events())


@each_source
def test_an_error_that_is_never_fetched_does_not_stop_the_timing(source):
    trace = record_unnoticed(HIP, "unfetched_error", env=env(source))
    assert (trace.stdout, device_work(trace)) == ("0 9\n", {"loaded": (600, 0)})


@each_source
@pytest.mark.parametrize("version", ["6.3", "7.2"])
def test_streams_may_capture_be_destroyed_or_be_no_streams(source, version):
    assert device_work(record_unnoticed(HIP, "streams", env=env(source, version))) == {ADD: (3, 0)}


@each_source
def test_the_legacy_handle_is_the_default_stream(source):
    trace = record_unnoticed(HIP, "legacy", env=env(source, "6.3"))
    assert [kernel["queue"] for kernel in trace.fields(ADD, "device")] == ["0x0", "0x0"]


@each_source
def test_per_thread_streams_end_with_their_threads_and_keep_their_times(source):
    trace = record_unnoticed(HIP, "threads", env=env(source))
    assert device_work(trace) == {ADD: (200, 0)}
    assert len(check_correlation(trace.events())) == 200


@each_source
def test_work_is_on_the_device_of_its_stream_and_each_device_is_described(source):
    trace = record_unnoticed(HIP, "other_device", env=env(source))
    assert [trace.fields(name, "device")[0]["device"] for name in ("loaded", ADD)] == [0, 1]
    devices = sorted(described(trace, "device"), key=lambda device: device["device"])
    assert [(d["api"], d["name"], d["address"]) for d in devices] == [
        ("hip", "Stand-in MI 0", "0001:c1:00.0"),
        ("hip", "Stand-in MI 1", "0001:c2:00.0"),
    ]
    assert [d["uuid"].replace("-", "") for d in devices] == [b"0123456789abcdef".hex(), ""]


@pytest.mark.parametrize(
    ("masks", "number"),
    [
        ({"HIP_VISIBLE_DEVICES": "2,0", "CUDA_VISIBLE_DEVICES": "1,0"}, 2),
        ({"HIP_VISIBLE_DEVICES": "", "CUDA_VISIBLE_DEVICES": "1,0"}, 1),
        ({"HIP_VISIBLE_DEVICES": "1,0", "ROCR_VISIBLE_DEVICES": "4,6"}, 6),
    ],
)
def test_a_device_has_the_number_that_its_masks_give_it(masks, number):
    rows = record(HIP, "legacy", env={**env(), **masks}).tally("--by", "device")["rows"]
    assert [row["device"] for row in rows if row["section"] == "device"] == [number]


def test_a_record_names_the_gpu_that_did_the_work():
    for node, bus in ((3, 0xC1), (2, 0xC2)):
        folder = Path(f"class/kfd/kfd/topology/nodes/{node}")
        folder.mkdir(parents=True)
        (folder / "properties").write_text(f"simd_count 8\nlocation_id {bus << 8}\ndomain 1\n")
    script = 'mount --bind class /sys/class && exec "$@"'
    launcher = [HETRACE, "record", "-o", "trace", "--", HIP, "peer"]
    run("unshare", "--mount", "sh", "-c", script, "sh", *launcher, env=env())
    (copy,) = Trace().fields("copy device to device", "device")
    assert (copy["device"], copy["peers"], copy["bytes"]) == (1, [1, 0], 64)


@each_source
@pytest.mark.parametrize("ending", [[], ["_exit"]])
def test_work_that_was_waited_for_by_an_event_alone_keeps_its_times(source, ending):
    trace = record_unnoticed(HIP, "waits_on_event", *ending, env=env(source))
    assert device_work(trace) == {ADD: (10, 0)}


def test_closing_a_batch_breaks_no_capture():
    assert device_work(record_unnoticed(HIP, "leaves_while_capturing", env=env())) == {ADD: (1, 0)}


@each_source
def test_a_kernel_that_never_ends_does_not_block_exit(source):
    trace = record(HIP, "endless", env=env(source))
    assert "1 device operation" in trace.stderr and device_work(trace) == {}


@each_source
def test_the_launches_copies_and_fills_of_hip_7(source):
    trace = record_unnoticed(HIP, "newer_calls", env=env(source))
    assert device_work(trace) == {
        ADD: (1, 0),
        "from_library": (1, 0),
        "copy": (4 if source == RECORDS else 2, 334),
        "fill": (1, 120),
    }
    kernels = [trace.fields(name, "device")[0] for name in (ADD, "from_library")]
    assert [(k["grid"], k["block"], k["shared_bytes"]) for k in kernels] == [
        ([5, 1, 1], [32, 2, 1], 64),
        ([6, 1, 1], [16, 1, 2], 128),
    ]
    assert len({e["fields"]["queue"] for e in trace.events(kind="device")} - {"0x0"}) == 1
    assert {name: size for name, size in trace.column("bytes").items() if size} == {
        "hipMemcpyBatchAsync": 300,
        "hipMemcpy3DBatchAsync": 34,
        "hipMemsetD2D32Async": 120,
    }


def test_a_call_has_a_row_for_each_command_that_it_made():
    trace = record_unnoticed(HIP, "rare_calls", env=env())
    assert device_work(trace) == {ADD: (3, 0), "fill": (2, 803), "copy device to host": (1, 50)}
    assert trace.fields(ADD, "device")[0]["grid"] == [9, 1, 1]
    check_correlation(trace.events())


def test_event_pairs_count_the_other_devices_of_one_launch_as_lost():
    trace = record(HIP, "rare_calls", env=env(PAIRS))
    assert (device_work(trace)[ADD], trace.tally()["lost_events"]) == ((2, 0), 1)


def test_an_address_leads_to_the_form_that_was_asked_for():
    trace = record_unnoticed(HIP, "addresses", env=env())
    assert (trace.calls()["hipLaunchKernel"], trace.calls()["hipLaunchKernel_spt"]) == (1, 1)
    assert [kernel["queue"] for kernel in trace.fields(ADD, "device")] == ["0x0", "0x2"]


@pytest.mark.parametrize("version", ["6.3", "7.2"])
@pytest.mark.parametrize("first", [[], ["first"]])
def test_the_programs_profiler_sees_what_it_would_untraced_and_no_work_is_lost(version, first):
    command = (HIP, "own_profiler", *first)
    trace = record(*command, env=env(version=version))
    assert trace.stdout == run(*command, env=env(version=version)).stdout
    assert trace.stdout.startswith("3 calls") and "3 records, 0 strangers" in trace.stdout
    blocks = sorted(kernel["grid"][0] for kernel in trace.fields(ADD, "device"))
    assert blocks == [1, 2, 3, 4][len(first) :] and trace.tally()["lost_events"] == 0
    marks = [(RECORDS, ""), (PAIRS, "the program's own profiler is running"), (RECORDS, "")]
    assert timing_marks(trace) == marks[len(first) :]
    assert len(warnings(trace)) == 1
    check_correlation(trace.events())


def test_a_tool_that_takes_the_callback_unseen_costs_one_launch():
    trace = record(HIP, "unseen_profiler", env=env())
    assert [kernel["grid"][0] for kernel in trace.fields(ADD, "device")] == [2, 3]
    assert trace.tally()["lost_events"] == 1
    assert timing_marks(trace)[1:] == [(PAIRS, "another tool has taken HIP's tracer callback")]


@pytest.mark.parametrize(
    ("version", "fault", "reason"),
    [("5.2", "", "older than 5.6"), ("7.2", "larger call data", "does not know")],
)
def test_event_pairs_take_over_from_a_tracer_interface_that_is_not_known(version, fault, reason):
    trace = record(HIP, "legacy", env=env(version=version, fault=fault))
    assert device_work(trace) == {ADD: (2, 0)}
    (warning,) = warnings(trace)
    assert reason in warning and [mark for mark, _ in timing_marks(trace)] == [PAIRS]


def test_work_that_hsa_times_is_not_timed_again():
    hsa = BIN / "rocm-6/libhsa-runtime64.so.1"
    trace = record(HIP, "legacy", env={"STAND_IN_HSA": hsa, "HETRACE_HSA_TIMING": 1})
    assert trace.assert_whole().calls()["hipLaunchKernel"] == 2
    assert trace.calls("device") == {} and not warnings(trace)


@each_source
def test_kernels_have_their_names_when_hetrace_is_loaded_late(source):
    run(HIP, "loads_tracer", LIBRARY, env={**env(source), "HETRACE_OUTPUT": "trace"})
    assert device_work(Trace()) == {ADD: (1, 0), "loaded": (1, 0)}


def test_a_roctracer_that_was_loaded_before_hetrace_keeps_the_callback():
    loaded = {"LD_PRELOAD": BIN / "stand-ins/libroctracer64.so.4", "HETRACE_OUTPUT": "trace"}
    run(HIP, "loads_tracer", LIBRARY, env={**env(), **loaded})
    assert device_work(Trace()) == {ADD: (1, 0), "loaded": (1, 0)}
    assert timing_marks(Trace()) == [(PAIRS, "AMD's profiler was loaded before hetrace")]


@pytest.mark.parametrize(
    ("source", "fault", "lost", "warning"),
    [
        (PAIRS, "no events", 304, "HIP cannot create an event: hipErrorOutOfMemory (2)"),
        (PAIRS, "nonsense", 304, "a time that cannot be"),
        (RECORDS, "nonsense", 3, "times that cannot be"),
        (RECORDS, "no copy records", 3, "no activity record"),
    ],
)
def test_a_runtime_that_misbehaves_costs_times_and_one_warning(source, fault, lost, warning):
    trace = record(HIP, "work", env=env(source, fault=fault))
    assert trace.stdout == run(HIP, "work", env=env(source, fault=fault)).stdout
    assert trace.tally()["lost_events"] == lost
    assert sum(trace.calls("device").values()) == 304 - lost
    (line,) = warnings(trace)
    assert warning in line


def test_a_runtime_that_blocks_is_not_asked_on():
    trace = record(HIP, "work", env=env(PAIRS, fault="blocks"))
    timed = sum(trace.calls("device").values())
    assert timed <= 2 and trace.tally()["lost_events"] == 304 - timed
    (line,) = warnings(trace)
    assert "blocks" in line and timing_marks(trace)[-1] == ("nothing", "the driver blocks")


def test_a_runtime_that_never_answers_about_an_event_does_not_hold_the_program():
    trace = record(HIP, "work", env=env(PAIRS, fault="never answers"))
    assert trace.stdout == run(HIP, "work", env=env(PAIRS)).stdout
    (line,) = warnings(trace)
    assert "blocks" in line and "no times for 304 device operations" in trace.stderr


def test_a_runtime_that_never_answers_about_a_stream_does_not_block_exit():
    trace = record(HIP, "waits_on_event", env=env(fault="never answers"))
    (line,) = warnings(trace)
    assert "blocks" in line and "no times for 10 device operations" in trace.stderr


def test_the_model_has_every_function_of_amds_newest_bindings():
    bindings = (BUILD / "deps/hip-bindings/rocm/bindings").glob("cyhip*.pxd")
    text = "".join(path.read_text() for path in bindings)
    declared = set(re.findall(r"^cdef [^(\n]*\b(hip\w+)\(", text, re.M))
    modelled = set(re.findall(r"(\w+)\(", (ROOT / "api/hip/hip.model").read_text()))
    assert len(declared) > 450 and declared - modelled == set()


def test_the_real_hip_6_has_the_tracer_interface_and_shares_it_with_a_profiler():
    trace = record_unnoticed(BIN / "hip_real")
    assert trace.stdout.splitlines()[-1] == "100 100: 2 calls, 2 exits"
    assert [mark for mark, _ in timing_marks(trace)] == [RECORDS, PAIRS, RECORDS]


def test_the_real_hip_5_with_no_device():
    trace = record_unnoticed(BIN / "no_device", "hip")
    called = "hipGetDeviceCount hipGetDeviceProperties hipMalloc hipMemcpy hipGetLastError"
    assert trace.calls(api="hip") == dict.fromkeys(called.split(), 1)
    assert trace.fields("hipGetDeviceCount", "exit")[0]["result"] == "hipErrorNoDevice"
    assert timing_marks(trace) == [(PAIRS, "HIP is older than 5.6")]
