"""A host's process log and switch log, written as docs/trace-format.md lays them out."""

import struct

LAUNCHED, FORKED, EXECUTED, SIGNALLED, REAPED, STOPPED, CONTINUED = range(1, 8)

# Where struct ht_session_page counts the entries of the two logs.
COUNTS_OFFSET = 116


def process_entry(ticks, change, pid, other, value, name=""):
    return struct.pack("<QIiii40s", ticks, change, pid, other, value, name.encode())


def log_files(processes=(), switches=()):
    page = bytearray(b"HTS1" + bytes(8192))
    struct.pack_into("<II", page, COUNTS_OFFSET, len(processes), len(switches))
    return {
        ".session": bytes(page),
        ".processes": b"".join(process_entry(*entry) for entry in processes),
        ".switches": b"".join(struct.pack("<QII", *entry) for entry in switches),
    }


def add_logs(trace, processes=(), switches=()):
    for name, data in log_files(processes, switches).items():
        (trace.host / name).write_bytes(data)
    return trace
