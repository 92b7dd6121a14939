"""A host's logs of processes, switches and devices, as docs/trace-format.md lays them out."""

import struct

LAUNCHED, FORKED, EXECUTED, SIGNALLED, REAPED, STOPPED, CONTINUED = range(1, 8)

# Where struct ht_session_page counts the entries of the three logs.
COUNTS_OFFSET = 116


def process_entry(ticks, change, pid, other, value, name=""):
    return struct.pack("<QIiii40s", ticks, change, pid, other, value, name.encode())


def device_entry(process, api, number, unmasked=None, uuid="", address="", part="", name="GPU"):
    numbers = (process, number, number if unmasked is None else unmasked)
    return struct.pack(
        "<III16s40s20s16s88s", *numbers, *map(str.encode, (api, uuid, address, part, name))
    )


def log_files(processes=(), switches=(), devices=()):
    page = bytearray(b"HTS1" + bytes(8192))
    struct.pack_into("<III", page, COUNTS_OFFSET, len(processes), len(switches), len(devices))
    return {
        ".session": bytes(page),
        ".processes": b"".join(process_entry(*entry) for entry in processes),
        ".switches": b"".join(struct.pack("<QII", *entry) for entry in switches),
        ".devices": b"".join(devices),
    }


def add_logs(trace, processes=(), switches=(), devices=()):
    for name, data in log_files(processes, switches, devices).items():
        (trace.host / name).write_bytes(data)
    return trace
