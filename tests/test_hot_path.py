"""An event costs no system call, which is counted here and not timed."""

import shutil
from pathlib import Path

import pytest

from harness import BUILD, record

# What PoCL's threads do to wait for each other, and its allocator.
RUNTIMES_OWN = "trace=!futex,sched_yield,brk,mprotect,madvise"


def system_calls(*command):
    record("strace", "-f", "-c", "-e", RUNTIMES_OWN, "-U", "calls", "-o", "counts", *command)
    shutil.rmtree("trace")
    return int(Path("counts").read_text().split()[-2])


@pytest.mark.parametrize(("program", "rest"), [("set_arg", 1), ("programs/empty_kernels", 1000)])
def test_more_calls_and_kernels_take_next_to_no_more_system_calls(program, rest):
    # The first run fills the compiler's cache.
    _, few, many = (system_calls(BUILD / "bench" / program, n, rest) for n in (1, 1000, 21000))
    assert many - few < 2000
