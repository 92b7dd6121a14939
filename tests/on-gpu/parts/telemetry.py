"""--telemetry on a busy GPU, against what nvidia-smi reads meanwhile."""

from collections import Counter

from parts.identity import pci
from runs import near
from traces import RECORDS

ORDER = 26
SAMPLES = 20

# Our counter: nvidia-smi's field, its unit in ours, and how far the two may differ, as an amount
# and a share. The margin of memory is less than what the driver reserves, which is not "used".
COUNTERS = {
    "memory_bytes": ("memory.used", 1 << 20, 64 << 20, 0),
    "busy_percent": ("utilization.gpu", 1, 10, 0),
    "clock_mhz": ("clocks.sm", 1, 0, 0.1),
    "memory_clock_mhz": ("clocks.mem", 1, 0, 0.1),
    "power_milliwatts": ("power.draw", 1000, 0, 0.25),
}


def samples_while_busy(trace):
    since = trace.marks.get("busy", float("inf"))
    samples = trace.instants("counter")
    return [s for s in samples if s["source"].startswith("nvml:") and s["time_ns"] > since]


def has_settled(trace):
    """Whether the GPU has been busy for so long that averages no longer change."""
    samples = Counter((sample["source"], sample["name"]) for sample in samples_while_busy(trace))
    return max(samples.values(), default=0) >= SAMPLES


def check_counters(run):
    stop = run.folder / "stop"
    trace = run.start_recording(run.native("driver", "busy", stop), "--telemetry")
    run.watch(trace, has_settled, 30)
    gpus = run.gpus("name", "pci.bus_id", *(field for field, *_ in COUNTERS.values()))
    stop.touch()
    run.finish_recording(trace)
    run.expect_whole(trace)
    run.expect_source(trace, RECORDS)

    sources = [s for s in trace.instants("counter_source") if s["source"].startswith("nvml:")]
    found = {pci(source["address"]): source["name"] for source in sources}
    run.expect("devices", found, {pci(gpu["pci.bus_id"]): gpu["name"] for gpu in gpus})
    samples = samples_while_busy(trace)
    for gpu in gpus:
        own = {s["source"] for s in sources if pci(s["address"]) == pci(gpu["pci.bus_id"])}
        for name, (field, unit, amount, share) in COUNTERS.items():
            values = sorted(s["value"] for s in samples if s["source"] in own and s["name"] == name)
            if not gpu[field].replace(".", "").isdigit():
                run.note(f"nvidia-smi gives {gpu[field]} for {field}")
                continue
            theirs = float(gpu[field]) * unit
            median = values[len(values) // 2] if values else None
            run.expect(f"the median of {name}", median, near(theirs, amount + share * theirs))
