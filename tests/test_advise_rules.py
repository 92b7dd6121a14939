"""The thresholds and estimates of `advise`, on traces whose times are made up."""

import random
import shutil

import pytest

from advising import Advice
from harness import hetrace
from made import make_trace

US, MS, MIB = 1000, 1000000, 1 << 20
HOST, PINNED, DEVICE = 0x10000000, 0x20000000, 0x70000000


class Run:
    """A thread whose clock each call moves on."""

    def __init__(self, *lines, start=MS):
        self.lines, self.now, self.names = list(lines), start, 0

    def call(self, text, ns=US, exit="", site=1):
        self.names += 1
        self.lines += [f"{self.now} > {text} @{site} $c{self.names}", f"{self.now + ns} < {exit}"]
        self.now += ns
        return self

    def work(self, ns):
        self.now += ns
        return self

    def device(self, begin, ns, kind="opencl:kernel", cause=None):
        times = f"begin_ns={begin} end_ns={begin + ns}"
        self.lines += [f"{self.now} {kind} name=k {times} correlation_id=$c{cause or self.names}"]
        return self

    def launch(self, ns, delay=0):
        """A call of 1 us, whose kernel begins `delay` after it."""
        self.call("opencl:clEnqueueNDRangeKernel command_queue=0x10", site=2)
        return self.device(self.now + delay, ns)

    def finish(self, ns):
        return self.call("opencl:clFinish command_queue=0x10", ns, site=3)

    def copy(self, way, size, ns, ptr=HOST, offset=0, blocks=1, buffer=0x40):
        where = f"buffer={buffer} offset={offset} size={size} ptr={ptr}"
        text = f"opencl:clEnqueue{way}Buffer blocking_{way.lower()}={blocks} {where}"
        return self.call(text, ns, site=4)

    def compared(self, unchanged=True):
        self.lines += [f"{self.now} hetrace:compared unchanged={int(unchanged)}"]
        return self

    def build(self, ns, source="a", options=""):
        create = f'opencl:clCreateProgramWithSource context=0x8 count=1 strings=["{source}"]'
        self.call(create, exit=f"result={0x1000 + self.names}", site=5)
        program = f"program={0x1000 + self.names - 1}"
        self.call(f'opencl:clBuildProgram {program} options="{options}"', ns, site=6)
        return self.call(f"opencl:clReleaseProgram {program}", site=7)

    def repeat(self, count, step):
        for i in range(count):
            step(self, i)
        return self

    def advise(self, *options):
        return advise(self.lines, *options)


def advise(lines, *options):
    shutil.rmtree("trace", ignore_errors=True)
    make_trace("\n".join(lines))
    return Advice(*options)


@pytest.fixture(autouse=True)
def no_trace_is_left(workplace):
    yield
    shutil.rmtree("trace", ignore_errors=True)


def builds(count, ns, *lines):
    return Run(*lines).repeat(count, lambda run, _: run.build(ns))


def test_every_build_but_the_first_is_at_stake():
    advice = builds(4, 7 * MS).advise()
    assert advice.stakes == {"rebuild-in-loop": 21 * MS}
    finding = advice["rebuild-in-loop"]
    assert (finding["call"], finding["count"], finding["severity"]) == (
        "clBuildProgram",
        3,
        "warning",
    )
    assert "at stake: 21.00 ms, 75.0% of the run\ntry: " in advice.details("rebuild-in-loop")
    assert advice.document["schema"] == 1


@pytest.mark.parametrize("varied", ["source", "options"])
def test_different_builds_are_no_repeats(varied):
    assert not Run().repeat(5, lambda run, i: run.build(MS, **{varied: i})).advise("--all").rules


@pytest.mark.parametrize("unloads", [True, False])
def test_a_module_is_loaded_again_only_if_it_was_unloaded(unloads):
    def step(run, i):
        run.call("cuda:cuModuleLoadData image=0x5000", MS, f"module={0x100 + i}")
        if unloads:
            run.call(f"cuda:cuModuleUnload hmod={0x100 + i}")

    assert Run().repeat(4, step).advise().stakes == ({"rebuild-in-loop": 3 * MS} if unloads else {})


