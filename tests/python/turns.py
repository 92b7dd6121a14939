"""Greenlets or asyncio's tasks that take turns. Prints how long each ran, and both together."""

import asyncio
import json
import sys
import time

ran = {"light": 0, "heavy": 0}


def work(name, seconds):
    start = time.monotonic_ns()
    time.sleep(seconds)
    ran[name] += time.monotonic_ns() - start


if sys.argv[1] == "asyncio":

    async def turns(name, seconds):
        for _ in range(5):
            work(name, seconds)
            await asyncio.sleep(0)

    async def light():
        await turns("light", 0.002)

    async def heavy():
        await turns("heavy", 0.04)

    async def main():
        await asyncio.gather(light(), heavy())

    began = time.monotonic_ns()
    asyncio.run(main())
else:
    import greenlet

    def turns(name, seconds):
        for _ in range(5):
            work(name, seconds)
            give_way(name)

    def light():
        turns("light", 0.002)

    def heavy():
        turns("heavy", 0.04)

    def give_way(name):
        if sys.argv[1] == "gevent":
            gevent.sleep(0)
        else:
            (second if name == "light" else first).switch()

    if sys.argv[1] == "gevent":
        import gevent

        began = time.monotonic_ns()
        gevent.joinall([gevent.spawn(light), gevent.spawn(heavy)])
    else:
        first, second = greenlet.greenlet(light), greenlet.greenlet(heavy)
        began = time.monotonic_ns()
        first.switch()
        second.switch()
print(json.dumps([ran, time.monotonic_ns() - began]))
