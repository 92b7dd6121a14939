"""CUDA: device timing on stand-ins, and the real libraries with no device."""

from pathlib import Path

import pytest

from correlation import check_correlation
from harness import BIN, BUILD, HETRACE, Trace, record, record_unnoticed, run, start, wait_until

CUDA = BIN / "cuda_program"
CUPTI = BIN / "stand-ins/libcupti.so.13"
SOURCES = {"cupti": {"HETRACE_CUPTI": CUPTI}, "pairs": {"HETRACE_CUPTI": "off"}}
SCALE = "scale(float*, int)"


def device_work(trace):
    return {name: (row["calls"], row["bytes"]) for name, row in trace.rows("device").items()}


@pytest.mark.parametrize("source", SOURCES)
def test_cuda_kernels_copies_and_fills(source):
    trace = record_unnoticed(CUDA, "work", env=SOURCES[source])
    assert device_work(trace) == {
        SCALE: (1501, 0),
        "copy host to device": (1, 8000),
        "copy device to host": (1, 3000),
        "fill": (1, 1000),
    }
    launches = trace.rows()["cuLaunchKernel"]
    assert (launches["calls"], launches["failed"]) == (1501, 1)
    assert not any(name.startswith("cuEvent") for name in trace.calls())
    assert trace.fields("cuDeviceGetName", "exit")[0]["name"] == "Stand-in"

    kernels = trace.fields(SCALE, "device")
    shapes = {(*k["grid"], *k["block"], k["shared_bytes"], k["device"]) for k in kernels}
    assert shapes == {(2, 1, 1, 128, 1, 1, 4096, 1)}
    assert len({kernel["queue"] for kernel in kernels}) == 3

    # CUPTI's times are in the trace's ticks, whose rate is measured. The events' clock runs fast.
    expected = {"cupti": 200000, "pairs": 200200}[source]
    assert trace.rows("device")[SCALE]["min_ns"] == pytest.approx(expected, abs=100)
    check_correlation(trace.events())


@pytest.mark.parametrize("source", SOURCES)
def test_device_work_is_put_down_to_the_range_that_launched_it(source):
    rows = record(CUDA, "work", env=SOURCES[source]).tally("--by", "range")["rows"]
    assert {(r["range"], r["name"]): r["calls"] for r in rows if r["section"] == "device"} == {
        ("upload", "copy host to device"): 1,
        ("step", SCALE): 1500,
        (None, SCALE): 1,
        (None, "fill"): 1,
        (None, "copy device to host"): 1,
    }


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("cupti", {SCALE: (10, 0), "page migration host to device": (1, 65536)}),
        ("pairs", {"graph": (5, 0)}),
    ],
)
def test_a_capture_is_left_alone_and_its_graph_is_timed_at_each_launch(source, expected):
    trace = record_unnoticed(CUDA, "graph", env=SOURCES[source])
    assert device_work(trace) == {**expected, "fill": (100, 400)}
    check_correlation(trace.events())


@pytest.mark.parametrize("source", SOURCES)
def test_a_context_may_be_destroyed_and_its_handle_come_back(source):
    assert device_work(record_unnoticed(CUDA, "contexts", env=SOURCES[source])) == {SCALE: (12, 0)}


@pytest.mark.parametrize("source", SOURCES)
def test_a_kernel_that_never_ends_does_not_block_exit(source):
    trace = record(CUDA, "endless", env=SOURCES[source])
    assert "1 device operation" in trace.stderr and device_work(trace) == {}


@pytest.mark.parametrize("source", SOURCES)
@pytest.mark.parametrize("options", [["--no-device"], ["--skip", "cuLaunch*,cuMem*"]])
def test_work_that_is_not_wanted_is_not_reported(source, options):
    assert device_work(record_unnoticed(CUDA, "work", options=options, env=SOURCES[source])) == {}


def test_addresses_lead_to_the_form_that_was_asked_for_and_newer_ones_are_named():
    trace = record(CUDA, "addresses", env=SOURCES["pairs"]).assert_whole()
    assert trace.stdout == run(CUDA, "addresses").stdout
    assert trace.stderr.count("\n") == 1 and "not traced: cuMemAlloc of CUDA 99.0" in trace.stderr
    calls = trace.calls()
    assert calls["cuGetProcAddress_v2"] == 9
    assert {name: n for name, n in calls.items() if name.startswith(("cuLaunch", "cuMem"))} == {
        "cuLaunchKernel": 2,
        "cuLaunchKernel_ptsz": 1,
        "cuMemAlloc": 1,
        "cuMemAlloc_v2": 1,
    }
    assert [kernel["queue"] for kernel in trace.fields(SCALE, "device")] == ["0x0", "0x0", "0x2"]


def test_a_static_runtimes_calls_come_from_cupti_with_the_drivers_nested_in_them():
    trace = record(CUDA, "static_runtime", env=SOURCES["cupti"]).assert_whole()
    rows = trace.rows(api="cudart")
    assert {name: (r["calls"], r["failed"], r["bytes"]) for name, r in rows.items()} == {
        "cudaMalloc": (1, 0, 1234),
        "cudaLaunchKernel": (1, 0, 0),
        "cudaDeviceSynchronize": (1, 1, 0),
    }
    assert all(row["self_ns"] < row["total_ns"] for row in rows.values())
    assert trace.fields("cudaLaunchKernel")[0]["gridDim"] == {"x": 5, "y": 1, "z": 1}
    assert trace.fields("cudaMalloc", "exit")[0]["devPtr"] == "0x700000000000"
    check_correlation(trace.events())