@pytest.mark.parametrize(("names", "stakes"), [("aaa", {"rebuild-in-loop": 2 * MS}), ("abc", {})])
def test_hiprtc_builds_differ_by_the_templates_that_they_name(names, stakes):
    run = Run()
    for name in names:
        run.call("hip:hiprtcCreateProgram src=code", exit="prog=0x50")
        run.call(f"hip:hiprtcAddNameExpression prog=0x50 name_expression={name}")
        run.call("hip:hiprtcCompileProgram prog=0x50", MS)
    assert run.advise().stakes == stakes


@pytest.mark.parametrize(
    ("build_ns", "run_ns", "shown"),
    [
        (500 * US, 10 * MS, True),
        (499 * US, 10 * MS, False),
        (MS, 1999 * MS, True),
        (MS, 2001 * MS, False),
    ],
)
def test_under_a_millisecond_or_a_thousandth_of_the_run_is_left_out(build_ns, run_ns, shown):
    run = builds(3, build_ns)
    run.now = MS + run_ns - US
    advice = run.call("opencl:clFlush").advise()
    assert advice.document["run_ns"] == run_ns
    assert (len(advice.rules), advice.document["trivial"]) == (shown, not shown)
    assert ("--all shows 1" in hetrace("advise", "trace").stdout) != shown
    assert Advice("--all").stakes == {"rebuild-in-loop": 2 * build_ns}


def test_time_in_which_a_kernel_runs_is_no_waste():
    run = Run().launch(25 * MS).repeat(3, lambda run, _: run.build(10 * MS))
    assert run.advise().stakes == {"rebuild-in-loop": 5 * MS + 5 * US}


def allocate(run, _, free=True, name="cudart:cudaMalloc"):
    address = DEVICE + run.names * MIB
    run.call(f"{name} size={MIB}", 300 * US, f"devPtr={address} bytes={MIB}")
    if free:
        run.call(f"cudart:cudaFree devPtr={address}", 200 * US, site=2)


def test_allocations_count_once_they_replace_one_that_was_freed():
    advice = Run().repeat(6, allocate).advise()
    assert advice.stakes == {"allocation-in-loop": 5 * 500 * US}
    assert "5 times, 1.00 MiB on average" in advice["allocation-in-loop"]["message"]
    assert advice["allocation-in-loop"]["details"][0]["call"] == "cudaFree"
    assert not Run().repeat(5, allocate).advise().rules
    assert not Run().repeat(20, lambda run, i: allocate(run, i, free=False)).advise().rules
    pooled = Run().repeat(20, lambda run, i: allocate(run, i, name="cudart:cudaMallocAsync"))
    assert not pooled.advise().rules


def test_a_runtimes_own_calls_count_once_and_as_the_programs_call():
    run = Run()
    for _ in range(6):
        for outer, inner, result in (
            (f"cudaMalloc size={MIB}", "cuMemAlloc_v2", (f"dptr={DEVICE}", f"devPtr={DEVICE}")),
            (f"cudaFree devPtr={DEVICE}", f"cuMemFree_v2 dptr={DEVICE}", ("", "")),
        ):
            run.lines.append(f"{run.now} > cudart:{outer}")
            run.call(f"cuda:{inner}", MS, result[0]).lines.append(f"{run.now} < {result[1]}")
    advice = run.advise()
    assert [(f["call"], f["stake_ns"]) for f in advice.findings] == [("cudaMalloc", 10 * MS)]


def test_streams_that_come_and_go():
    def step(run, _):
        run.call("hip:hipStreamCreate", MS, "stream=0x50").call(
            "hip:hipStreamDestroy stream=0x50", MS
        )

    assert Run().repeat(6, step).advise().stakes == {"creation-in-loop": 10 * MS}


@pytest.mark.parametrize(
    ("comparisons", "found"),
    [({2: True}, True), ({}, False), ({2: False}, False), ({2: True, 3: False}, False)],
)
def test_an_upload_repeats_only_if_its_data_was_compared_and_never_changed(comparisons, found):
    def step(run, i):
        run.copy("Write", MIB, MS)
        if i in comparisons:
            run.compared(comparisons[i])
        run.launch(US).finish(US)

    stakes = Run().repeat(4, step).advise().stakes
    assert stakes == ({"redundant-transfer": 3 * MS} if found else {})


