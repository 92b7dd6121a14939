"""--telemetry: CPU and memory of real programs, and devices' counters from stand-ins."""

import os
import re
import shlex
import shutil
import sys
from collections import defaultdict
from pathlib import Path

import pytest

from harness import (
    BIN,
    BUILD,
    HETRACE,
    MPIRUN,
    ROOT,
    Trace,
    hetrace,
    preloaded,
    record,
    run,
    start,
    wait_until,
)

TELEMETRY = ["--telemetry"]
GIB = 1 << 30


def until_sampled(times, *names):
    script = ROOT / "tests/telemetry/until_sampled.py"
    return [sys.executable, "-B", str(script), str(HETRACE), str(times), *names]


def stand_in(folder, **more):
    return {"LD_LIBRARY_PATH": BIN / "telemetry" / folder, **more}


def counters(trace):
    found = defaultdict(lambda: defaultdict(list))
    for fields in trace.fields("counter", "instant"):
        found[fields["source"]][fields["name"]].append(fields["value"])
    return found


def steady(trace, kind):
    """Each counter's one value, for every device of a kind."""
    found = {}
    for source, series in counters(trace).items():
        if source.startswith(kind):
            assert all(len(set(values)) == 1 for values in series.values())
            found[source] = {name: values[0] for name, values in series.items()}
    return found


def described(trace, kind):
    found = trace.fields("counter_source", "instant")
    return sorted(tuple(f.values()) for f in found if f["source"].startswith(kind))


def samplers_of(launcher):
    children = Path(f"/proc/{launcher}/task/{launcher}/children").read_text().split()
    return [pid for pid in children if Path(f"/proc/{pid}/comm").read_text() == "telemetry\n"]


def test_cpu_and_memory_cover_ended_and_living_descendants():
    burn = "import time\nwhile time.process_time() < 0.5: pass"
    hold = "import subprocess, sys; data = b'x' * (300 << 20); subprocess.run(sys.argv[1:])"
    wait = shlex.join(until_sampled(3, "program/memory_bytes"))
    script = f'"$0" -c "$1"; "$0" -c "$2" {wait}; {wait}; times'
    trace = record("sh", "-ec", script, sys.executable, burn, hold, options=TELEMETRY)
    program = counters(trace.assert_whole())["program"]
    assert 300 << 20 < max(program["memory_bytes"]) < 450 << 20
    assert program["memory_bytes"][-1] < 100 << 20

    # The shell's own account of the whole tree, in ticks that it has rounded down.
    spent = sum(
        int(minutes) * 60 + float(seconds)
        for minutes, seconds in (word[:-1].split("m") for word in trace.stdout.split())
    )
    assert program["cpu_time_ns"] == sorted(program["cpu_time_ns"])
    assert 0.48 <= program["cpu_time_ns"][-1] / 1e9 <= spent + 0.1
    assert 0 < max(program["cpu_percent"]) < 100 * os.cpu_count() + 100
    assert len(program["cpu_percent"]) == len(program["cpu_time_ns"]) - 1


def test_samples_are_on_the_traces_clock_and_not_in_the_tally():
    wait = shlex.join(until_sampled(2, "program/memory_bytes"))
    trace = record(
        "sh", "-ec", f'"$0" calls 3; {wait}; "$0" calls 3', BIN / "lifecycle", options=TELEMETRY
    )
    calls = [e["time_ns"] for e in trace.events(kind="entry")]
    assert sum(calls[0] < e["time_ns"] < calls[-1] for e in trace.events("counter")) >= 2
    tally = trace.tally()
    assert (tally["processes"], tally["threads"]) == (2, 2)
    assert 'hetrace:counter source="program"' in hetrace("print", "trace").stdout
    assert 'name = "memory_bytes"' in run("babeltrace2", "trace").stdout


