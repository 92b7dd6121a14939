"""CUPTI on its stand-in: finding it, sharing it, its records, and its ways of going wrong."""

import shutil
from pathlib import Path

import pytest

from correlation import check_correlation
from harness import (
    BIN,
    BUILD,
    HETRACE,
    Trace,
    hetrace,
    record,
    record_unnoticed,
    run,
    start,
    wait_until,
)

CUDA, USER = BIN / "cuda_program", BIN / "cupti_user"
CUPTI = BIN / "stand-ins/libcupti.so.13"
ENV = {"HETRACE_CUPTI": CUPTI}
SCALE = "scale(float*, int)"
RECORDS, PAIRS = "activity records", "event pairs"
REAL_CUPTI = BUILD / "deps/cuda/nvidia/cu13/lib/libcupti.so.13"
RUNTIMES = {
    12: BUILD / "deps/cuda-12/nvidia/cuda_runtime/lib/libcudart.so.12",
    13: BUILD / "deps/cuda/nvidia/cu13/lib/libcudart.so.13",
}


def instants(trace, name):
    return [event["fields"] for event in trace.events(name, options=["--all"])]


def sources(trace):
    return [change["source"] for change in instants(trace, "device_timing")]


def is_written():
    return any(Path().glob("trace/[!.]*"))


def test_records_give_graphs_nodes_registers_clusters_host_memory_and_peers():
    trace = record_unnoticed(CUDA, "details", env=ENV)
    first, branch, plain = trace.fields(SCALE, "device")
    assert [(k["graph"], k["node"]) for k in (first, branch, plain)] == [
        (2, 2 << 32 | 1),
        (2, 2 << 32 | 2),
        (0, 0),
    ]
    assert (plain["registers"], plain["private_bytes"], plain["cluster"]) == (40, 24, [4, 1, 1])
    assert not first.get("cluster")
    copies = trace.fields("copy host to device", "device")
    assert {c["bytes"]: c["host_memory"] for c in copies} == {100: "pinned", 200: "pageable"}
    assert [c["peers"] for c in trace.fields("copy device to device", "device")] == [[1, 0]]

    # The graph's trunk is on the queue of its launch, and its branch on one of its own.
    assert first["queue"] == plain["queue"] == trace.fields("cuGraphLaunch")[0]["hStream"]
    assert branch["queue"] != first["queue"]
    assert sources(trace) == [RECORDS]


@pytest.mark.parametrize("cupti", [CUPTI, "off"])
def test_work_is_on_its_streams_device_and_each_device_is_described_once(cupti):
    trace = record_unnoticed(CUDA, "two_devices", env={"HETRACE_CUPTI": cupti})
    kernels = sorted((k["device"], k["queue"]) for k in trace.fields(SCALE, "device"))
    assert kernels == [(0, "0x0"), (0, "0x0"), (1, trace.fields("cuLaunchKernel")[0]["hStream"])]
    devices = instants(trace, "device")
    assert [(d["name"], d["address"]) for d in devices] == [("Stand-in", "0000:3b:00.0")] * 2


def end_once_work_is_seen(scenario, count):
    process = start(HETRACE, "record", "-o", "trace", "--", CUDA, scenario, env=ENV)
    try:
        wait_until(lambda: is_written() and Trace().calls("device") == {SCALE: count})
    finally:
        process.terminate()
        process.communicate()


def assert_spin_is_named_first():
    assert Trace().calls("device") == {SCALE: 1000}
    said = hetrace("explain", "trace", status=None).stdout
    assert "scale" not in said and said.index("kernel spin") < said.index("kernel behind")


def test_a_kernel_that_hangs_withholds_none_before_it_and_is_the_one_named():
    end_once_work_is_seen("hang", 1000)
    assert_spin_is_named_first()


def test_records_that_are_not_filled_in_place_are_forced_out_before_the_hang_timeout():
    env = {**ENV, "STAND_IN_CUPTI": "fills_late"}
    record(CUDA, "hang", options=["--hang-timeout", "3s"], env=env, status=None)
    assert_spin_is_named_first()


def test_a_graph_is_not_taken_to_have_ended_with_its_first_node():
    end_once_work_is_seen("hang_in_a_graph", 1)
    assert "not seen to finish" in hetrace("explain", "trace", status=None).stdout


