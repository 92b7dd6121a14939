"""Other tracers' LTTng traces, THAPI's among them; and the sinks of the babeltrace2 plugin."""

import json
import os
import re
import shutil
import struct
import tempfile
from pathlib import Path

import pytest

from harness import BIN, Trace, hetrace, record, run
from lttng_user import AS_USER, sink, users_session
from made import make_trace
from tracepoints import declare_bytes_as_text, write_program

CL, CU, ZE, MPI = (f"lttng_ust_{api}" for api in ("opencl", "cuda", "ze", "mpi"))
OMPT, ITT = "lttng_ust_ompt:ompt_callback", "lttng_ust_itt:__itt"
WORLD, DOUBLE = 0x44000000, 0x4C00080B


def call(name, entry, exit, *inside):
    return [(f"{name}_entry", entry), *inside, (f"{name}_exit", exit)]


def cl_times(event, start, end):
    statuses = dict.fromkeys(("queued_status", "start_status", "end_status"), 0)
    times = {"event": event, "queued": 1000, "start": start, "end": end, **statuses}
    return f"{CL}_profiling:event_profiling_results", times


def cl_event(event):
    return f"{CL}_profiling:event_profiling", {"status": 0, "event": event}


def cl_launch(event):
    sizes = {"global_work_size": 0x7000, "global_work_size_vals": [64, 2]}
    entry, exit = {"command_queue": 5, "kernel": 7, **sizes}, {"errcode_ret_val": 0, "event_val": 0}
    return call(f"{CL}:clEnqueueNDRangeKernel", entry, exit, cl_event(event))


def data_operation(optype, size):
    ends = {"src_addr": 64, "src_device_num": 1, "dest_addr": 128, "dest_device_num": 0}
    name = f"{OMPT}_target_data_op_emi"
    return [(name, {"endpoint": end, "optype": optype, **ends, "bytes": size}) for end in (1, 2)]


def itt_event(action, event):
    return f"{ITT}_event_{action}", {"ittResult": 0, "event": event}


def implicit_task(endpoint, index):
    fields = {"endpoint": endpoint, "parallel_data": 512 * (endpoint == 1), "index": index}
    return f"{OMPT}_implicit_task", fields, *["worker"] * index


def ze_times(start, end):
    times = {"hEvent": 3, "status": 0, "timestampStatus": 0, "globalStart": start, "globalEnd": end}
    return f"{ZE}_profiling:event_profiling_results", times


# A resolution of 80 ns, and 32 valid bits.
ZE_PROPERTIES = struct.pack("<I76xQII272x", 3, 80, 32, 32)