@pytest.mark.parametrize("waits", [True, False])
def test_pinned_memory_that_a_queued_kernel_may_yet_write_is_not_known_to_repeat(waits):
    def step(run, _):
        sides = f"dstDevice={DEVICE} srcHost={PINNED} ByteCount={MIB}"
        run.call(f"cuda:cuMemcpyHtoDAsync_v2 {sides}", MS).compared().call("cuda:cuLaunchKernel")
        if waits:
            run.call("cuda:cuCtxSynchronize")

    run = Run().call("cuda:cuMemHostAlloc", exit=f"pp={PINNED} bytes={MIB}")
    assert ("redundant-transfer" in run.repeat(4, step).advise().rules) == waits


def test_new_data_that_goes_to_two_buffers_is_no_repeat():
    def step(run, _):
        run.copy("Write", MIB, MS).compared(False)
        run.call(f"opencl:clEnqueueWriteBuffer buffer=0x41 size={MIB} ptr={HOST}", MS, site=9)
        run.compared()

    assert not Run().repeat(5, step).advise().rules


def test_the_comparison_in_a_drivers_copy_counts_for_the_runtimes_call_around_it():
    run = Run()
    for i in range(4):
        sides = f"dst={DEVICE} src={HOST} count={MIB} kind=cudaMemcpyHostToDevice"
        run.lines += [f"{run.now} > cudart:cudaMemcpy {sides} @1"]
        run.call(f"cuda:cuMemcpyHtoD_v2 dstDevice={DEVICE} srcHost={HOST} ByteCount={MIB}", MS)
        if i == 3:
            run.compared()
        run.lines += [f"{run.now} <"]
    assert run.advise()["redundant-transfer"]["call"] == "cudaMemcpy"


@pytest.mark.parametrize(
    "between",
    [
        lambda run: run.call("mpi:MPI_Wait"),
        lambda run: run.copy("Read", 8, US, ptr=HOST + 100, buffer=0x41),
        lambda run: run.copy("Write", MIB, US, ptr=PINNED + run.names * MIB),
        lambda run: run.call("opencl:clEnqueueMapBuffer buffer=0x41 size=8"),
    ],
)
def test_an_upload_is_new_if_anything_may_have_changed_either_side(between):
    run = Run("use openmpi").repeat(
        5, lambda run, _: between(run.copy("Write", MIB, MS).compared())
    )
    assert not run.advise().rules


def test_a_download_repeats_only_if_nothing_ran():
    again = Run().repeat(4, lambda run, _: run.copy("Read", MIB, MS).compared().work(MS))
    assert again.advise().stakes == {"redundant-transfer": 3 * MS}
    assert (
        not Run()
        .repeat(4, lambda run, _: run.copy("Read", MIB, MS).compared().launch(US))
        .advise()
        .rules
    )


def test_data_that_comes_back_untouched():
    run = Run().repeat(
        3, lambda run, _: run.launch(1).copy("Read", MIB, MS).copy("Write", MIB, MS).compared()
    )
    advice = run.advise()
    assert advice.stakes == {"redundant-transfer": 3 * MS}
    assert "send back" in advice["redundant-transfer"]["message"]


def test_an_asynchronous_repeat_costs_its_time_on_the_device():
    def step(run, _):
        run.copy("Write", MIB, US, blocks=0).device(
            run.now, MS, "opencl:transfer"
        ).compared().finish(MS)

    assert Run().repeat(3, step).advise().stakes == {"redundant-transfer": 2 * (MS + US)}


@pytest.mark.parametrize(("count", "size", "found"), [(17, 32768, 16), (16, 64, 0), (17, 32769, 0)])
def test_small_copies_in_a_row(count, size, found):
    run = Run().repeat(count, lambda run, i: run.copy("Write", size, MS, HOST + i * MIB, i * MIB))
    assert run.advise().stakes == ({"small-transfers": found * MS} if found else {})


def test_the_wait_for_small_copies_is_theirs_unless_a_large_one_is_among_them():
    def copies(run):
        return run.repeat(21, lambda run, i: run.copy("Write", 8, US, offset=8 * i, blocks=0))

    assert copies(Run()).finish(5 * MS).advise().stakes == {"small-transfers": 5 * MS + 20 * US}
    assert not copies(Run().copy("Write", MIB, US, blocks=0)).finish(5 * MS).advise().rules


@pytest.mark.parametrize(("stride", "rule"), [(8, "small-transfers"), (0, "blocking-transfer")])
def test_one_small_copy_a_launch_can_be_joined_only_if_it_moves_along(stride, rule):
    run = Run().repeat(20, lambda run, i: run.launch(MS).copy("Read", 8, 2 * MS, offset=stride * i))
    assert run.advise().stakes == {rule: (19 if stride else 20) * MS}


