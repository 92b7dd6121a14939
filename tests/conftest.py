"""Each test runs in a folder of its own, and every trace that it leaves there is cross-checked."""

import os
import resource
import shutil
import tempfile
from pathlib import Path

import pytest

import sanitizing
from agreement import check_trace
from harness import BUILD, wait_until


def pytest_configure(config):
    resource.setrlimit(resource.RLIMIT_CORE, (0, resource.getrlimit(resource.RLIMIT_CORE)[1]))
    config.addinivalue_line("markers", "unreadable: the test leaves a trace that must not open")


def pytest_collection_modifyitems(config, items):
    config.hook.pytest_deselected(items=[test for test in items if not sanitizing.is_wanted(test)])
    items[:] = filter(sanitizing.is_wanted, items)


@pytest.fixture
def sanitizer_reports(request, tmp_path_factory, monkeypatch):
    folder = tmp_path_factory.mktemp("reports")
    for name, value in sanitizing.variables(request.node, folder).items():
        monkeypatch.setenv(name, value)
    yield
    reports = "".join(file.read_text(errors="replace") for file in folder.iterdir())
    assert not reports, reports[:6000]


@pytest.fixture(autouse=True)
def workplace(request, sanitizer_reports, tmp_path, monkeypatch):
    spool = Path(tempfile.mkdtemp(dir="/dev/shm"))
    scratch = Path(tempfile.mkdtemp())
    for name in list(os.environ):
        if name.startswith(("HETRACE_", "OMP_", "COLUMNS", "CUDA_VISIBLE_DEVICES")):
            monkeypatch.delenv(name)
    monkeypatch.setenv("HETRACE_SPOOL", str(spool))
    monkeypatch.setenv("TMPDIR", str(scratch))
    monkeypatch.setenv("POCL_CACHE_DIR", str(BUILD / "tests/pocl-cache"))

    # Or each MPI rank loads PoCL, which is slow, and LLVM's handler of SIGTERM, which can hang.
    monkeypatch.setenv("HWLOC_COMPONENTS", "-opencl")
    monkeypatch.chdir(tmp_path)
    try:
        yield
        if not request.node.get_closest_marker("unreadable"):
            for trace in {file.parent.parent for file in tmp_path.glob("**/.session")}:
                check_trace(trace)

            # What a job left running is finished by a helper, which outlives the launcher.
            wait_until(lambda: not list(spool.iterdir()))
            assert not list(scratch.glob("hetrace-*")), "a temporary trace was left behind"
    finally:
        shutil.rmtree(spool)
        shutil.rmtree(scratch, ignore_errors=True)