def test_the_program_gains_no_thread_library_child_or_output():
    script = "ls /proc/$$/task | wc -l; grep -c nvidia /proc/$$/maps; ls /proc/$$/fd; wait; exit 7"
    env = stand_in("nvml", HETRACE_TELEMETRY="1")
    trace = record("sh", "-c", script, env=env, status=7)
    assert (trace.stdout, trace.stderr) == (run("sh", "-c", script, status=7).stdout, "")
    assert steady(trace, "nvml")


def test_nothing_is_sampled_unless_asked():
    assert record("true", env=stand_in("nvml")).events() == []


def test_a_run_with_a_tally_counts_no_process():
    done = hetrace(*TELEMETRY, "--", "true", env=stand_in("nvml"))
    assert re.fullmatch(
        r"1 host, 0 processes, 0 threads, \d\d+ events; .*\nNo calls to show.\n", done.stderr
    )


def test_one_sampler_serves_a_hosts_ranks_and_another_takes_over():
    everyone = shlex.join(until_sampled(1, *(f"rank:{n}/memory_bytes" for n in range(3))))
    later = shlex.join(until_sampled(3, "nvml:0/clock_mhz"))

    # Rank 0 has the first sampler, and ends while the others go on.
    outer = """if [ $OMPI_COMM_WORLD_RANK = 0 ]; then "$@"; touch over; else
        until [ -e first ]; do sleep 0.05; done; "$@"; fi"""
    inner = f"""if [ $OMPI_COMM_WORLD_RANK = 0 ]; then {later}; touch first; {everyone}; else
        until [ -e over ]; do sleep 0.05; done; {later}; fi"""
    launcher = [HETRACE, "record", "-o", "trace", *TELEMETRY, "--", "sh", "-ec", inner]
    run(*MPIRUN["openmpi"], "-n", 3, "sh", "-ec", outer, "sh", *launcher, env=stand_in("nvml"))
    trace = Trace().assert_whole()
    assert {"rank:0", "rank:1", "rank:2"} == {s for s in counters(trace) if s.startswith("rank")}
    writers = [event["pid"] for event in trace.events("counter")]
    assert len(set(writers)) >= 2
    assert writers == sorted(writers, key=writers.index)


def test_the_sampler_dies_with_the_launcher():
    launcher = start(HETRACE, "record", "-o", "trace", *TELEMETRY, "--", "cat")
    wait_until(lambda: samplers_of(launcher.pid) and Trace().events("counter"))
    (sampler,) = samplers_of(launcher.pid)
    launcher.kill()

    def is_dead():
        return run("cat", f"/proc/{sampler}/stat", status=None).stdout.split()[2:3] in ([], ["Z"])

    wait_until(is_dead)
    launcher.communicate()
    assert counters(Trace())["program"]["memory_bytes"]


def test_with_no_launcher_there_is_a_warning():
    done = run("true", env={**preloaded(), "HETRACE_TELEMETRY": "1"})
    assert done.stderr == (
        "hetrace: this run has no telemetry, which needs the launcher: hetrace --telemetry\n"
    )


def test_the_sampler_run_by_hand_says_so_and_leaves_nothing():
    done = run(BUILD / "lib/hetrace/hetrace-telemetry", status=2)
    assert done.stderr.startswith("hetrace: this is a part of hetrace --telemetry")
    assert not list(Path().iterdir())


def test_a_moved_tree_samples_and_one_without_the_sampler_warns():
    for part in ("bin/hetrace", "lib/libhetrace.so", "lib/hetrace/hetrace-telemetry"):
        Path("a tree", part).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(BUILD / part, Path("a tree", part))
    Path("a tree").rename("moved")
    command = ["moved/bin/hetrace", "record", "-o", "trace", "--force", *TELEMETRY, "--", "true"]
    run(*command, env=stand_in("nvml"))
    assert steady(Trace(), "nvml")
    Path("moved/lib/hetrace/hetrace-telemetry").unlink()
    (warning,) = run(*command).stderr.splitlines()
    assert warning.startswith("hetrace: the telemetry sampler could not start: No such file")


