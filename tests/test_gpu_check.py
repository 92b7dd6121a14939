"""scripts/gpu-check on the stand-ins: it passes what is right, and fails what is made wrong."""

import importlib
import os
import re
import shutil
import signal
import sys
import tarfile
from pathlib import Path

import pytest

from harness import BIN, BUILD, ROOT, Trace, run, start, wait_until

ON_GPU = ROOT / "tests/on-gpu"
ON_STAND_INS = (
    "counts times streams graphs nvtx exits pairs identity telemetry managed.prefetch fault hang"
)
ARCHIVE = "out/gpu-check-failures.tar.gz"
HEADERS = BUILD / "deps/cuda"

# What the stand-ins for the driver and NVML say of their devices, in nvidia-smi's forms.
NVIDIA_SMI = """#!/usr/bin/python3
import os, sys
gpus = [
    {"name": f"Stand-in {n}", "pci.bus_id": f"00000001:{0x3B + n:02X}:02.0", "driver_version": "0",
     "memory.used": (5 + n) << 10, "utilization.gpu": 40 + n, "clocks.sm": 1410 + n,
     "clocks.mem": 2600 + n, "power.draw": "[N/A]" if n else "71.50"}
    for n in (0, 1)
]
if "uuid" in sys.argv[1]:
    gpus = [{"name": "Stand-in", "uuid": "GPU-a0a0a0a0-a0a0-a0a0-a0a0-a0a0a0a0a0a0",
             "pci.bus_id": "00000000:3B:00.0"}]
gpus[0].update(pair.split("=") for pair in os.environ.get("SMI_SAYS", "").split())
for gpu in gpus:
    print(", ".join(str(gpu[field]) for field in sys.argv[1].split("=")[1].split(",")))
"""


def script(path, text):
    path.write_text(text)
    path.chmod(0o755)


@pytest.fixture(scope="module")
def build(tmp_path_factory):
    """A build folder with this build's hetrace, in which the tests share the compiled programs."""
    folder = tmp_path_factory.mktemp("build")
    (folder / "bin").symlink_to(BUILD / "bin")
    (folder / "tools").mkdir()
    script(folder / "tools/nvidia-smi", NVIDIA_SMI)
    return folder


@pytest.fixture
def invocation(build):
    """The words and variables that run gpu-check, with Python `changes` made to it first."""

    def invocation(*words, changes=None, **env):
        command = [ROOT / "scripts/gpu-check"]
        if changes:
            code = f"import sys; sys.path.insert(0, {str(ON_GPU)!r}); import check, runs\n"
            command = [sys.executable, "-B", "-c", f"{code}{changes}\nsys.exit(check.main())"]
        options = ("--no-build", "--build", build, "--output", "out", "--api", "driver")
        return (*command, *options, *words), {
            "PYTHON": sys.executable,
            "PATH": f"{build / 'tools'}:/usr/bin:/bin",
            "CUDA_HOME": HEADERS / "nvidia/cu13",
            "LD_LIBRARY_PATH": f"{BIN / 'stand-ins'}:{BIN / 'telemetry/nvml'}",
            "HETRACE_CUPTI": BIN / "stand-ins/libcupti.so.13",
            **env,
        }

    return invocation


@pytest.fixture
def gpu_check(invocation):
    def gpu_check(*words, status=0, **options):
        command, env = invocation(*words, **options)
        done = run(*command, env=env, status=None)
        assert done.returncode == status, done.stdout + done.stderr
        return done.stdout

    return gpu_check


def failures(output):
    return re.findall(r"^FAIL  (\w+\.\S+: .*)", output.split("== summary")[1], re.M)


@pytest.fixture
def module(monkeypatch):
    monkeypatch.syspath_prepend(ON_GPU)
    return importlib.import_module


def test_the_native_parts_pass_on_the_stand_ins(gpu_check):
    output = gpu_check(*ON_STAND_INS.split())
    passed = re.findall(r"^ok    (\w+): [1-9]\d* right, 0 wrong$", output, re.M)
    assert sorted(passed) == sorted(name.split(".")[0] for name in ON_STAND_INS.split())
    assert Path("out/gpu-check.log").read_text() == output
    assert os.listdir("out") == ["gpu-check.log"]


def test_a_missing_kernel_fails_and_the_archive_has_its_trace(gpu_check):
    wrong = {"HETRACE_CUPTI": BIN / "libcupti_wrong.so", "WRONG_CUPTI": "count"}
    output = gpu_check("counts.work", "pairs.work", status=1, **wrong)
    assert "counts.work-driver: kernels: {'tick(int*)': 999}, not {'tick(int*)': 1000}" in output
    assert re.search(r"^ok    pairs: ", output, re.M)
    run("tar", "xf", ARCHIVE)
    (trace,) = Path().glob("*/*-trace")
    assert trace.parent.name == "counts.work-driver"
    assert Trace(trace).calls("device")["tick(int*)"] == 999
    assert "hetrace record" in next(trace.parent.glob("*-traced.command")).read_text()