THAPI = [
    *call(
        f"{CL}:clCreateKernel",
        {"program": 6, "kernel_name": 0x7000, "kernel_name_val": "blur"},
        {"kernel": 7, "errcode_ret_val": 0},
    ),
    *cl_launch(20),
    *cl_launch(21),
    cl_times(20, 1500, 4000),
    *call(
        f"{CL}:clEnqueueReadBuffer",
        {"command_queue": 5, "buffer": 8, "size": 1024},
        {"errcode_ret_val": 0, "event_val": 22},
        cl_times(22, 1000, 1300),
        cl_event(22),
    ),
    cl_times(21, 5000, 5500),
    *call(f"{CL}:clFinish", {"command_queue": 0}, {"errcode_ret_val": -36}),
    *call(f"{CU}:cuCtxCreate_v2", {"flags": 0, "dev": 3}, {"cuResult": 0, "pctx_val": 9}),
    *call(
        f"{CU}:cuModuleGetFunction",
        {"hmod": 1, "name": 0x7000, "name_val": "_Z4stepPf"},
        {"cuResult": 0, "hfunc_val": 11},
    ),
    *call(
        f"{CU}:cuLaunchKernel",
        {"f": 11, "gridDimX": 4, "hStream": 0},
        {"cuResult": 0},
        (f"{CU}_profiling:event_profiling", {"hStart": 30, "hStop": 31}),
    ),
    (
        f"{CU}_profiling:event_profiling_results",
        {"hStart": 30, "hStop": 31, "status": 0, "milliseconds": 1.5},
    ),
    *call(f"{CU}:cuStreamQuery", {"hStream": 0}, {"cuResult": 600}),
    *call(f"{CU}:cuOfALaterRelease", {"knob": 4}, {"cuResult": 1}),
    (f"{ZE}_properties:device", {"hDevice": 2, "pDeviceProperties_val": ZE_PROPERTIES}),
    *call(
        f"{ZE}:zeCommandListCreate",
        {"hDevice": 2, "desc": 0x7000, "desc_val": struct.pack("<I12xII", 15, 6, 0)},
        {"zeResult": 0, "phCommandList_val": 4},
    ),
    *call(
        f"{ZE}:zeKernelCreate",
        {"hModule": 1, "desc__pKernelName_val": "gemm"},
        {"zeResult": 0, "phKernel_val": 12},
    ),
    *call(
        f"{ZE}:zeCommandListAppendLaunchKernel",
        {"hCommandList": 4, "hKernel": 12},
        {"zeResult": 0},
        (f"{ZE}_profiling:event_profiling", {"hEvent": 3}),
    ),
    ze_times(100, 110),
    ze_times(2**32 - 5, 15),
    *call("lttng_ust_hip:hipMalloc", {"ptr": 0x7000, "size": 99}, {"hipResult": 0, "ptr_val": 64}),
    *call(f"{MPI}:MPI_Comm_rank", {"comm": WORLD}, {"mpiResult": 0, "rank_val": 5}),
    *call(
        f"{MPI}:MPI_Send",
        {"buf": 64, "count": 10, "datatype": DOUBLE, "comm": WORLD},
        {"mpiResult": 0},
    ),
    ("lttng_ust_itt:__itt_task_begin", {"domain__nameA_val": "app", "name__strA_val": "solve"}),
    ("lttng_ust_ompt:ompt_callback_target_emi", {"kind": 1, "endpoint": 1}),
    ("lttng_ust_ompt:ompt_callback_target_emi", {"kind": 1, "endpoint": 2}),
    ("lttng_ust_itt:__itt_task_end", {"domain": 1}),
    *(
        event
        for pair in ((1, 400), (2, 400), (18, 7), (3, 40), (4, 400))
        for event in data_operation(*pair)
    ),
    (f"{OMPT}_target_data_op", {"optype": 3, "bytes": 2}),
    *((f"{ITT}_event_create", {"ittResult": n, "name_val": name}) for n, name in enumerate("ABC")),
    *(itt_event("start", event) for event in (0, 1, 2, 0)),
    *(itt_event("end", event) for event in (0, 0, 0, 1)),
    implicit_task(1, 0),
    implicit_task(1, 1),
    (f"{OMPT}_sync_region", {"kind": 9, "endpoint": 1}, "worker"),
    implicit_task(2, 0),
    (f"{OMPT}_sync_region", {"kind": 9, "endpoint": 2}, "worker"),
    implicit_task(2, 1),
    *call("app:step", {"label": "a\nb", "scale": 0.5, "sizes": [1, 2]}, {"done": 1}),
    ("app:note", {"text": "hello"}),
]


@pytest.fixture(scope="module")
def thapi(tmp_path_factory):
    """In THAPI's layout: a folder for each host."""
    folder = tmp_path_factory.mktemp("thapi")
    with pytest.MonkeyPatch.context() as patch, tempfile.TemporaryDirectory() as home:
        patch.chdir(folder)
        patch.setenv("LTTNG_HOME", home)
        run("cc", "-I.", write_program(".", THAPI), "-o", "program", "-llttng-ust", "-ldl")
        rules = [[f"{provider}*"] for provider in (CL, CU, ZE, MPI, "app")]
        with users_session([*rules, ["lttng_ust_hip:*,lttng_ust_itt:*,lttng_ust_ompt:*"]]):
            run(*AS_USER, "./program")
        declare_bytes_as_text(*Path("mine").glob("**/metadata"))
        os.renames("mine", "job/node1")
    return Trace(folder / "job")


