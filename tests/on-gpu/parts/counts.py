"""Calls, kernels and copies, against their known numbers and shapes."""

from collections import Counter

from traces import counts

ORDER = 10
DATA_BYTES, PAGEABLE_BYTES = 256 << 10, 4096
MOVED = {
    "fill": DATA_BYTES,
    "copy host to device": DATA_BYTES + PAGEABLE_BYTES,
    "copy device to host": DATA_BYTES,
}

# nvcc 13 compiles <<<...>>> to a call of the second name. That jumps to the first, which is the one
# that CUPTI reports of a static runtime.
RUNTIME_LAUNCHES = ("cudaLaunchKernel", "__cudaLaunchKernel")


def expect_work(run, trace):
    """What the scenario `work` must give, whatever times it."""
    kernels = trace.kernels()
    run.expect("kernels", dict(Counter(k["name"] for k in kernels)), {"tick(int*)": 1000})
    shapes = {(*k["grid"], *k["block"], k["shared_bytes"]) for k in kernels}
    run.expect("grid, block and shared bytes", shapes, {(2, 1, 1, 64, 1, 1, 1024)})
    run.expect("bytes", trace.bytes_moved(), MOVED)
    launches = {e.get("correlation_id") for e in trace.events("entry") if "Launch" in e["name"]}
    causes = {kernel["correlation_id"] for kernel in kernels} - {None, 0}
    run.expect("launches that a kernel leads back to", len(causes & launches), 1000)


def check_work(run, api):
    trace = run.record(run.native(api, "work"))
    expect_work(run, trace)
    if api == "driver":
        run.expect("calls of cuLaunchKernel", trace.calls("cuda", "cuLaunchKernel"), 1000)
    else:
        run.expect("calls of cudaLaunchKernel", trace.calls("cudart", *RUNTIME_LAUNCHES), 1000)
        run.expect("calls of cudaMemcpyAsync", trace.calls("cudart", "cudaMemcpyAsync"), 2)
        launches = {
            name: row["calls"] for name, row in trace.rows("cuda").items() if "Launch" in name
        }
        run.expect(f"the driver's launches inside them, {launches}", sum(launches.values()), 1000)

    # CUPTI may round a kernel's registers up to the number that the device sets aside.
    registers = trace.report["registers"]
    found = {kernel["registers"] for kernel in trace.kernels()}
    rounded = max(16, -(-registers // 8) * 8)
    run.expect("registers", found, {rounded} if rounded in found else {registers})
    copies = (work for work in trace.work if work["name"] == "copy host to device")
    memory = Counter()
    for copy in copies:
        memory[copy["host_memory"]] += copy["bytes"]
    run.expect("host memory", dict(memory), {"pinned": DATA_BYTES, "pageable": PAGEABLE_BYTES})


def check_clusters(run, api):
    trace = run.record(run.native(api, "cluster"))
    run.expect("kernels", counts(trace.kernels()), {"tick": 1})
    if size := trace.report["cluster"]:
        run.expect("cluster", [kernel["cluster"] for kernel in trace.kernels()], [[size, 1, 1]])
    else:
        run.note("this GPU has no clusters")
