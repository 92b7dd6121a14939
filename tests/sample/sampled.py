"""Python programs whose stacks are known. The arguments are a function's name, and seconds."""

import hashlib
import multiprocessing
import sys
import threading
import time

SECONDS = float(sys.argv[2])


def add(a, b):
    return a + b


def burn(seconds):
    end = time.thread_time() + seconds
    while time.thread_time() < end:
        for i in range(2000):
            add(i, 1)


def three_quarters():
    """Never at rest: a call begins or ends every few dozen nanoseconds."""
    burn(SECONDS * 3 / 8)


def one_quarter():
    """At rest, in C."""
    end, data = time.thread_time() + SECONDS / 8, bytes(100_000)
    while time.thread_time() < end:
        hashlib.sha512(data)


def split():
    for _ in range(2):
        three_quarters()
        one_quarter()


class Größe:
    def __init__(self):
        sorted([1], key=self.名前)  # calls back

    def 名前(self, _):
        for _ in steps():
            pass


def steps():
    burn(SECONDS)  # runs
    yield


def nap():
    time.sleep(
        SECONDS,
    )


def mixed():
    thread = threading.Thread(target=nap)
    thread.start()
    Größe()
    thread.join()


def children():
    for method, work in (("fork", three_quarters), ("spawn", one_quarter)):
        child = multiprocessing.get_context(method).Process(target=work)
        child.start()
        child.join()


def linger():
    print("ready", flush=True)
    sys.stdin.read()  # lingers


if __name__ == "__main__":
    globals()[sys.argv[1]]()
