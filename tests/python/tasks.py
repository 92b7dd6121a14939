"""Ranges in code that takes turns on a thread. Prints what timers inside and around each say.

Each kernel is named after the range that it is launched in.
"""

import asyncio
import contextlib
import inspect
import json
import sys
import time

import hetrace

inside, around = {}, {}


@contextlib.contextmanager
def timed(name, lengths=inside):
    start = time.monotonic_ns()
    try:
        yield
    finally:
        lengths.setdefault(name, []).append(time.monotonic_ns() - start)


def launch(name):
    pass


if "--kernels" in sys.argv:
    import pyopencl as cl

    queue = cl.CommandQueue(cl.create_some_context(interactive=False))
    NAMES = ["one", "two", "plain", "outer"]
    source = "".join(f"kernel void in_{name}() {{}}" for name in NAMES)
    kernels = {k.function_name: k for k in cl.Program(queue.context, source).build().all_kernels()}

    def launch(name):
        kernels[f"in_{name}"](queue, (1,), None).wait()


def coroutines():
    shared = hetrace.range("shared")

    class Wrapper:
        def __enter__(self):
            self.range = hetrace.range("wrapped")
            self.range.__enter__()

        def __exit__(self, *exception):
            self.range.__exit__(*exception)

    @contextlib.contextmanager
    def managed():
        with hetrace.range("managed"):
            yield

    async def block(scope, name, seconds):
        with timed(name, around), scope, timed(name):
            await asyncio.sleep(seconds)

    @hetrace.range("decorated")
    async def decorated():
        with timed("decorated"):
            return await asyncio.sleep(0.15, "result")

    async def main():
        doomed = asyncio.ensure_future(block(hetrace.range("cancelled"), "cancelled", 60))
        results = await asyncio.gather(
            block(hetrace.range("short"), "short", 0.01),
            block(shared, "shared", 0.05),
            block(Wrapper(), "wrapped", 0.1),
            decorated(),
            block(managed(), "managed", 0.2),
            block(shared, "shared", 0.25),
            block(hetrace.range("long"), "long", 0.3),
        )
        doomed.cancel()
        assert results[3] == "result" and inspect.iscoroutinefunction(decorated)

    asyncio.run(main())


def generators():
    def block(name):
        with timed(name, around), hetrace.range(name), timed(name):
            yield

    @hetrace.range("echo")
    def echo():
        with timed("echo"):
            try:
                yield (yield)
            except KeyError:
                return "caught"

    def forward():
        assert (yield from echo()) == "caught"
        yield

    first, second, third = block("first"), block("second"), forward()
    for generator in (first, second, third):
        next(generator)
        time.sleep(0.05)
    assert third.send("sent") == "sent" and inspect.isgeneratorfunction(echo)
    first.close()
    time.sleep(0.1)
    third.throw(KeyError())
    time.sleep(0.1)
    list(second)


def async_generators():
    @hetrace.range("stream")
    async def stream():
        with timed("stream"):
            try:
                yield (yield)
            except KeyError:
                yield "caught"
            finally:
                await asyncio.sleep(0.05)

    async def drain():
        assert [item async for item in stream()] == [None, None]

    async def main():
        closed, left_open = kept[:] = stream(), stream()
        await asyncio.gather(closed.asend(None), left_open.asend(None), drain())
        assert await closed.asend("sent") == "sent" and await closed.athrow(KeyError()) == "caught"
        await closed.aclose()

    kept = []
    assert inspect.isasyncgenfunction(stream)
    asyncio.run(main())


def greenlets():
    import gevent

    def block(name, seconds):
        with timed(name, around), hetrace.range(name), timed(name):
            gevent.sleep(seconds)

    with hetrace.range("all"), timed("all"):
        gevent.joinall([gevent.spawn(block, "short", 0.05), gevent.spawn(block, "long", 0.2)])


def launches():
    @hetrace.range("plain")
    def plain():
        launch("plain")

    async def task(name):
        with hetrace.range(name):
            for _ in range(3):
                await asyncio.sleep(0)
                launch(name)
            plain()
        launch("outer")

    async def main():
        await asyncio.gather(task("one"), task("two"))

    @hetrace.range("one")
    def batches():
        for _ in range(3):
            yield launch("one")

    with hetrace.range("outer"):
        asyncio.run(main())
        source = batches()
        for _ in range(4):
            with hetrace.range("two"):
                next(source, None)
                launch("two")
            launch("outer")


with timed("everything", around):
    globals()[sys.argv[1]]()
print(json.dumps([inside, around]))
