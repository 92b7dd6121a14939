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


WORKLOADS = {"recursion": recursion, "builtins": builtins, "mixed": mixed}


def main(workload: str, calls: int, peer: str) -> None:
    # Each peer stays on to the end, and never writes its results: only its hook is timed.
    if peer == "cProfile":
        profiler = cProfile.Profile()
        profiler.enable()
    elif peer == "viztracer":
        viztracer = importlib.import_module("viztracer")
        tracer = viztracer.VizTracer(tracer_entries=2 * calls, verbose=0)
        tracer.start()
    start = time.perf_counter_ns()
    WORKLOADS[workload](calls)
    print(time.perf_counter_ns() - start)


if __name__ == "__main__":
    main(sys.argv[1], int(sys.argv[2]), sys.argv[3])
