"""Checks that stock babeltrace2 reads a trace, and sees in it just what our reader does."""

import json

from harness import BIN, Trace, hetrace, run, wait_until

SUFFIXES = {"entry": "_entry", "exit": "_exit"}

# Half a millisecond of calibration leaves an error of well under this, which our reader removes.
RATE_ERROR = 0.005

# Comparing takes 50 us an event, so of a larger trace only the events' number is compared.
MOST_COMPARED = 45000


def is_blank(value):
    if isinstance(value, (dict, list)):
        return all(map(is_blank, value.values() if isinstance(value, dict) else value))
    return not value


def same(ours, theirs):
    if isinstance(ours, dict):
        shown = [key for key in theirs if not key.startswith(("_", "padding_at_"))]
        return set(shown) == set(ours) and all(same(ours[key], theirs[key]) for key in ours)
    if ours is None:
        return is_blank(theirs)
    if isinstance(ours, list):
        return len(ours) == len(theirs) and all(map(same, ours, theirs))
    return ours == (bytes(theirs).hex() if isinstance(theirs, list) else theirs)


def our_events(folder):
    for event in Trace(folder).events(options=["--raw"]):
        name = f"{event['api']}:{event['name']}{SUFFIXES.get(event['kind'], '')}"
        rank = -1 if event["rank"] is None else event["rank"]
        key = [event["pid"], event["tid"], rank, event["ticks"], name]
        yield [*key, event["time_ns"], event["fields"]]


def their_events(folder):
    text = run(BIN / "ctf_dump", folder).stdout.encode(errors="surrogateescape")
    return [json.loads(line) for line in text.decode(errors="replace").split("\n")[:-1]]


def check_host(folder):
    ours = sorted(our_events(folder), key=lambda event: event[:5])
    theirs = sorted(their_events(folder), key=lambda event: event[:5])
    assert len(ours) == len(theirs)
    start = min((event[5] for event in ours), default=0)
    for mine, other in zip(ours, theirs):
        assert mine[:5] == other[:5] and same(mine[6], other[6]), f"{mine} != {other}"[:2000]
        assert abs(mine[5] - other[5]) < 10**7 + (mine[5] - start) * RATE_ERROR


def check_trace(path):
    hosts = [file.parent for file in path.glob("*/metadata")]
    if not Trace(path).tally()["complete"]:
        # A helper of a launcher that was killed may not yet have had a core to die on.
        wait_until(lambda: "being recorded" not in hetrace("repair", path, status=None).stderr)
        hetrace("repair", path)
    assert run("babeltrace2", path, "-o", "dummy").stderr == ""
    for folder in hosts:
        if (events := Trace(folder).tally()["events"]) <= MOST_COMPARED:
            check_host(folder)
        else:
            counted = run("babeltrace2", folder, "-c", "sink.utils.counter", "-p", "step=+0")
            assert f" {events} Event messages" in counted.stdout
