"""Finished device work keeps its times when a process leaves by _exit, quick_exit or exec."""

import sys
from pathlib import Path

import pytest

from harness import BIN, record, record_unnoticed

LEAVING = BIN / "leaving"
FILLS = 50
SOURCES = {
    "opencl": {},
    "pairs": {"HETRACE_CUPTI": "off"},
    "cupti": {"HETRACE_CUPTI": BIN / "stand-ins/libcupti.so.13"},
}
EXECS = ["execv", "execvp", "execve", "execvpe", "execl", "execlp", "execle", "fexecve", "execveat"]

PYTHON_WORKER = """
import multiprocessing, threading
def work():
    import numpy, pyopencl as cl
    queue = cl.CommandQueue(cl.create_some_context(interactive=False))
    buffer, done = cl.Buffer(queue.context, 0, 64), threading.Event()
    for i in range(50):
        last = cl.enqueue_fill_buffer(queue, buffer, numpy.int32(i), 0, 64)
    last.set_callback(cl.command_execution_status.COMPLETE, lambda status: done.set())
    queue.flush()
    done.wait()
    globals().update(locals())
worker = multiprocessing.get_context("fork").Process(target=work)
worker.start()
worker.join()
"""


def timed(scenario, source, way):
    trace = record_unnoticed(LEAVING, scenario, source, way, env=SOURCES[source])
    return sum(trace.calls("device").values())


@pytest.mark.parametrize("way", ["exit", "_exit", "_Exit", "quick_exit", *EXECS])
def test_each_way_of_leaving(way):
    assert timed("plainly", "pairs", way) == FILLS


@pytest.mark.parametrize("source", SOURCES)
@pytest.mark.parametrize(
    ("scenario", "way", "rounds"),
    [
        ("in_a_handler", "_exit", 1),
        ("in_a_child", "_exit", 1),
        ("after_children", "execv", 1),
        ("after_a_failed_exec", "execv", 2),
    ],
)
def test_each_source_of_times(source, scenario, way, rounds):
    assert timed(scenario, source, way) == rounds * FILLS


def test_pythons_forked_worker_which_ends_by_os_exit():
    Path("script.py").write_text(PYTHON_WORKER)
    trace = record_unnoticed(sys.executable, "script.py")
    assert sum(trace.calls("device").values()) == FILLS


def test_our_threads_do_not_keep_a_process_whose_main_thread_has_ended():
    assert timed("plainly", "cupti", "pthread_exit") == FILLS


@pytest.mark.parametrize(("way", "line"), [("_exit", "did not answer"), ("exit", "CUDA blocks")])
def test_a_driver_that_blocks_does_not_keep_the_process(way, line):
    trace = record(LEAVING, "with_the_driver_stuck", "pairs", way, env=SOURCES["pairs"])
    assert trace.stderr.count(line) == 1
    assert f"no times for {FILLS} device operations" in trace.stderr