def test_a_duration_that_is_two_percent_out_fails(gpu_check):
    wrong = {"HETRACE_CUPTI": BIN / "libcupti_wrong.so", "WRONG_CUPTI": "duration"}
    found = failures(gpu_check("times", status=1, **wrong))
    assert found[0].startswith("times.events-driver: durations in ns, as events: ")


@pytest.mark.parametrize(("shift", "line"), [(-1e12, "gate's earliest end"), (1e12, "wait's end")])
def test_device_times_on_another_clock_fail(gpu_check, shift, line):
    changes = f"mark = runs.Trace.mark; runs.Trace.mark = lambda *a: mark(*a) - {shift}"
    (found,) = failures(gpu_check("times", changes=changes, status=1))
    assert line in found


@pytest.mark.parametrize("cupti", ["off", "/nowhere/libcupti.so"])
def test_a_fallback_fails_though_its_counts_are_right(gpu_check, cupti):
    output = gpu_check("streams.threads", status=1, HETRACE_CUPTI=cupti)
    assert "ok    kernels in each queue" in output
    assert any("device times come from: [('event pairs', " in line for line in failures(output))


def test_another_result_fails(gpu_check):
    changes = "runs.Run.alone = lambda *words: {'result': 7}"
    found = failures(gpu_check("exits.exit", changes=changes, status=1))
    assert found == ["exits.exit-driver: the result, as untraced: 0, not 7"]


def test_another_device_or_reading_than_nvidia_smis_fails(gpu_check):
    changes = "import parts.telemetry; parts.telemetry.SAMPLES = 2"
    says = "uuid=GPU-1 memory.used=4600"
    found = failures(gpu_check("identity", "telemetry", changes=changes, status=1, SMI_SAYS=says))
    assert [line.split(": ")[1] for line in found] == [
        "the device that did the work",
        "the median of memory_bytes",
    ]


def with_part(*lines):
    """Puts other checks in the place of those of `counts`."""
    return "\n".join(("import parts.counts as p; del p.check_work, p.check_clusters", *lines))


def is_gone(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] == "Z"
    except OSError:
        return True


def test_no_check_stops_the_others_and_a_stuck_command_is_ended_with_its_children(gpu_check):
    changes = with_part(
        "p.check_bug = lambda run: 1 / 0",
        "p.check_absent = lambda run: run.command('absent', 'no-such-tool')",
        "p.check_stuck = lambda run: run.command('sleep', 'sleep', 1000, seconds=0.1)",
        "p.check_child = lambda run: run.command(",
        f"    'sh', 'sh', '-c', 'sleep 1000 & echo $! > {Path.cwd()}/pid; echo why >&2; exit 3')",
        "p.check_again = p.check_stuck",
        "p.check_never = lambda run: None",
    )
    output = gpu_check("counts", "exits.exit", changes=changes, status=1)
    assert failures(output) == [
        "counts.bug: the check itself failed: ZeroDivisionError('division by zero')",
        "counts.absent: cannot run no-such-tool: No such file or directory",
        "counts.stuck: 01-sleep: no end in 0 s",
        "counts.child: 01-sh: status 3, not 0: why",
        "counts.again: 01-sleep: no end in 0 s",
    ]
    assert "1 of 6 checks not run" in output and "Still to run: counts\n" in output
    assert re.search(r"^ok    exits: ", output, re.M)
    assert is_gone(int(Path("pid").read_text()))


def test_a_signal_ends_the_command_and_leaves_the_summary_and_the_archive(invocation):
    sleep = f"echo $$ > {Path.cwd()}/new; mv {Path.cwd()}/new {Path.cwd()}/pid; exec sleep 1000"
    changes = with_part(f"p.check_long = lambda run: run.command('sh', 'sh', '-c', {sleep!r})")
    command, env = invocation("counts", "times", changes=changes)
    process = start(*command, env=env)
    wait_until(Path("pid").exists)
    process.send_signal(signal.SIGTERM)
    output = process.communicate()[0]
    assert process.returncode == 1 and failures(output) == ["counts.long: interrupted"]
    assert "Still to run: times" in output and Path(ARCHIVE).exists()
    assert is_gone(int(Path("pid").read_text()))


def test_parts_that_the_time_limit_leaves_out_are_named_and_fail(gpu_check):
    jump = "now = check.time.monotonic; check.time.monotonic = lambda: now() + 1000"
    changes = with_part(f"p.check_slow = lambda run: exec({jump!r}, globals())")
    output = gpu_check("counts", "times", "--time-limit", "500", changes=changes, status=1)
    assert "SHORT times" in output and "Still to run: times\n" in output