def test_a_slow_kernel_keeps_its_time_and_what_was_read_past_it_is_reported_once():
    trace = record(CUDA, "slow_kernel", env=ENV).assert_whole()
    assert trace.calls("device") == {SCALE: 1, "slow": 1}
    assert trace.rows("device")["slow"]["min_ns"] == pytest.approx(1.6e9, rel=1e-3)
    check_correlation(trace.events())


def test_buffers_fill_and_are_used_again():
    assert record_unnoticed(CUDA, "many", 15000, env=ENV).calls("device") == {"fill": 15000}


def test_work_that_no_call_launched_is_kept_if_tracing_was_on_at_its_own_time():
    trace = record_unnoticed(CUDA, "migrations", env=ENV)
    assert [m["bytes"] for m in trace.fields("page migration host to device", "device")] == [2, 8]


def test_such_work_is_kept_while_only_one_thread_is_paused():
    trace = record(CUDA, "beside_a_paused_thread", BIN / "stand-ins/librccl.so.1", env=ENV)
    assert trace.calls("device") == {"page migration host to device": 1}


def test_a_step_of_the_wall_clock_moves_no_kernel():
    trace = record_unnoticed(CUDA, "contexts", env={**ENV, "STAND_IN_CUPTI": "clock_steps"})
    events = trace.events()
    ends = [e["fields"]["end_ns"] for e in events if e["kind"] == "device"]
    waits = [e["time_ns"] for e in events if (e["name"], e["kind"]) == ("cuCtxDestroy_v2", "exit")]
    assert len(ends) == 12 and all(end < waits[i // 4] + 100000 for i, end in enumerate(ends))


def test_flushing_breaks_no_capture():
    process = start(HETRACE, "record", "-o", "trace", "--", CUDA, "long_capture", env=ENV)
    wait_until(lambda: process.poll() is not None or (is_written() and Trace().calls("device")))
    assert (process.communicate("\n")[1], process.returncode) == ("", 0)


WHEELS, TOOLKIT = "site-packages/nvidia", "cuda/targets/x86_64-linux/lib"


@pytest.mark.parametrize(
    ("runtime", "installed", "tried", "env"),
    [
        (
            (12, f"{WHEELS}/cuda_runtime/lib"),
            [(13, "path"), (12, f"{WHEELS}/cuda_cupti/lib")],
            [1],
            {},
        ),
        ((13, f"{WHEELS}/cu13/lib"), [(13, "path"), (13, f"{WHEELS}/cu13/lib")], [1], {}),
        ((13, "site-packages/own"), [(13, "path"), (13, f"{WHEELS}/cu13/lib")], [1], {}),
        ((12, TOOLKIT), [(13, "path"), (12, "cuda/extras/CUPTI/lib64")], [1], {}),
        ((13, "lib"), [(13, "lib"), (12, "path")], [1], {"STAND_IN_OLD_DRIVER": 1}),
        ((13, "refusing"), [(13, "refusing"), (13, "home/extras/CUPTI/lib64")], [0, 1], {}),
    ],
)
def test_the_cupti_that_suits_the_runtime_and_the_driver_is_found(runtime, installed, tried, env):
    def install(source, folder, name):
        Path(folder).mkdir(parents=True, exist_ok=True)
        return Path(shutil.copy(source, f"{folder}/{name}")).resolve()

    major, folder = runtime
    loaded = install(RUNTIMES[major], folder, RUNTIMES[major].name)
    copies = [install(CUPTI, folder, f"libcupti.so.{major}") for major, folder in installed]
    env = {**env, "LD_LIBRARY_PATH": Path("path").resolve(), "CUDA_HOME": Path("home").resolve()}
    trace = record(CUDA, "whose_cupti", loaded, env=env).assert_whole()
    assert [Path(line).resolve() for line in trace.stdout.split()] == [copies[i] for i in tried]
    assert (trace.stderr, sources(trace), trace.calls("device")) == ("", [RECORDS], {SCALE: 12})


def test_the_real_cuptis_refusal_is_shown_with_its_error():
    trace = record(CUDA, "contexts", env={"HETRACE_CUPTI": REAL_CUPTI}).assert_whole()
    (change,) = instants(trace, "device_timing")
    assert change["source"] == PAIRS and "libcupti.so.13 refuses with CUPTI_ERROR_" in trace.stderr
    assert trace.calls("device") == {SCALE: 12}


@pytest.mark.parametrize("profiler", ["kineto", "subscribed_kineto", "proton"])
def test_cupti_is_lent_to_the_programs_profiler_and_taken_back(profiler):
    process = start(HETRACE, "record", "-o", "trace", "--", USER, profiler, "wait")
    for changes in (3, 5):
        wait_until(
            lambda n=changes: process.poll() or (is_written() and len(sources(Trace())) == n)
        )
        process.stdin.write("\n")
        process.stdin.flush()
    printed, warned = process.communicate()
    assert printed == run(USER, profiler).stdout and printed.startswith("6 kernels")
    assert len(warned.splitlines()) == 1 and "uses CUPTI itself" in warned
    trace = Trace().assert_whole()
    assert sources(trace) == [RECORDS, PAIRS, RECORDS, PAIRS, RECORDS]
    assert trace.calls("device") == {"outside": 9, "during": 6}

    # Only CUPTI knows of registers.
    for name, registers in ("outside", 40), ("during", 0):
        assert {kernel["registers"] for kernel in trace.fields(name, "device")} == {registers}
    check_correlation(trace.events())


def test_a_static_runtimes_call_that_is_open_as_cupti_is_lent_gets_its_exit():
    trace = record(USER, "beside_a_static_call").assert_whole()
    assert trace.calls(api="cudart") == {"cudaDeviceSynchronize": 1}


def test_what_another_thread_launches_as_cupti_is_lent_keeps_its_times():
    trace = record(USER, "beside_launches").assert_whole()
    assert trace.calls("device") == {"beside": trace.calls()["cuLaunchKernel"]}


def test_a_buffer_that_cupti_asked_us_for_early_takes_none_of_the_programs_records():
    trace = record(USER, "kineto", env={"STAND_IN_CUPTI": "asks_early"})
    assert trace.stdout == "6 kernels, 0 callbacks\n"


def test_a_subscription_that_the_program_does_not_use_is_borrowed_unseen():
    trace = record_unnoticed(USER, "only_subscribed")
    assert (sources(trace), trace.calls("device")) == ([RECORDS], {"outside": 3})


@pytest.mark.parametrize("profiler", ["kineto", "proton"])
@pytest.mark.parametrize(
    ("program", "reason"), [(USER, "another copy"), (BIN / "cupti_user_static", "linked in")]
)
def test_a_program_with_a_cupti_of_its_own_gets_the_driver(program, reason, profiler):
    trace = record(
        program, profiler, env={"HETRACE_CUPTI": Path(shutil.copy(CUPTI, ".")).resolve()}
    )
    assert trace.stdout == run(program, profiler).stdout and reason in trace.stderr
    assert trace.assert_whole().calls("device") == {"outside": 9, "during": 6}


@pytest.mark.parametrize(
    ("fault", "line", "timed", "lost", "changes"),
    [
        ("no_activity", "activity with CUPTI_ERROR_NOT_COMPATIBLE (14)", 12, 0, [PAIRS]),
        ("fatal", "CUPTI_ERROR_HARDWARE (9): the fan has stopped", 12, 0, [RECORDS, PAIRS]),
        ("flush_fails", "cannot flush its records: CUPTI_ERROR_HARDWARE (9)", 0, 0, [RECORDS]),
        ("flush_blocks", "flush did not return", 0, 0, [RECORDS]),
        ("nonsense", "times that cannot be", 6, 6, [RECORDS]),
        ("drops", "12 events lost", 0, 12, [RECORDS]),
    ],
)
def test_a_cupti_that_goes_wrong_costs_only_device_times(fault, line, timed, lost, changes):
    trace = record(CUDA, "contexts", env={**ENV, "STAND_IN_CUPTI": fault})
    assert trace.stderr.count(line) == 1
    assert (sum(trace.calls("device").values()), trace.tally()["lost_events"]) == (timed, lost)
    assert trace.calls()["cuLaunchKernel"] == 12 and sources(trace) == changes
