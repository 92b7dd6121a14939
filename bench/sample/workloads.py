"""Usage: workloads.py WORKLOAD SECONDS IDLE_THREADS. Prints its figure, and its own CPU time."""

from __future__ import annotations

import hashlib
import sys
import threading
import time
from typing import Callable

DEPTH = 30
GAP_NS = 3000


def fibonacci(n: int) -> int:
    return n if n < 2 else fibonacci(n - 1) + fibonacci(n - 2)


def speed(seconds: float) -> float:
    """Seconds for each round of calls."""
    start, rounds = time.perf_counter(), 0
    while time.perf_counter() - start < seconds:
        fibonacci(18)
        rounds += 1
    return (time.perf_counter() - start) / rounds


def gaps(seconds: float) -> float:
    """The share of the time in which the thread stood still, whatever the core's speed."""
    clock, lost = time.perf_counter_ns, 0
    last = clock()
    end = last + seconds * 1e9
    while last < end:
        now = clock()
        if now - last > GAP_NS:
            lost += now - last
        last = now
    return lost / (seconds * 1e9)


def three_quarters(seconds: float) -> None:
    end = time.thread_time() + seconds
    while time.thread_time() < end:
        fibonacci(12)


def one_quarter(seconds: float) -> None:
    end, data = time.thread_time() + seconds, bytes(50_000)
    while time.thread_time() < end:
        hashlib.sha512(data)


def split(seconds: float) -> float:
    for _ in range(7):
        three_quarters(seconds * 0.75 / 7)
        one_quarter(seconds * 0.25 / 7)
    return 0


def under(depth: int, work: Callable[[float], float]) -> float:
    return under(depth - 1, work) if depth else work(float(sys.argv[2]))


if __name__ == "__main__":
    for _ in range(int(sys.argv[3])):
        threading.Thread(target=time.sleep, args=(3600,), daemon=True).start()
    time.sleep(0.1)  # for each tool to attach
    print("figures", under(DEPTH, globals()[sys.argv[1]]), time.process_time())
