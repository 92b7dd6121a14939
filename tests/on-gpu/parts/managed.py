"""Managed memory: the pages that migrate, when prefetched and on demand."""

from runs import Between
from traces import counts

ORDER = 80


def migrate(run, api, how, directions):
    trace = run.record(run.native(api, "managed", how))
    run.expect("kernels", counts(trace.kernels()), {"tick": 1})

    # The driver moves whole blocks, and may move one that it then has to move again.
    size = trace.report["bytes"]
    for name in (f"page migration {direction}" for direction in directions):
        run.expect(f"bytes of {name}", trace.bytes_moved().get(name, 0), Between(size, 2 * size))


def check_prefetch(run, api):
    migrate(run, api, "prefetch", ["host to device"])


def check_on_demand(run, api):
    migrate(run, api, "demand", ["host to device", "device to host"])
