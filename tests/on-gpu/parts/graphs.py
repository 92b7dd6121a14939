"""A captured graph: each node of each launch, with its ids, stream and range."""

from collections import Counter

from traces import counts

ORDER = 21


def check_nodes(run, api):
    trace = run.record(run.native(api, "graph"))
    nodes = trace.kernels("node")
    run.expect("kernels", counts(trace.kernels()), {"tick": 1, "node": 30})
    launches = (
        trace.calls("cuda", "cuGraphLaunch")
        if api == "driver"
        else trace.calls("cudart", "cudaGraphLaunch")
    )
    run.expect("calls that launch the graph", launches, 10)
    for field, wanted in (("graph", [30]), ("node", [10] * 3), ("correlation_id", [3] * 10)):
        shared = Counter(node[field] for node in nodes if node[field])
        run.expect(f"kernels with each {field}", list(shared.values()), wanted)
    run.expect("their range", {node["range"] for node in nodes}, {"replay"})
    queues = {tick["queue"] for tick in trace.kernels("tick")}
    run.expect(
        "their queue, as the stream's other kernel", {node["queue"] for node in nodes}, queues
    )