def test_a_large_blocking_copy_can_gain_only_what_kernels_could_hide():
    run = Run().repeat(20, lambda run, _: run.launch(MS).copy("Read", MIB, 10 * MS))
    assert run.advise().stakes == {"blocking-transfer": 20 * MS}


@pytest.mark.parametrize(("allocator", "blocks"), [("Managed", True), ("", False)])
def test_a_fill_blocks_only_where_the_host_sees_the_memory(allocator, blocks):
    run = Run().call(f"cudart:cudaMalloc{allocator}", exit=f"devPtr={DEVICE} bytes={MIB}")
    run.repeat(
        16,
        lambda run, _: run.launch(0).call(f"cudart:cudaMemset devPtr={DEVICE} count=8", 500 * US),
    )
    assert run.advise().stakes == ({"blocking-transfer": 8 * MS} if blocks else {})


@pytest.mark.parametrize("kind", ["cudaMemcpyHostToDevice", "cudaMemcpyDefault"])
@pytest.mark.parametrize(
    ("pinning", "exit"),
    [
        ("cudart:cudaGetLastError", ""),
        ("cudart:cudaMallocHost", f"ptr={HOST} bytes={8 * MIB}"),
        ("cuda:cuMemHostAlloc", f"pp={HOST} bytes={8 * MIB}"),
        (f"cudart:cudaHostRegister ptr={HOST} size={8 * MIB}", ""),
    ],
)
def test_asynchronous_copies_need_memory_that_some_api_has_pinned(kind, pinning, exit):
    def step(run, i):
        sides = f"dst={DEVICE + i * MIB} src={HOST + i * MIB}"
        run.call(f"cudart:cudaMemcpyAsync {sides} count={MIB} kind={kind}", MS)

    run = Run().call("cudart:cudaMalloc", exit=f"devPtr={DEVICE} bytes={8 * MIB}")
    stakes = run.call(pinning, exit=exit).repeat(5, step).advise().stakes
    assert stakes == ({"pageable-transfer": 5 * MS} if "Error" in pinning else {})


@pytest.mark.parametrize("lost", [True, False])
def test_memory_whose_fate_is_unknown_is_not_called_pageable(lost):
    run = (
        Run("lose 2")
        if lost
        else Run().call("cuda:cuMemHostAlloc", exit=f"pp={HOST} bytes={8 * MIB}")
    )
    run.call("cuda:cuDevicePrimaryCtxRelease_v2")
    for i in range(5):
        sides = f"dstDevice={DEVICE + i * MIB} srcHost={HOST + i * MIB}"
        run.call(f"cuda:cuMemcpyHtoDAsync_v2 {sides} ByteCount={MIB}", MS)
    assert not run.advise().rules


@pytest.mark.parametrize(("create", "found"), [("Create", False), ("CreateImmediate", True)])
def test_level_zero_copies_count_when_they_run_and_not_when_they_are_listed(create, found):
    def step(run, _):
        sides = f"dstptr={DEVICE} srcptr={HOST} size={MIB}"
        run.call(f"ze:zeCommandListAppendMemoryCopy hCommandList=0x50 {sides}", MS).compared()

    run = Run().call("ze:zeMemAllocDevice", exit=f"pptr={DEVICE} bytes={MIB}")
    run.call(f"ze:zeCommandList{create}", exit="phCommandList=0x50").repeat(3, step)
    assert run.advise().stakes == ({"redundant-transfer": 2 * MS} if found else {})


def synchronous(*lines, between=lambda run: run):
    return Run(*lines).repeat(
        11, lambda run, _: between(run.launch(MS, 100 * US).finish(MS + 300 * US))
    )


def test_a_wait_after_each_launch_costs_the_time_that_the_device_stands_still():
    advice = synchronous().advise()
    assert advice.stakes == {"sync-after-every-launch": 10 * 301 * US}
    assert advice["sync-after-every-launch"]["call"] == "clFinish"


@pytest.mark.parametrize(
    "between", [lambda run: run.copy("Read", MIB, US), lambda run: run.call("mpi:MPI_Barrier")]
)
def test_a_wait_whose_result_is_used_is_needed(between):
    assert not synchronous("use openmpi", between=between).advise().rules


