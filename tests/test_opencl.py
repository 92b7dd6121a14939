"""OpenCL on PoCL: counts, arguments and device times."""

import json

from harness import BIN, hetrace, record, record_unnoticed

WORK = BIN / "opencl_work"


def test_counts_failures_and_bytes_are_exact():
    trace = record_unnoticed(WORK, "kernels", 200)
    assert trace.calls() == {
        **dict.fromkeys(["clGetPlatformIDs", "clGetDeviceIDs", "clCreateContext", "clFinish"], 1),
        **dict.fromkeys(["clCreateCommandQueue", "clEnqueueTask", "clEnqueueCopyBuffer"], 1),
        **dict.fromkeys(["clEnqueueWriteBuffer", "clEnqueueReadBuffer", "clEnqueueFillBuffer"], 1),
        **dict.fromkeys(["clCreateProgramWithSource", "clBuildProgram", "clCreateKernel"], 2),
        "clCreateBuffer": 3,
        "clSetKernelArg": 4,
        "clEnqueueNDRangeKernel": 200,
    }
    failed = {name: count for name, count in trace.column("failed").items() if count}
    assert failed == {"clSetKernelArg": 1, "clCreateBuffer": 1}
    assert trace.column("bytes", "memory") == {
        "clCreateBuffer": 8192,
        "clEnqueueWriteBuffer": 4096,
        "clEnqueueReadBuffer": 2048,
        "clEnqueueCopyBuffer": 1000,
        "clEnqueueFillBuffer": 400,
    }
    assert {name: (r["calls"], r["bytes"]) for name, r in trace.rows("device").items()} == {
        "add": (200, 0),
        "void scale<float>(float*)": (1, 0),
        "copy host to device": (1, 4096),
        "copy device to host": (1, 2048),
        "copy device to device": (1, 1000),
        "fill": (1, 400),
    }


def test_device_work_follows_its_launch_and_precedes_the_wait():
    events = record(WORK, "kernels", 200).events()
    launches = {
        e["correlation_id"]: e for e in events if e["kind"] == "entry" and "correlation_id" in e
    }
    work = [e for e in events if e["kind"] == "device"]
    assert sorted(e["correlation_id"] for e in work) == sorted(launches)
    for done in work:
        launch, fields = launches[done["correlation_id"]], done["fields"]
        assert launch["time_ns"] <= fields["begin_ns"] <= fields["end_ns"] <= done["time_ns"] + 1000
        assert fields["queue"] == launch["fields"]["command_queue"]
    first = next(e["fields"] for e in work if e["name"] == "add")
    assert (first["global_size"], first["local_size"]) == ([1024], [64])


def test_device_time_is_what_the_program_measures():
    trace = record(WORK, "own_timing")
    assert trace.rows("device")["slow"]["total_ns"] == int(trace.stdout)


def test_structs_flags_and_sizes_of_images_maps_and_shared_memory():
    trace = record_unnoticed(WORK, "images_and_maps")
    (image,) = trace.fields("clCreateImage")
    assert image["flags"] == "CL_MEM_READ_ONLY"
    assert image["image_format"] == {
        "image_channel_order": "CL_RGBA",
        "image_channel_data_type": "CL_FLOAT",
    }
    assert image["image_desc"]["image_type"] == "CL_MEM_OBJECT_IMAGE2D"
    assert (image["image_desc"]["image_width"], image["image_desc"]["image_height"]) == (16, 8)
    assert trace.fields("clEnqueueMapBuffer")[0]["map_flags"] == "CL_MAP_READ|CL_MAP_WRITE"
    assert trace.column("bytes", "memory") == {
        "clCreateBuffer": 4096,
        "clCreateImage": 16 * 8 * 16,
        "clSVMAlloc": 256,
        "clEnqueueWriteImage": 4 * 2 * 16,
        "clEnqueueReadBufferRect": 48,
        "clEnqueueMapBuffer": 512,
        "clEnqueueSVMMemcpy": 100,
    }


def test_out_parameters_name_what_later_calls_use():
    trace = record(WORK, "kernels", 1)
    (platforms,) = trace.fields("clGetPlatformIDs", "exit")
    assert platforms["platforms"] == [trace.fields("clGetDeviceIDs")[0]["platform"]]
    assert platforms["num_platforms"] is None
    assert trace.fields("clCreateBuffer", "exit")[-1] == {
        "result": "0x0",
        "errcode_ret": "CL_INVALID_BUFFER_SIZE",
        "bytes": 0,
    }
    assert trace.fields("clEnqueueNDRangeKernel", "exit") == [
        {"result": "CL_SUCCESS", "event": None}
    ]


