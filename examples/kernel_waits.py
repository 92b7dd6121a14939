"""An analysis with babeltrace2's Python bindings: how long each kernel waited after its launch.

python3 kernel_waits.py TRACE
"""

from __future__ import annotations

import sys
from collections import defaultdict

import bt2  # type: ignore[import-not-found, import-untyped, unused-ignore]


def kernel_waits(path: str) -> dict[str, list[int]]:
    launches: dict[tuple[str, int], int] = {}
    next_id: dict[int, int] = {}
    waits = defaultdict(list)
    for message in bt2.TraceCollectionMessageIterator(path):
        if isinstance(message, bt2._PacketBeginningMessageConst):
            # An entry's correlation id is its place in its stream. Through LTTng it is in `_id`.
            stream, context = message.packet.stream, message.packet.context_field
            if "first_event" in context:
                next_id[stream.addr] = stream.id << 40 | int(context["first_event"])
        if not isinstance(message, bt2._EventMessageConst):
            continue
        event = message.event
        if event.stream.addr in next_id:
            number = next_id[event.stream.addr]
            next_id[event.stream.addr] += 1
        else:
            number = int(event["_id"])
        host = str(event.stream.trace.environment["hostname"])
        kind, _, roles = event.cls.emf_uri.partition("?")
        if kind == "hetrace:entry" and "device=1" in roles.split("&"):
            launches[host, number] = message.default_clock_snapshot.ns_from_origin
        elif event.name == "hetrace:retire":
            launches.pop((host, int(event["correlation_id"])), None)
        elif kind == "hetrace:device" and "class=launch" in roles.split("&"):
            launched = launches.get((host, int(event["correlation_id"])))
            if launched:
                waits[str(event["name"])].append(int(event["begin_ns"]) - launched)
    return waits


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    for name, times in sorted(kernel_waits(sys.argv[1]).items()):
        print(f"{name}: {len(times)} launches, longest wait {max(times) / 1000:.1f} us")