@pytest.mark.parametrize(
    "env",
    [
        {"HETRACE_CUPTI": "/no/such/libcupti.so"},
        {"HETRACE_CUPTI": CUPTI, "STAND_IN_CUPTI_TAKEN": 1},
        {"HETRACE_CUPTI": BUILD / "deps/cuda/nvidia/cu13/lib/libcupti.so.13"},
    ],
)
def test_where_cupti_is_missing_taken_or_refuses_event_pairs_take_over(env):
    trace = record(CUDA, "contexts", env=env)
    assert trace.stderr.count("event pairs") == 1
    assert device_work(trace) == {SCALE: (12, 0)}


def test_when_events_cannot_be_made_the_program_runs_on_and_the_loss_is_counted():
    trace = record(CUDA, "contexts", env={**SOURCES["pairs"], "STAND_IN_NO_EVENTS": 1})
    assert trace.tally()["lost_events"] == 12 and "12 events lost" in trace.stderr


def test_cuptis_records_arrive_while_the_program_runs_and_outlive_it():
    process = start(HETRACE, "record", "-o", "trace", "--", CUDA, "idle", env=SOURCES["cupti"])
    wait_until(lambda: any(Path().glob("trace/[!.]*")) and len(Trace().calls("device")) == 2)
    process.communicate("\n")
    assert device_work(Trace().assert_whole()) == {SCALE: (1, 0), "copy host to device": (1, 100)}


def test_copies_and_graphs_retire_while_the_program_runs_and_only_after_their_last_record():
    command = (HETRACE, "record", "-o", "trace", "--", CUDA, "slow_graph")
    process = start(*command, env=SOURCES["cupti"])
    wait_until(lambda: any(Path().glob("trace/[!.]*")) and len(Trace().events("retire")) == 3)
    process.communicate("\n")
    events = Trace().assert_whole().events()
    assert ["correlation_id" in e for e in events if e["kind"] == "device"] == [True] * 4
    check_correlation(events)


def test_a_copy_that_cupti_has_no_end_for_is_counted_as_lost():
    assert record(CUDA, "endless_copy", env=SOURCES["cupti"]).tally()["lost_events"] == 1


def test_the_real_cuda_runtime_with_no_device():
    trace = record_unnoticed(BIN / "no_device", "cudart")
    assert trace.fields("cudaRuntimeGetVersion", "exit") == [
        {"result": "cudaSuccess", "runtimeVersion": 13000}
    ]
    assert trace.fields("cudaCreateChannelDesc", "exit")[0]["result"]["y"] == 16
    (launch,) = trace.fields("cudaLaunchKernel")
    assert (launch["blockDim"], launch["sharedMem"]) == ({"x": 4, "y": 5, "z": 6}, 7)
    assert trace.fields("cudaMalloc", "exit")[0]["result"] == trace.stdout.split()[-1]
    assert [f["path"].split("/")[-1] for f in trace.fields("runtime", "instant")][:1] == [
        "libcudart.so.13"
    ]


def test_the_real_cuda_runtimes_graphics_interop():
    trace = record_unnoticed(BIN / "no_device", "interop")
    assert trace.fields("cudaGraphicsGLRegisterBuffer")[0]["buffer"] == 7
    assert trace.fields("cudaGraphicsVDPAURegisterVideoSurface")[0]["vdpSurface"] == 8
    (shown,) = trace.fields("cudaEGLStreamProducerPresentFrame")
    assert (shown["conn"], shown["pStream"]) == ("0x1234", "0x5678")
    assert shown["eglframe"]["planeCount"] == 3


def test_the_names_that_a_program_of_cuda_12_links_to():
    trace = record_unnoticed(BIN / "cuda_12")
    assert trace.calls() == {"cudaGetDeviceProperties_v2": 1, "cudaThreadSynchronize": 1}
    assert trace.fields("cudaGetDeviceProperties_v2")[0]["device"] == 3


def test_the_real_nccl_with_no_device():
    trace = record_unnoticed(BIN / "no_device", "nccl")
    assert trace.column("failed", api="nccl") == {
        "ncclGetVersion": 0,
        "ncclCommInitRank": 1,
        "ncclAllReduce": 1,
    }
    (init,) = trace.fields("ncclCommInitRank")
    assert (init["commId"], init["rank"]) == ({"internal": "by value"}, 1)
    assert trace.fields("ncclAllReduce")[0]["op"] == "ncclMax"


@pytest.mark.parametrize("options", [[], ["--api", "rccl,rocdecode"]])
def test_rccl_is_told_from_nccl_and_rocdecode_shows_its_planes(options):
    trace = record_unnoticed(BIN / "markers", "amd_libraries", options=options)
    row = trace.rows()["ncclAllReduce"]
    assert (row["api"], row["calls"], row["failed"], row["bytes"]) == ("rccl", 2, 1, 400)
    (frame,) = trace.fields("rocDecGetVideoFrame", "exit")
    assert frame["horizontal_pitch"] == [640, 320, 320]