def test_a_gap_is_blamed_on_what_the_host_did_in_it():
    advice = (
        Run("use openmpi").launch(MS).finish(MS).call("mpi:MPI_Recv", 50 * MS).launch(MS).advise()
    )
    assert advice.stakes == {"device-idle": 50 * MS}
    assert advice["device-idle"]["call"] == "clEnqueueNDRangeKernel"
    assert "mostly in MPI_Recv" in advice.details("device-idle")


@pytest.mark.parametrize(
    "run",
    [
        Run().copy("Write", MIB, MS).device(MS, MS, "opencl:transfer").work(90 * MS).launch(MS),
        Run().launch(MS).finish(MS).work(90 * MS).call("opencl:clFlush"),
        Run().launch(MS).launch(MS, delay=90 * MS).finish(91 * MS),
        Run().launch(MS).finish(90 * MS).launch(MS),
        Run().launch(MS).finish(MS).work(9 * MS).launch(MS),
        Run().launch(900 * MS).finish(900 * MS).work(40 * MS).launch(MS),
    ],
    ids=["setting up", "the end", "a compiler", "slow waking", "short", "a small share"],
)
def test_gaps_that_are_not_the_programs_fault_or_may_be_noise(run):
    assert not run.advise().rules


def test_a_moment_goes_to_one_rule_and_the_largest_comes_first():
    run = Run().repeat(3, lambda run, _: run.build(20 * MS).work(30 * MS).launch(0))
    advice = run.advise()
    assert advice.rules == ["device-idle", "rebuild-in-loop"]
    assert advice.stakes == {"device-idle": 60 * MS + 4 * US, "rebuild-in-loop": 40 * MS}


def test_host_and_device_that_take_turns_share_their_time_openly():
    run = Run().repeat(6, lambda run, _: run.launch(0).launch(5 * MS).finish(5 * MS).work(8 * MS))
    advice = run.advise()
    assert advice.stakes == {"device-idle": 40 * MS, "host-wait": 25 * MS}
    assert "counts this time too" in advice.details("host-wait")


@pytest.mark.parametrize(("kernel_us", "stakes"), [(19, {"low-device-use": 2100 * US}), (21, {})])
def test_low_use_is_under_half(kernel_us, stakes):
    run = Run().repeat(101, lambda run, _: run.launch(kernel_us * US).work((kernel_us + 20) * US))
    assert run.advise().stakes == stakes


