"""Calls `work` from threads of every origin, and from children of every start method."""

import _thread
import ctypes
import multiprocessing
import threading


def work():
    pass


def repeat(times, done=None):
    for _ in range(times):
        work()
    if done:
        done.release()


def foreign_thread():
    libc, thread = ctypes.CDLL(None), ctypes.c_ulong()
    body = ctypes.CFUNCTYPE(None, ctypes.c_void_p)(repeat)
    libc.pthread_create(ctypes.byref(thread), None, body, ctypes.c_void_p(4))
    libc.pthread_join(thread, None)


if __name__ == "__main__":
    repeat(1)
    workers = [
        multiprocessing.get_context(method).Process(target=repeat, args=(times,))
        for method, times in [("fork", 5), ("spawn", 6), ("forkserver", 7)]
    ]
    for worker in [*workers, threading.Thread(target=repeat, args=(2,))]:
        worker.start()
        worker.join()
    done = threading.Semaphore(0)
    _thread.start_new_thread(repeat, (3, done))
    done.acquire()
    foreign_thread()
