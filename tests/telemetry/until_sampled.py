"""A program that runs until a counter of its own trace has been sampled some more times.

Usage: until_sampled.py HETRACE TIMES SOURCE/NAME...
"""

import json
import subprocess
import sys
import time
from collections import Counter


def count_samples(hetrace):
    command = [hetrace, "print", "trace", "--format", "jsonl"]
    text = subprocess.run(command, capture_output=True, env={"HETRACE_SESSION": ""}).stdout
    events = (e["fields"] for e in map(json.loads, text.splitlines()) if e["name"] == "counter")
    return Counter(f"{fields['source']}/{fields['name']}" for fields in events)


def wait(hetrace, times, *counters):
    deadline = time.monotonic() + 60
    start = now = count_samples(hetrace)
    while any(now[counter] < start[counter] + int(times) for counter in counters):
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.05)
        now = count_samples(hetrace)


if __name__ == "__main__":
    wait(*sys.argv[1:])