def test_thapis_calls_have_our_names_results_and_bytes(thapi):
    rows = thapi.assert_whole().rows()
    assert {name for name, row in rows.items() if row["failed"]} == {
        "clFinish",
        "cuOfALaterRelease",
    }
    assert {row["api"] for row in rows.values()} == {
        *("opencl", "cuda", "ze", "hip", "mpi", "marker", "openmp", "app")
    }
    assert rows["clEnqueueNDRangeKernel"]["calls"] == 2
    assert rows["solve"]["total_ns"] > rows["ompt_callback_target_emi"]["total_ns"] >= 100_000
    assert thapi.column("bytes", "memory") == {
        "clEnqueueReadBuffer": 1024,
        "hipMalloc": 99,
        "MPI_Send": 80,
        "target_data_alloc": 400,
        "target_data_transfer_to_device": 407,
        "target_data_transfer_from_device": 42,
    }
    assert thapi.fields("clFinish", "exit") == [{"result": "CL_INVALID_COMMAND_QUEUE"}]
    assert thapi.fields("clCreateKernel", "exit")[0]["result"] in (7, "0x7")
    assert thapi.fields("clEnqueueNDRangeKernel")[0]["global_work_size"] == [64, 2]
    assert thapi.fields("zeCommandListCreate")[0]["desc"]["commandQueueGroupOrdinal"] == 6
    assert thapi.events("MPI_Send")[0]["rank"] == 5


def test_thapis_profiling_events_become_device_work(thapi):
    assert thapi.column("total_ns", "device") == {
        "blur": 2500 + 500,
        "clEnqueueReadBuffer": 300,
        "step(float*)": 1_500_000,
        "gemm": (10 + 20) * 80,
    }
    launch, kernel = thapi.events("clEnqueueNDRangeKernel")[0], thapi.events("blur")[0]
    assert kernel["correlation_id"] == launch["correlation_id"]
    assert kernel["fields"]["begin_ns"] == launch["time_ns"] + 500
    assert [e["fields"]["device"] for e in thapi.events(kind="device") if e["api"] == "cuda"] == [3]


def test_thapis_itt_events_pair_with_their_own_latest_start(thapi):
    rows = thapi.rows(api="marker")
    assert {name: rows[name]["calls"] for name in "ABC"} == {"A": 2, "B": 1, "C": 1}
    starts = {e["fields"]["id"]: e["time_ns"] for e in thapi.events("range_start")}
    ends = [e for e in thapi.events(kind="instant") if "duration_ns" in e["fields"]]
    assert [(e["fields"]["name"], e["fields"]["id"]) for e in ends] == [
        ("C", 3),
        ("A", 4),
        ("A", 1),
        ("B", 2),
    ]
    assert all(e["fields"]["duration_ns"] == e["time_ns"] - starts[e["fields"]["id"]] for e in ends)
    assert rows["C"]["total_ns"] == 0 < rows["B"]["total_ns"]


def test_thapis_workers_leave_their_last_barrier_when_the_region_ends(thapi):
    ends = thapi.events("ompt_callback_implicit_task", "exit")
    ends += thapi.events("ompt_callback_sync_region", "exit")
    assert (len(ends), len({e["tid"] for e in ends}), len({e["time_ns"] for e in ends})) == (
        3,
        2,
        1,
    )


def test_any_other_provider_keeps_its_fields(thapi):
    assert thapi.fields("step") == [{"label": "a\nb", "scale": 0.5, "sizes": [1, 2]}]
    assert thapi.fields("note", "instant") == [{"text": "hello"}]