def test_nvml():
    trace = record("true", options=TELEMETRY, env=stand_in("nvml"))
    assert trace.stderr == ""
    assert described(trace, "nvml") == [
        ("nvml:0", "Stand-in 0", "0001:3b:02.0"),
        ("nvml:1", "Stand-in 1", "0001:3c:02.0"),
    ]
    assert steady(trace, "nvml") == {
        "nvml:0": {
            "power_milliwatts": 71500,
            "clock_mhz": 1410,
            "memory_clock_mhz": 2600,
            "busy_percent": 40,
            "memory_bytes": 5 * GIB,
        },
        "nvml:1": {
            "clock_mhz": 1411,
            "memory_clock_mhz": 2601,
            "busy_percent": 41,
            "memory_bytes": 6 * GIB,
        },
    }


def test_a_driver_with_no_power_of_the_moment_gives_its_mean():
    trace = record("true", options=TELEMETRY, env=stand_in("nvml", NVML_FAULT="old driver"))
    assert steady(trace, "nvml")["nvml:0"]["power_milliwatts"] == 60000


@pytest.mark.parametrize(
    ("fault", "warning"),
    [
        ("no driver", None),
        ("mismatch", "telemetry from NVML is incomplete: error 18 when asked to start"),
        ("lost", "telemetry from NVML is incomplete: error 15 when asked for power"),
        ("hang", "telemetry from NVML is incomplete: it had not answered when the program ended"),
    ],
)
def test_a_broken_source_warns_once_and_spares_the_others(fault, warning):
    program = until_sampled(3, "program/memory_bytes")
    trace = record(*program, options=TELEMETRY, env=stand_in("nvml", NVML_FAULT=fault))
    assert trace.stderr == (f"hetrace: {warning}\n" if warning else "")
    kept = {"clock_mhz", "busy_percent", "memory_bytes"} if fault == "lost" else set()
    assert set(counters(trace.assert_whole())["nvml:0"]) == kept


@pytest.mark.parametrize(
    ("fault", "warning"),
    [
        ("crash", "ended early: Killed"),
        ("stop", "was killed: it did not stop when the program did"),
    ],
)
def test_a_sampler_that_dies_or_freezes_does_not_hold_the_job(fault, warning):
    env = stand_in("nvml", NVML_FAULT=fault)
    trace = record("sh", "-c", "echo ran; exit 3", options=TELEMETRY, env=env, status=3)
    assert (trace.stdout, trace.stderr) == ("ran\n", f"hetrace: the telemetry sampler {warning}\n")


def test_a_library_that_cannot_be_loaded_warns():
    Path("libnvidia-ml.so.1").write_text("no library")
    trace = record("true", options=TELEMETRY, env={"LD_LIBRARY_PATH": Path.cwd()})
    (warning,) = trace.stderr.splitlines()
    assert warning.startswith("hetrace: no telemetry from libnvidia-ml.so.1: ")


def test_a_library_that_lacks_a_function_warns():
    shutil.copy(BIN / "telemetry/nvml/libnvidia-ml.so.1", "libze_loader.so.1")
    trace = record("true", options=TELEMETRY, env={"LD_LIBRARY_PATH": Path.cwd()})
    assert trace.stderr == (
        "hetrace: no telemetry from Level Zero Sysman: it lacks zesDeviceGetProperties\n"
    )


@pytest.mark.parametrize("folder", ["sysman", "old_sysman"])
@pytest.mark.parametrize("switch", ["0", "1"])
def test_sysman(folder, switch):
    program = until_sampled(1, "sysman:0/power_milliwatts", "sysman:0/busy_percent")
    trace = record(*program, options=TELEMETRY, env=stand_in(folder, ZES_ENABLE_SYSMAN=switch))
    assert trace.stderr == ""
    assert described(trace, "sysman") == [("sysman:0", "Stand-in Max", "0000:9a:03.1")]
    assert steady(trace, "sysman") == {
        "sysman:0": {
            "power_milliwatts": 275000,
            "clock_mhz": 1300,
            "busy_percent": 45,
            "memory_bytes": 12 * GIB,
        }
    }


