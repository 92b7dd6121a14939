"""Packing the folders of failed checks into one archive that never passes its limit.

Each piece is a gzip member of its own, which makes its size known before it is let in.
"""

import gzip
import io
import os
import tarfile
from contextlib import suppress

LIMIT = 15 << 20
LOG_END = 128 << 10

# Compressing more than this would take longer than it is likely to be worth.
LARGEST_TRACE = 256 << 20
ROOM_FOR_THE_LIST = 128 << 10


def entry(name, data):
    header = tarfile.TarInfo(str(name))
    header.size = len(data)
    return header.tobuf(errors="surrogateescape") + data + bytes(-len(data) % tarfile.BLOCKSIZE)


def both_ends(path):
    with path.open("rb") as file:
        size = os.fstat(file.fileno()).st_size
        if size <= 2 * LOG_END:
            return file.read(size)
        head = file.read(LOG_END)
        file.seek(size - LOG_END)
        return head + b"\n[%d bytes are left out]\n" % (size - 2 * LOG_END) + file.read(LOG_END)


def files_in(folder):
    return sorted(path for path in folder.rglob("*") if path.is_file())


def size_of(folder):
    return sum(path.stat().st_size for path in files_in(folder))


def compressed(paths, root, read, room):
    """None if it does not fit."""
    packed = io.BytesIO()
    with gzip.GzipFile(fileobj=packed, mode="wb", compresslevel=4) as member:
        for path in paths:
            with suppress(OSError):
                member.write(entry(path.relative_to(root), read(path)))
            if packed.tell() > room:
                return None
    return packed.getvalue() if packed.tell() <= room else None


def pack(folders, root, destination):
    """Returns the names of what is left out. A trace goes in whole or not at all.

    Errors and short logs come first, then traces, then long logs: of each, the smallest first.
    """
    pieces = []
    for folder in folders:
        for path in folder.iterdir():
            if path.is_file():
                size = path.stat().st_size
                pieces.append((0 if size <= LOG_END or path.suffix == ".err" else 2, size, path))
            elif path.name.endswith("-trace"):
                pieces.append((1, size_of(path), path))

    members, left_out, room = [], [], LIMIT - ROOM_FOR_THE_LIST
    for _, size, path in sorted(pieces):
        if path.is_file():
            member = compressed([path], root, both_ends, room)
        else:
            wanted = size <= LARGEST_TRACE and size <= 50 * room
            member = wanted and compressed(files_in(path), root, type(path).read_bytes, room)
        if member:
            members.append(member)
            room -= len(member)
        else:
            left_out.append(str(path.relative_to(root)))

    names = "".join(f"{name}\n" for name in left_out).encode()[: ROOM_FOR_THE_LIST // 2]
    ending = (entry("left-out.txt", names) if names else b"") + bytes(2 * tarfile.BLOCKSIZE)
    unfinished = destination.with_suffix(".new")
    unfinished.write_bytes(b"".join(members) + gzip.compress(ending))
    unfinished.replace(destination)
    return left_out