def test_validate_finds_thapis_failed_calls_and_no_false_error(thapi):
    found = json.loads(hetrace("validate", thapi.path, "--format", "json").stdout)["findings"]
    assert ["failed-call", "clFinish"] in ([each["rule"], each["call"]] for each in found)


def test_the_sinks_read_thapis_traces(thapi):
    rows = json.loads(sink(thapi.path, "tally", "format=json,api=opencl").stdout)["rows"]
    assert rows == thapi.tally("--api", "opencl")["rows"]


def test_a_damaged_host_is_named_and_the_others_are_read(thapi):
    shutil.copytree(thapi.path / "node1", "job/node1")
    (metadata,) = Path("job").glob("**/metadata")
    metadata.write_bytes(metadata.read_bytes()[:5000])
    assert "cannot read all of job/node1" in hetrace("tally", "job", status=2).stderr
    shutil.copytree(thapi.path / "node1", "job/node2")
    assert "cannot read all of job/node1" in hetrace("tally", "job").stderr
    tally = Trace("job").tally()
    assert (tally["complete"], tally["events"]) == (False, thapi.tally()["events"])


WRONG = """
use openmpi
host a
process 7 0
= opencl:clCreateBuffer size=64 @0x1234 -> result=0x40 errcode_ret=0 bytes=64
= opencl:clReleaseMemObject memobj=0x40
= opencl:clReleaseMemObject memobj=0x40
= opencl:clCreateImage flags=CL_MEM_READ_ONLY|CL_MEM_USE_HOST_PTR image_desc={image_width=9}
= opencl:clCreateProgramWithSource count=2 strings=["int a;",""]
= opencl:clFlush !
host b
process 7 1
thread 9
= mpi:MPI_Waitall count=2 -> array_of_statuses=[{MPI_TAG=3},{MPI_TAG=4}]
= mpi:MPI_Wtime -> result=1.25
= opencl:clEnqueueNDRangeKernel global_work_size=[8,4] $launch
opencl:kernel name="k" begin_ns=5 end_ns=25 correlation_id=$launch
"""


@pytest.mark.parametrize(
    ("name", "parameters", "options"),
    [
        ("tally", "", []),
        ("tally", "by=rank,top=2,format=csv", ["--by=rank", "--top=2", "--format=csv"]),
        ("print", "all=yes,raw=no", ["--all"]),
        ("print", "format=jsonl", ["--format=jsonl"]),
        ("validate", "format=json", ["--format=json"]),
    ],
)
def test_a_sink_prints_what_its_command_prints(name, parameters, options):
    make_trace(WRONG)
    command = hetrace(name, "trace", *options, status=int(name == "validate"))
    assert sink("trace", name, parameters, status=command.returncode).stdout == command.stdout


def test_sinks_agree_with_the_commands_on_a_recording():
    trace = record(BIN / "saxpy")
    theirs, ours = json.loads(sink("trace", "tally", "format=json").stdout), trace.tally()
    assert theirs["events"] == ours["events"]
    for one, other in zip(theirs["rows"], ours["rows"], strict=True):
        assert one == pytest.approx(other, abs=500)
    sink("trace", "timeline", 'output="sunk.json"')
    hetrace("timeline", "trace", "-o", "direct.json")
    names = [
        re.findall(r'"name": ?"(.*?)"', Path(f).read_text()) for f in ("sunk.json", "direct.json")
    ]
    assert sorted(names[0]) == sorted(names[1]) and names[0].count("saxpy") >= 100


@pytest.mark.parametrize(
    ("parameters", "cause"),
    [("formt=json", "parameters are format, by"), ("top=0", "--top cannot")],
)
def test_a_wrong_parameter_is_named(parameters, cause):
    make_trace("= opencl:clFinish")
    assert cause in sink("trace", "tally", parameters, status=1).stderr
