"""Every route to a runtime is traced once, and the loader answers as it would without us."""

import re
import shutil
import sys

import pytest

from harness import BIN, BUILD, LIBRARY, Trace, hetrace, preloaded, record, record_unnoticed, run

LOADER = BIN / "loader"


@pytest.mark.parametrize("options", [[], ["--api", "OpenCL"]])
def test_functions_found_by_name_are_traced_across_dlclose(options):
    trace = record_unnoticed(LOADER, "by_name", options=options)
    assert trace.calls() == {"clFinish": 7, "clFlush": 2}


def test_a_runtime_that_is_absent_stays_absent():
    assert record_unnoticed(LOADER, "absent").calls() == {}


def test_an_api_that_is_left_out_is_not_traced():
    assert record_unnoticed(LOADER, "by_name", options=["--api=mpi"]).calls() == {}


@pytest.mark.parametrize("plugin", ["libplugin.so", "libplugin_no_plt.so"])
def test_a_local_plugin_is_found_by_origin_and_traced_from_load_to_unload(plugin):
    assert record_unnoticed(LOADER, "plugin", plugin).calls() == {
        "clRetainSampler": 2,
        "clSetKernelArg": 6,
        "clFlush": 4,
        "clReleaseSampler": 2,
    }


@pytest.mark.parametrize("plugin", ["libplugin.so", "libplugin_no_plt.so"])
def test_a_deep_bound_plugin_is_traced_from_load_to_unload(plugin):
    assert record_unnoticed(LOADER, "deep_plugin", plugin).calls() == {
        "clRetainSampler": 1,
        "clSetKernelArg": 3,
        "clFlush": 2,
        "clReleaseSampler": 1,
    }


def test_another_namespace_gives_a_warning():
    assert "dlmopen" in record(LOADER, "other_namespace").stderr


def test_calls_before_our_constructor_and_after_our_destructor():
    calls = record_unnoticed(BIN / "linked_to_plugin").calls()
    assert calls == {"clRetainSampler": 1, "clReleaseSampler": 1}


def test_an_existing_preload_is_kept_and_finds_its_next():
    preload = {"LD_PRELOAD": BIN / "libinterposer.so"}
    trace = record_unnoticed(BIN / "lifecycle", "calls", 2, env=preload)
    assert (trace.stdout, trace.calls()) == ("interposed\n" * 2, {"clSetKernelArg": 2})
    assert record(LOADER, "process_group", env=preload, output="other").stdout == "4242\n"


def test_a_program_built_with_addresssanitizer_starts_and_finds_no_fault_in_us():
    trace = record_unnoticed(BIN / "arguments_asan", "overlong")
    assert trace.calls() == {"clEnqueueMarkerWithWaitList": 1}


def test_a_static_program_runs_with_a_warning():
    assert "statically linked" in hetrace("--", BIN / "static").stderr


def test_the_loader_itself_is_not_taken_for_a_static_program():
    (loader,) = re.findall(r"/\S+/ld-\S+", run("ldd", BIN / "lifecycle").stdout)
    assert record_unnoticed(loader, BIN / "lifecycle", "calls", 2).calls() == {"clSetKernelArg": 2}


def test_a_child_that_becomes_another_user_says_that_it_is_not_traced():
    script = "import os; os.setuid(65534); os.execlp('true', 'true')"
    assert "not traced" in record(sys.executable, "-c", script).stderr


def test_a_setuid_program_runs_with_a_warning():
    shutil.copy(BIN / "lifecycle", "setuid")
    shutil.chown("setuid", "nobody")
    run("chmod", "u+s", "setuid")
    assert "setuid" in hetrace("--", "./setuid", "calls", 1).stderr


def test_an_installed_tree_works_when_moved_to_a_path_that_ld_preload_cannot_hold(tmp_path):
    run("cmake", "--install", BUILD, "--prefix", tmp_path / "first")
    moved = (tmp_path / "first").rename(tmp_path / "a b:c")
    done = run(moved / "bin/hetrace", "--api", "opencl", "--", BIN / "lifecycle", "calls", 3)
    assert "clSetKernelArg" in done.stderr and "ld.so" not in done.stderr


def test_the_library_needs_libc_alone():
    listing = run("readelf", "-d", BUILD / "lib/libhetrace.so").stdout
    needed = {line.split("[")[1].split(".")[0] for line in listing.splitlines() if "NEEDED" in line}
    assert {name for name in needed if not name.startswith("ld-")} <= {
        "libc",
        "libdl",
        "libpthread",
    }


def test_two_copies_of_the_library_do_not_resolve_to_each_other():
    shutil.copy(LIBRARY, "libcopy.so")
    env = {**preloaded(), "LD_PRELOAD": f"{LIBRARY}:./libcopy.so"}
    run("sh", "-ec", '"$0" calls 3; "$1" by_name', BIN / "lifecycle", LOADER, env=env)
    assert Trace().calls() == {"clSetKernelArg": 3, "clFinish": 7, "clFlush": 2}
