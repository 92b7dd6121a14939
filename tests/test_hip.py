"""HIP: device timing on a stand-in, and the real libraries with no device."""

from correlation import check_correlation
from harness import BIN, record, record_unnoticed


def device_work(trace):
    return {name: (row["calls"], row["bytes"]) for name, row in trace.rows("device").items()}


def test_hip_kernels_copies_and_graphs_leave_the_last_error_as_it_was():
    trace = record_unnoticed(BIN / "hip_program", "work")
    assert device_work(trace) == {
        "add(int*)": (200, 0),
        "loaded": (100, 0),
        "graph": (1, 0),
        "copy host to device": (1, 5000),
        "fill": (1, 700),
    }
    kernel = trace.fields("add(int*)", "device")[0]
    assert (kernel["grid"], kernel["block"], kernel["shared_bytes"]) == ([2, 2, 3], [64, 4, 1], 512)
    assert trace.calls()["__hipRegisterFunction"] == 1
    check_correlation(trace.events())


def test_hip_events_are_not_queried_on_a_stream_that_captures_or_is_gone():
    trace = record(BIN / "hip_program", "streams")
    assert (device_work(trace), trace.tally()["lost_events"]) == ({"add(int*)": (2, 0)}, 0)


def test_the_real_hip_with_no_device():
    trace = record_unnoticed(BIN / "no_device", "hip")
    calls = trace.calls(api="hip")
    assert calls == dict.fromkeys(
        [
            "hipGetDeviceCount",
            "hipGetDeviceProperties",
            "hipMalloc",
            "hipMemcpy",
            "hipGetLastError",
        ],
        1,
    )
    assert trace.fields("hipGetDeviceCount", "exit")[0]["result"] == "hipErrorNoDevice"