def test_sysman_gives_power_from_the_domains_that_count_and_no_memory_that_is_withheld():
    program = until_sampled(1, "sysman:0/power_milliwatts", "sysman:0/busy_percent")
    trace = record(*program, options=TELEMETRY, env=stand_in("sysman", SYSMAN_SPARSE="1"))
    assert steady(trace, "sysman") == {
        "sysman:0": {"power_milliwatts": 200000, "clock_mhz": 1300, "busy_percent": 45}
    }


def test_a_lost_sysman_device_warns_once():
    program = until_sampled(3, "sysman:0/clock_mhz")
    trace = record(*program, options=TELEMETRY, env=stand_in("sysman", SYSMAN_LOST="1"))
    assert trace.stderr == (
        "hetrace: telemetry from Level Zero Sysman is incomplete: "
        "error 0x70000001 when asked for energy\n"
    )
    assert "power_milliwatts" not in counters(trace)["sysman:0"]


def record_with_cards(cards, *program):
    for number, (card, files) in enumerate(cards.items()):
        device = Path.cwd() / f"devices/0000:c{number}:00.0"
        for name, value in files.items():
            (device / name).parent.mkdir(parents=True, exist_ok=True)
            (device / name).write_text(f"{value}\n")
        Path("class/drm", card).mkdir(parents=True)
        Path("class/drm", card, "device").symlink_to(device)
    script = 'mount --bind class /sys/class && exec "$@"'
    launcher = [HETRACE, "record", "-o", "trace", *TELEMETRY, "--", *program]
    return Trace("trace", run("unshare", "--mount", "sh", "-c", script, "sh", *launcher))


def test_amdgpu():
    full = {
        "vendor": "0x1002",
        "product_name": "Stand-in MI",
        "gpu_busy_percent": 93,
        "mem_info_vram_used": 9 * GIB,
        "hwmon/hwmon4/power1_average": 312000000,
        "hwmon/hwmon4/power1_input": 1,
        "hwmon/hwmon4/freq1_input": 1700000000,
        "hwmon/hwmon4/freq2_input": 1600000000,
    }
    cards = {
        "card1": full,
        "card10": {"vendor": "0x1002", "hwmon/hwmon0/power1_input": 15000000},
        "card0": {**full, "vendor": "0x1a03"},
        "card1-DP-1": full,
        "renderD128": full,
    }
    trace = record_with_cards(cards, "true")
    assert trace.stderr == ""
    assert described(trace, "amdgpu") == [
        ("amdgpu:1", "Stand-in MI", "0000:c0:00.0"),
        ("amdgpu:10", "unknown", "0000:c1:00.0"),
    ]
    assert steady(trace, "amdgpu") == {
        "amdgpu:1": {
            "power_milliwatts": 312000,
            "clock_mhz": 1700,
            "memory_clock_mhz": 1600,
            "busy_percent": 93,
            "memory_bytes": 9 * GIB,
        },
        "amdgpu:10": {"power_milliwatts": 15000},
    }


def test_amdgpu_follows_a_changing_file_and_warns_once_of_a_bad_one():
    card = {"vendor": "0x1002", "gpu_busy_percent": 10, "mem_info_vram_used": "N/A"}
    wait = shlex.join(until_sampled(2, "amdgpu:0/busy_percent"))
    script = f"{wait}; echo 80 >new; mv new devices/0000:c0:00.0/gpu_busy_percent; {wait}"
    trace = record_with_cards({"card0": card}, "sh", "-ec", script)
    (warning,) = trace.stderr.splitlines()
    assert warning.endswith("mem_info_vram_used: it holds no number")
    ((name, values),) = counters(trace)["amdgpu:0"].items()
    assert (name, values[0], values[-1]) == ("busy_percent", 10, 80)
