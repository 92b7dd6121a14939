"""Call-heavy loops. Prints how many nanoseconds one takes, alone or under a peer."""

from __future__ import annotations

import cProfile
import importlib
import sys
import time
from typing import Iterator


def fibonacci(n: int) -> int:
    return n if n < 2 else fibonacci(n - 1) + fibonacci(n - 2)


def recursion(calls: int) -> None:
    for _ in range(calls // 1973):
        fibonacci(15)


def builtins(calls: int) -> None:
    stack: list[int] = []
    for _ in range(calls // 3):
        stack.append(len(stack))
        stack.pop()


class Shape:
    def __init__(self, side: int) -> None:
        self.side = side

    def area(self) -> int:
        return abs(self.side) ** 2


def shapes(count: int) -> Iterator[Shape]:
    for side in range(count):
        yield Shape(side % 100)


def mixed(calls: int) -> None:
    """A generator, a constructor, a method and a builtin."""
    for shape in shapes(calls // 4):
        shape.area()


def no_calls(rounds: int) -> None:
    """What the others are weighed against in a profile."""
    total = 0
    for number in range(rounds):
        total += number * number % 7


WORKLOADS = {work.__name__: work for work in (recursion, builtins, mixed, no_calls)}


def main(workload: str, calls: int, clock: str, peer: str) -> None:
    # Each peer stays on to the end, and never writes its results: only its hook is timed.
    if peer == "cProfile":
        profiler = cProfile.Profile()
        profiler.enable()
    elif peer == "viztracer":
        viztracer = importlib.import_module("viztracer")
        tracer = viztracer.VizTracer(tracer_entries=2 * calls, verbose=0)
        tracer.start()
    now = time.thread_time_ns if clock == "cpu" else time.perf_counter_ns
    start = now()
    WORKLOADS[workload](calls)
    print(now() - start)


if __name__ == "__main__":
    main(sys.argv[1], int(sys.argv[2]), sys.argv[3], sys.argv[4])