def test_with_no_hetrace_nothing_is_checked(gpu_check):
    output = gpu_check("--build", "empty", "times", status=2)
    assert "FAIL  build: cannot run" in output and "-- times" not in output


FEW_LAUNCHES = "import parts.cost as p; p.LAUNCHES, p.ROUNDS = 100, 2"

# It runs the program, leaves a recording, and then fails, as one without its importer does.
NSYS = '#!/bin/sh\nwhile [ "$1" != -o ]; do shift; done\n: > "$2.qdstrm"\nshift 2\n"$@"\nexit 1\n'


def test_the_cost_has_a_row_for_each_tool(gpu_check, build):
    script(Path("nsys"), NSYS)
    output = gpu_check(
        "cost.driver", changes=FEW_LAUNCHES, PATH=f"{Path.cwd()}:{build}/tools:/usr/bin:/bin"
    )
    rows = re.findall(r"^(\S.*?)(?: +-?\d+){4} +2\b", output.split("== summary")[1], re.M)
    assert rows == ["untraced", "hetrace", "hetrace, event pairs", "nsys"]


def test_a_fallback_has_no_cost_in_hetraces_name(gpu_check):
    output = gpu_check("cost.driver", changes=FEW_LAUNCHES, status=1, HETRACE_CUPTI="off")
    assert "no figure for hetrace: 110 of 110 kernels, timed by ['event pairs']" in output
    assert not re.search(r"^hetrace +\d", output, re.M)


def test_the_aim_is_half_of_what_the_other_tool_adds(module):
    times = {"untraced": [900, 1000, 5000], "hetrace": [1500], "a": [2000], "b": [1900], "c": [990]}
    lines = module("parts.cost").table("Title", times).splitlines()
    assert [line.split("  ")[-1] for line in lines[-3:]] == [
        "hetrace adds 0.50 of that: aim met",
        "hetrace adds 0.56 of that: aim MISSED",
        "its cost is lost in the noise",
    ]


def test_the_archive_stays_under_16_mib_and_names_what_it_leaves_out(module):
    for name, size in (("1-trace", 1 << 20), ("2-trace", 8 << 20), ("3-trace", 9 << 20)):
        Path(f"check/{name}/host").mkdir(parents=True)
        Path(f"check/{name}/host/stream").write_bytes(os.urandom(size))
    Path("check/traced.err").write_bytes(b"first" + os.urandom(20 << 20) + b"last")
    left_out = module("archive").pack([Path("check")], Path(), Path("a.tar.gz"))
    assert left_out == ["check/3-trace"] and Path("a.tar.gz").stat().st_size < 16 << 20
    with tarfile.open("a.tar.gz") as archive:
        kept = {member.name: archive.extractfile(member).read() for member in archive}
    assert kept["check/2-trace/host/stream"] == Path("check/2-trace/host/stream").read_bytes()
    assert kept["check/traced.err"].startswith(b"first")
    assert kept["check/traced.err"].endswith(b"last")
    assert kept["left-out.txt"] == b"check/3-trace\n"
    shutil.rmtree("check")


def test_every_program_builds_with_pythons_packages_and_reaches_nvidias_driver(gpu_check):
    toolkit = BUILD / "deps/nvcc"
    output = gpu_check(
        *("--build", "own", "--api", "static", "--api", "shared", "counts.work", "nccl.c"),
        changes=f"import os; os.mkdir('own'); os.symlink({str(BUILD / 'bin')!r}, 'own/bin')",
        status=1,
        CUDA_HOME=toolkit / "nvidia/cu13",
        PYTHONPATH=f"{BUILD / 'deps/nccl-2.32'}:{HEADERS}",
        CUDA_VISIBLE_DEVICES="-1",
        LD_LIBRARY_PATH=BUILD / "deps/cuda-driver/cuda-compat",
    )
    found = failures(output)
    assert len(found) == 4
    assert all(re.search(r"untraced: .*(cuInit\(0\)|cudaSetDevice\(0\)): ", line) for line in found)
    needs = {
        api: "libcudart" in run("readelf", "-d", f"own/gpu-check/programs/scenarios-{api}").stdout
        for api in ("static", "shared")
    }
    assert needs == {"static": False, "shared": True}
    ptx = ON_GPU / "programs/kernels.ptx"
    run(toolkit / "nvidia/cu13/bin/ptxas", "-arch", "sm_90", "-o", "kernels.cubin", ptx)


def test_the_manual_has_every_part_that_is_listed(gpu_check):
    listed = re.findall(r"^\w+", gpu_check("--list"), re.M)
    manual = (ROOT / "docs/gpu-check.md").read_text().split("## The parts")[1].split("\n## ")[0]
    assert listed == re.findall(r"^\| `(\w+)`", manual, re.M)
