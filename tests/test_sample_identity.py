"""An address or an id is no identity: reused code objects, plugins and pids, and PID namespaces."""

from pathlib import Path

import pytest

from harness import BIN, HETRACE, ROOT, hetrace, record, run, start, wait_until
from sampling import PYTHONS, SAMPLED, SCRIPT, folded, line_of, sample, weight

NAMESPACE = ["unshare", "--pid", "--fork", "--mount-proc"]
each_layout = pytest.mark.parametrize("version", ["3.10", "3.11", "3.12"])

# Function n burns 40 ms on its line n + 3, and is freed before the next is made.
GENERATED = r"""if 1:
    import time
    def make_and_run(n):
        names = {"clock": time.thread_time}
        blank = "\n" * n
        exec(f"def job{n}():\n end = clock() + .04\n{blank} while clock() < end: [0] * 999", names)
        print(id(names[f"job{n}"].__code__))
        names.pop(f"job{n}")()
    for n in range(8): make_and_run(n)"""


@each_layout
def test_code_at_the_address_of_freed_code_has_its_own_name_and_lines(version):
    addresses = sample(PYTHONS[version], "-S", "-c", GENERATED).stdout.split()
    assert len(set(addresses)) < len(addresses)
    lines = folded("--lines", "--state", "running")
    found = [weight(lines, f"job{n} (<string>:{n + 3})") for n in range(8)]

    # Each has 20 periods. A sampler that is kept off the cores misses some.
    assert max(found) < 32 and sorted(found)[2] > 5, found


def test_a_call_from_code_at_the_address_of_freed_code_has_its_own_line():
    text = r"""if 1:
        import ctypes
        release = ctypes.CDLL("libOpenCL.so.1").clReleaseEvent
        def call(): release(None)
        model = call.__code__
        for n in range(6):
            lines = compile("def f():" + "\n" * n + " release(None)", "", "exec").co_consts[0]
            call.__code__ = model
            call.__code__ = model.replace(co_linetable=lines.co_linetable)
            call()"""
    trace = record(PYTHONS["3.11"], "-S", "-c", text, options=["--python", "calls"])
    assert sorted((e["line"], e["calls"]) for e in trace.tally()["python_lines"]) == [
        (n + 4, 1) for n in range(6)
    ]


@pytest.mark.parametrize("over_one_file", [False, True])
@pytest.mark.parametrize("build_id", ["sha1", "none"])
def test_a_plugin_loaded_where_another_was_has_its_own_samples(build_id, over_one_file):
    plugins = [BIN / f"libreloaded_{name}_{build_id}.so" for name in ("first", "second")]
    place = ["-o", Path("plugin.so").absolute()] * over_one_file
    trace = sample(BIN / "reloader", *place, *plugins)
    assert len(set(trace.stdout.split())) == 1
    assert 25 < weight(folded(), "first") < 110 and 25 < weight(folded(), "second") < 110
    if not over_one_file:
        source = ROOT / "tests/sample/reloaded.c"
        rows = [row for row in trace.tally("--by", "line")["rows"] if row["section"] == "host"]
        assert {(row["function"], row["line"], row["calls"]) for row in rows} == {
            (name, line_of(source, f"{name}'s call"), 1) for name in ("first", "second")
        }


def test_a_stranger_that_gets_the_pid_of_a_sampled_process_is_not_sampled():
    # The sampler is held while the pid changes hands. It notices an end within a period otherwise.
    script = f"""
        mkfifo hold end
        {HETRACE} record -o trace --sample 200 -- sh -c 'cat hold & echo $! >pid; wait; cat end' &
        until {HETRACE} flame trace -o - --by process 2>&1 | grep -q '(cat)'; do sleep 0.01; done
        sampler=$(pgrep -P $! -x stack-sampler) pid=$(cat pid)
        kill -STOP $sampler; : >hold
        until pgrep -f '^cat end' >found; do sleep 0.01; done
        echo $((pid - 1)) >/proc/sys/kernel/ns_last_pid
        {SAMPLED} split 200 &
        kill -CONT $sampler; echo $pid $!; wait $!; : >end; wait"""
    before, after = run(*NAMESPACE, "sh", "-c", script).stdout.split()
    assert before == after
    assert not weight(folded(), "split")


@each_layout
def test_python_in_another_pid_namespace_has_its_frames(version):
    assert sample(*NAMESPACE, PYTHONS[version], SCRIPT, "mixed", 0.1).stderr == ""
    assert weight(folded(), "steps (sampled.py)", "burn (sampled.py)") > 15
    assert weight(folded("--state", "waiting"), "nap (sampled.py)") > 15


@each_layout
def test_a_forked_python_has_its_frames(version):
    text = """if 1:
        import os, time
        def in_child(): time.sleep(0.15)
        os.wait() if os.fork() else in_child()"""
    sample(PYTHONS[version], "-S", "-c", text)
    assert weight(folded(), "in_child (<string>)") > 15


def test_stacks_shows_python_in_another_pid_namespace():
    program = [PYTHONS["3.12"], "-c", "def listen(): input('ready\\n')\nlisten()"]
    job = start(HETRACE, "record", "-o", "trace", "--", *NAMESPACE, *program)
    try:
        assert job.stdout.readline() == "ready\n"
        wait_until(lambda: "listen (<string>:1)" in hetrace("stacks", "trace").stdout)
    finally:
        job.communicate("\n")


def test_device_work_from_another_pid_namespace_goes_under_its_samples():
    sample(*NAMESPACE, PYTHONS["3.11"], ROOT / "tests/sample/launches.py")
    stacks = folded("--weight", "device")
    assert weight(stacks, "forward (launches.py)") > 0.8 * stacks.total()


def test_a_proc_of_another_namespace_is_not_taken_for_ours():
    ours = [HETRACE, "record", "-o", "trace", "--telemetry", "--"]
    assert "/proc is not that of" in run("unshare", "--pid", "--fork", *ours, "true").stderr
