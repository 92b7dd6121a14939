"""Runs a program under LTTng-UST with a blocking channel, so that it loses nothing."""

from __future__ import annotations

import fcntl
import os
import subprocess
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path


def lttng(*words: str) -> None:
    subprocess.run(["lttng", "--no-sessiond", *words], check=True, capture_output=True)


def is_running() -> bool:
    return subprocess.run(["lttng", "--no-sessiond", "list"], capture_output=True).returncode == 0


@contextmanager
def daemon(home: Path) -> Iterator[None]:
    """Starts a session daemon, unless this user has one."""
    os.environ["LTTNG_HOME"] = str(home)
    with ExitStack() as stack:
        # Root's daemon is the whole machine's. hetrace's runs share it by this lock too.
        folder = Path("/var/run/lttng") if os.getuid() == 0 else home
        folder.mkdir(exist_ok=True)
        users = os.open(folder, os.O_RDONLY)
        stack.callback(os.close, users)
        fcntl.flock(users, fcntl.LOCK_SH)
        if not is_running():
            command = ["lttng-sessiond", "--no-kernel", "--quiet"]
            stack.callback(stack.enter_context(subprocess.Popen(command)).terminate)
            stack.callback(fcntl.flock, users, fcntl.LOCK_EX)
            deadline = time.monotonic() + 30
            while not is_running() and time.monotonic() < deadline:
                time.sleep(0.05)
        yield


@contextmanager
def session(output: Path) -> Iterator[None]:
    name = f"hetrace-bench-{os.getpid()}"
    lttng("create", name, f"--output={output}")
    try:
        sizes = ("--subbuf-size=1M", "--num-subbuf=8")
        lttng("enable-channel", "-s", name, "-u", "--blocking-timeout=inf", *sizes, "calls")
        lttng("add-context", "-s", name, "-u", "-t", "vpid", "-t", "vtid")
        lttng("enable-event", "-s", name, "-u", "-c", "calls", "peer:*")
        lttng("start", name)
        yield
    finally:
        lttng("destroy", name)