def test_queues_and_events_answer_as_if_we_were_not_timing_them():
    assert record_unnoticed(WORK, "observe").calls("device") == {"add": 7}


def test_callbacks_into_the_api_nest_and_count_as_self_time():
    rows = record_unnoticed(WORK, "reentry").rows()
    assert rows["clRetainEvent"]["calls"] == rows["clReleaseContext"]["calls"] == 20
    build, inner = rows["clBuildProgram"], rows["clRetainProgram"]
    assert abs(build["total_ns"] - build["self_ns"] - inner["total_ns"]) <= 2 < inner["total_ns"]


def test_device_times_survive_an_exit_with_no_wait_and_no_teardown():
    assert record_unnoticed(WORK, "exit_without_waiting").calls("device")["add"] == 5


def test_our_events_do_not_keep_a_context_from_its_destructor():
    assert record_unnoticed(WORK, "wait_for_destructor").calls("device") == {"fill": 2}


def test_a_kernel_that_never_ends_does_not_block_exit_and_is_mentioned():
    trace = record(WORK, "endless_kernel")
    assert "1 device operation" in trace.stderr and not trace.tally()["complete"]
    assert trace.calls("device") == {}


def test_each_device_has_its_own_rows():
    trace = record_unnoticed(WORK, "two_devices", env={"POCL_DEVICES": "pthread pthread"})
    rows = trace.tally("--by", "device")["rows"]
    assert {r["device"]: r["calls"] for r in rows if r["section"] == "device"} == {0: 200, 1: 100}


def test_extension_functions_are_traced_and_missing_ones_stay_missing():
    trace = record(WORK, "command_buffer")
    assert trace.stdout == "42 (nil)\n"
    calls = trace.calls()
    assert (calls["clEnqueueCommandBufferKHR"], calls["clCommandCopyBufferKHR"]) == (3, 1)
    assert trace.calls("device")["command buffer"] == 3


def test_no_device_leaves_the_calls():
    trace = record_unnoticed(WORK, "kernels", 5, options=["--no-device"])
    assert trace.calls("device") == {}
    assert trace.calls()["clEnqueueNDRangeKernel"] == 5


def test_minimal_mode_keeps_bookkeeping_out_of_the_tally_but_in_the_trace():
    trace = record(WORK, "kernels", 5, options=["--mode", "Minimal"])
    assert all(name.startswith("clEnqueue") or name == "clFinish" for name in trace.calls())
    assert trace.calls("device")["add"] == 5
    assert [e["bookkeeping"] for e in trace.events("clCreateKernel")] == [True] * 4
    assert "clCreateKernel" not in hetrace("print", "trace").stdout
    assert "clCreateKernel" in hetrace("print", "trace", "--all").stdout


def test_polling_calls_are_only_in_full_mode():
    assert "clGetEventInfo" not in record(WORK, "observe").calls()
    full = record(WORK, "observe", options=["--mode=full"], output="full")
    assert full.calls()["clGetEventInfo"] == 1


def test_filters_choose_functions_and_their_device_work():
    options = ["--only", "clEnqueue*", "--only=clFinish", "--skip", "*[RW]*Buffer, clEnqueueT???"]
    trace = record(WORK, "kernels", 5, options=options)
    kept = {"clEnqueueNDRangeKernel", "clEnqueueCopyBuffer", "clEnqueueFillBuffer", "clFinish"}
    assert set(trace.calls()) == kept
    assert set(trace.calls("device")) == {"add", "copy device to device", "fill"}


def test_the_tally_follows_the_program_on_stderr():
    done = hetrace("--", WORK, "kernels", 7)
    assert done.stdout == "42 21 7\n"
    assert [line.split()[-7] for line in done.stderr.splitlines() if line.startswith("add ")] == [
        "7"
    ]


def test_the_monotonic_clock_gives_the_same_times():
    trace = record(WORK, "reentry", env={"HETRACE_CLOCK": "monotonic"})
    assert "freq = 1000000000;" in (trace.host / "metadata").read_text()
    tally = json.loads(hetrace("tally", "trace", "--format=json").stdout)
    assert max(r["max_ns"] for r in tally["rows"] if r["name"] == "clBuildProgram") >= 10**8
