"""The device's name, UUID and PCI address, against nvidia-smi's."""

import re

ORDER = 25


def pci(address):
    """nvidia-smi writes a longer domain, and in capitals."""
    return ":".join(f"{int(number, 16):x}" for number in re.findall("[0-9a-fA-F]+", address))


def uuid(text):
    return text.lower().replace("gpu-", "").replace("-", "")


def check_device(run, api):
    known = [
        (g["name"], uuid(g["uuid"]), pci(g["pci.bus_id"]))
        for g in run.gpus("name", "uuid", "pci.bus_id")
    ]
    trace = run.record(run.native(api, "leave"))
    used = {work["device"] for work in trace.work}
    devices = [d for d in trace.instants("device") if d["api"] == "cuda" and d["device"] in used]
    found = [(d["name"], uuid(d["uuid"]), pci(d["address"])) for d in devices]
    run.expect(
        "the device that did the work", found, [gpu for gpu in known if gpu in found] or known[:1]
    )
