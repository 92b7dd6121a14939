"""Every kind of call, under cProfile if given a file to write, and else between start and stop."""

import contextlib
import cProfile
import sys

import hetrace


def fibonacci(n):
    return n if n < 2 else fibonacci(n - 1) + fibonacci(n - 2)


def numbers(count):
    yield from range(count)


def delegating():
    with contextlib.suppress(KeyError):
        yield from numbers(5)
    yield "caught"


class Pause:
    def __await__(self):
        yield


async def inner():
    await Pause()
    return 1


async def outer():
    return await inner() + await inner()


def fails(depth):
    return fails(depth - 1) if depth else {}.pop("missing")


class Stack(list):
    def push(self, item):
        super().append(item)

    @property
    def größe(self):
        return len(self)

    def __add__(self, other):
        return sorted([*self, other], key=lambda item: -item)


def main():
    fibonacci(6)
    sum(n * n for n in numbers(4))
    generator = delegating()
    next(generator)
    generator.throw(KeyError)
    generator.close()
    coroutine = outer()
    with contextlib.suppress(StopIteration):
        while True:
            coroutine.send(None)
    with contextlib.suppress(KeyError):
        fails(3)
    stack = Stack()
    push = stack.extend
    push([1, 2])
    stack.push(stack.größe)
    dict.fromkeys(stack + 3)
    str.maketrans("a", "b")
    max(*stack)
    for number in range(3):
        exec(compile(f"def made_{number}(): pass\nmade_{number}()", f"made{number}.py", "exec"), {})


if sys.argv[1:]:
    profile = cProfile.Profile()
    profile.runcall(main)
    profile.dump_stats(sys.argv[1])
else:
    with hetrace.tracing():
        main()