def test_claims_of_many_threads_never_add_up_to_more_than_the_run():
    chance, lines = random.Random(8), []
    deeds = [
        Run.build,
        allocate,
        lambda run, ns: run.copy("Write", 8, ns).copy("Write", 8, ns),
        lambda run, ns: run.launch(ns // 20).finish(ns).launch(US).finish(ns),
    ]
    for thread in range(6):
        run = Run(f"thread {200 + thread}", start=MS + thread)
        run.names = 1000 * thread
        for _ in range(100):
            chance.choice(deeds)(run, chance.randrange(1, 3 * MS))
        lines += run.lines
    advice = advise(lines, "--all")
    claimed = sum(f["stake_ns"] for f in advice.findings if f["rule"] != "host-wait")
    assert advice.document["run_ns"] / 2 < claimed <= advice.document["run_ns"]


def test_a_run_longer_than_the_ledger_gives_the_same_estimate():
    lines = [f"process {300 + i}\n{US} = opencl:clFlush" for i in range(300)]
    run = Run(*lines).repeat(1001, lambda run, _: run.launch(MS, 100 * US).finish(MS + 300 * US))
    assert run.advise().stakes == {"sync-after-every-launch": 1000 * 301 * US}


def test_kernels_that_are_reported_too_late_stand_the_rules_down():
    run = Run(*(f"process {300 + i}\n{US} = opencl:clFlush" for i in range(300)))
    run.repeat(1000, lambda run, _: run.call("opencl:clEnqueueNDRangeKernel").finish(MS))
    advice = run.device(MS, 1000 * MS, cause=1).advise()
    assert not advice.rules
    assert "too late" in advice.stood_down["sync-after-every-launch"]


def test_with_no_device_times_a_wait_for_a_kernel_is_not_called_waste():
    def step(run, i):
        run.call("cudart:cudaMalloc", MS, f"devPtr={DEVICE} bytes=8").call(
            "cudart:cudaLaunchKernel"
        )
        run.call(f"cudart:cudaFree devPtr={DEVICE}", 50 * MS)

    advice = Run(f"{MS} hetrace:process mode=1 device=0").repeat(6, step).advise()
    assert advice.stakes == {"allocation-in-loop": 5 * MS}
    assert "--no-device" in advice.stood_down["device-idle"]


@pytest.mark.parametrize(("line", "reason"), [("lose 3", "lost"), ("host a stopped", "stopped")])
def test_a_hole_silences_the_rules_that_it_would_mislead(line, reason):
    advice = builds(3, MS, line).launch(MS).finish(MS).work(90 * MS).launch(MS).advise()
    assert advice.rules == ["rebuild-in-loop"]
    assert reason in advice.stood_down["device-idle"]
    assert reason in advice.stood_down["rebuild-in-loop"]
    assert advice.document["complete"] == (reason != "lost")


def test_ranks_that_waste_side_by_side_are_one_finding_at_the_worst():
    advice = advise(
        line for r in range(3) for line in builds(3, (1 + r) * MS, f"process {r + 1} {r}").lines
    )
    finding = advice["rebuild-in-loop"]
    assert (finding["stake_ns"], finding["rank"], finding["ranks"]) == (6 * MS, 2, [0, 1, 2])


def rank_of(rank, size, skew=0):
    run = Run("use openmpi", f"host n{rank * bool(skew)}", f"process {100 + rank} {rank}")
    run.work(rank * skew).call("mpi:MPI_Init", 0)
    run.lines.append(f"{run.now} mpi:world job=1 rank={rank} size={size}")
    return run


def meetings(steps, skew=0):
    """`steps` has each rank's milliseconds of work before each barrier."""
    lines = []
    for rank in range(len(steps[0])):
        run = rank_of(rank, len(steps[0]), skew)
        for work in steps:
            run.work(work[rank] * MS)
            run.call("mpi:MPI_Barrier comm=MPI_COMM_WORLD", (max(work) - work[rank]) * MS + US)
        lines += run.lines
    return advise(lines)


@pytest.mark.parametrize("skew", [0, 700 * MS])
def test_even_shares_would_finish_with_the_average_rank_whatever_the_clocks_say(skew):
    finding = meetings([(10, 50, 10, 10)] * 3, skew)["load-imbalance"]
    assert (finding["stake_ns"], finding["rank"], finding["ranks"]) == (90 * MS, 1, [0, 1, 2, 3])
    assert (finding["call"], finding["count"]) == ("MPI_Barrier", 3)


@pytest.mark.parametrize("steps", [[(10, 50), (50, 10)] * 3, [(100, 120)] * 9, [(1, 19)]])
def test_lateness_that_moves_about_or_is_slight_is_no_imbalance(steps):
    assert not meetings(steps).rules


def test_a_sender_that_is_always_late():
    data = "count=1 datatype=MPI_INT comm=MPI_COMM_WORLD"
    slow = rank_of(0, 2).repeat(
        3, lambda run, _: run.work(30 * MS).call(f"mpi:MPI_Send dest=1 {data}", 0)
    )
    fast = rank_of(1, 2).repeat(
        3, lambda run, _: run.work(10 * MS).call(f"mpi:MPI_Recv source=0 {data}", 20 * MS)
    )
    finding = advise(slow.lines + fast.lines)["load-imbalance"]
    assert (finding["stake_ns"], finding["rank"], finding["call"]) == (30 * MS, 0, "MPI_Recv")


def test_missing_ranks_stand_imbalance_down():
    assert "not traced" in rank_of(0, 2).advise().stood_down["load-imbalance"]


@pytest.mark.parametrize(("task", "stakes"), [(False, {"load-imbalance": 20 * MS}), (True, {})])
def test_threads_are_judged_by_their_work_and_not_by_when_they_leave(task, stakes):
    lines = []
    for index, (work, leaves) in enumerate([(50, 52), (10, 300)]):
        lines += [
            f"thread {200 + index}",
            f"{MS} > openmp:implicit_task parallel_id=1 actual_parallelism=2 index={index}",
            f"{MS + work * MS} > openmp:implicit_barrier",
            *["= openmp:task"] * (task and index),
            f"{leaves * MS} <",
            "<",
        ]
    assert advise(lines).stakes == stakes
